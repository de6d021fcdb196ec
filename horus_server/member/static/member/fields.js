// Labelled form controls. A control's name is the API's name for its field, and `read()` gives its value.

import { h } from "./dom.js";
import { localTime } from "./format.js";
import { button } from "./widgets.js";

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

export function checkbox(label, box) {
  return h("div.field", {}, h("label.check", {}, box, label));
}

function reading(control, parse) {
  return Object.assign(control, { read: () => parse(control.value) });
}

export function input(name, value, attributes) {
  return reading(h("input", { name, value, ...attributes }), (typed) => typed || null);
}

export function text(name, value, attributes) {
  return reading(h("textarea", { name, rows: 2, ...attributes }, value), String);
}

/** A list, with an item on each line. */
export function lines(name, items) {
  return reading(text(name, items?.join("\n")), (typed) => typed.split("\n").map((line) => line.trim()).filter(Boolean));
}

/** `none` is the value that an empty field stands for. */
export function number(name, value, none, attributes) {
  const control = h("input.short", { name, type: "number", min: 0, value: value === none ? null : value, ...attributes });
  return reading(control, (typed) => (typed === "" ? none : Number(typed)));
}

/** Typed in the reader's zone. */
export function time(name, iso) {
  const control = h("input.short", { name, type: "datetime-local", value: iso && localTime(iso), max: "9999-01-01T00:00" });
  return reading(control, (typed) => (typed ? new Date(typed).toISOString() : null));
}

export function json(t, name, value) {
  const shown = value == null ? "" : JSON.stringify(value, null, 2);
  const control = reading(text(name, shown, { rows: 4, class: "code" }), (typed) => JSON.parse(typed.trim() || "null"));
  control.addEventListener("input", () => {
    try {
      control.read();
      control.setCustomValidity("");
    } catch {
      control.setCustomValidity(t("notJson"));
    }
  });
  return control;
}

/** `options` are pairs of a value and its label. */
export function select(name, options, chosen) {
  const choices = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return reading(h("select", { name }, choices), String);
}

/** Returns a list that offers these values while the control is typed in. */
export function suggesting(control, values) {
  const id = `horus-list-${++count}`;
  control.setAttribute("list", id);
  return h("datalist", { id }, values.map((value) => h("option", { value })));
}

export function zoneField(t, zone, attributes, hint) {
  const control = input("timezone", zone, attributes);
  const element = field(t("timezone"), control, hint);
  element.append(suggesting(control, Intl.supportedValuesOf("timeZone")));
  return element;
}

export function copyable(t, label, value) {
  const control = h("input.code", { value, readonly: true, onfocus: () => control.select() });
  const copy = ({ target }) => navigator.clipboard.writeText(value).then(() => (target.textContent = t("copied")));
  // A page that is served without TLS has no clipboard.
  return h("div.copyable", {}, field(label, control), navigator.clipboard && button(t("copy"), copy));
}

/** Fields that few need. It starts open if one of them is filled in. */
export function fold(label, ...fields) {
  const element = h("details.fold", {}, h("summary", {}, label), h("div.stack", {}, fields));
  element.open = [...element.querySelectorAll("input, textarea")].some((control) => control.value);
  element.addEventListener("invalid", () => (element.open = true), { capture: true });
  return element;
}

/** Fields that are shown, checked and read only while `applies()` holds. */
export function onlyIf(applies, ...fields) {
  return Object.assign(h("fieldset.stack", {}, fields), { applies });
}

/** Keeps each `onlyIf` of the form current. */
export function showWhatApplies(form) {
  function update() {
    for (const part of form.querySelectorAll("fieldset")) part.disabled = part.hidden = !part.applies();
  }
  form.addEventListener("input", update);
  update();
}

export function valuesOf(form) {
  const controls = [...form.querySelectorAll("[name]:enabled")].filter((control) => control.read);
  return Object.fromEntries(controls.map((control) => [control.name, control.read()]));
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
  for (const control of form.querySelectorAll(".field [name]:enabled")) {
    const messages = errors[control.name];
    control.ariaInvalid = messages ? "true" : null;
    control.closest(".field").querySelector(".error").textContent = [messages ?? []].flat().join(" ");
    if (messages) placed.push(control);
  }
  for (const control of placed) control.closest("details")?.setAttribute("open", "");
  placed[0]?.focus();
  return placed.length > 0 && placed.length === Object.keys(errors).length;
}
