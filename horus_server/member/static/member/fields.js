// Labelled form controls. A control's name is the API's name for its field.

import { h } from "./dom.js";

let count = 0;

export function field(label, control, hint) {
  const id = (control.id = `horus-field-${++count}`);
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return h(
    "div.field",
    {},
    h("label", { for: id }, label),
    control,
    hint && h("small.muted", { id: `${id}-hint` }, hint),
    h("small.error", { id: `${id}-error` }),
  );
}

export function checkbox(label, name, checked) {
  const box = h("input", { type: "checkbox", name, checked });
  return h("div.field", {}, h("label.check", {}, box, label), h("small.error"));
}

/** `options` are pairs of a value and its label. */
export function select(name, options, chosen) {
  const choices = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", { name }, choices);
}

/** The chosen agent is offered even if the list lacks it, so that saving cannot swap it unasked. */
export function agentField(t, agents, chosen) {
  const names = new Set([...agents.map((agent) => agent.name).sort(), ...(chosen ? [chosen] : [])]);
  const control = select("agent", [...names].map((name) => [name, name]), chosen);
  const description = h("span");
  const describe = () => {
    description.textContent = agents.find((agent) => agent.name === control.value)?.description ?? "";
  };
  control.addEventListener("change", describe);
  describe();
  return field(t("agent"), control, description);
}

export function messageBox(name) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return h("textarea", { name, rows: 2, required: true, onkeydown });
}

/** Calls `action` with the form's controls and the button that was pressed. */
export function form(selector, problem, action, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    problem.attempt(() => action(element.elements, event.submitter));
  };
  const element = h(selector, { onsubmit }, children);
  return element;
}

/** Puts each message beside its control. Returns whether every one of them found a place. */
export function showErrors(form, errors) {
  const placed = [];
  for (const control of form.querySelectorAll(".field:not([hidden]) [name]")) {
    const messages = errors[control.name];
    control.ariaInvalid = messages ? "true" : null;
    control.closest(".field").querySelector(".error").textContent = [messages ?? []].flat().join(" ");
    if (messages) placed.push(control);
  }
  placed[0]?.focus();
  return placed.length > 0 && placed.length === Object.keys(errors).length;
}
