// Creates a schedule, or edits one.

import { fill, h } from "../dom.js";
import { agentField, checkbox, field, form, showErrors } from "../fields.js";
import { button, empty, heading, loading, problemNotice } from "../widgets.js";
import { EditConflict, editor, withDestinations } from "./editing.js";
import { timingFields } from "./timing.js";

const BLANK = {
  kind: "agent",
  cron: "0 9 * * *",
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  deliver_to: [],
  alert_to: [],
};

const LABEL_OF = {
  cron: "repeat",
  max_cost_usd: "maxCost",
  monthly_budget_usd: "monthlyBudget",
};

export function formView(app, id) {
  const { client, t } = app;
  const problem = problemNotice(t);
  const body = h("div", {}, loading(t));
  const leave = () => (id ? app.go(id) : app.goToList());

  async function load() {
    const [{ agents }, schedule] = await Promise.all([
      client.agents({ limit: 1000 }),
      id ? client.schedule(id) : BLANK,
    ]);
    const canFill = id || agents.length;
    fill(body, canFill ? drawForm(app, schedule, agents, leave) : empty(t("noAgents"), t("noAgentsHint")));
  }

  problem.attempt(load);
  const title = heading(t(id ? "editSchedule" : "newSchedule"));
  return h("section.stack", {}, button(t("back"), leave, { look: "back" }), title, problem.element, body);
}

function drawForm(app, schedule, agents, leave) {
  const { client, t } = app;
  const problem = problemNotice(t);
  const timing = timingFields(app, schedule);
  const isAgent = schedule.kind === "agent";
  const section = (label, ...children) =>
    h("div.section", { role: "group", "aria-label": t(label) }, [
      h("h2", {}, t(label)),
      h("div.stack", {}, children),
    ]);
  const email = (label, name) => checkbox(t(label), name, schedule[name].includes("email"));
  const money = (label, name) => {
    const range = { type: "number", min: 0, step: "any" };
    return field(t(label), h("input", { name, value: schedule[name], placeholder: t("noLimit"), ...range }));
  };
  const read = () => ({ ...timing.value(), ...valuesOf(element.elements, schedule) });

  async function save() {
    try {
      const saved = schedule.id
        ? await saveEdit(read())
        : await client.createSchedule(withDestinations(read(), schedule));
      app.go(saved.id);
    } catch (error) {
      if (error instanceof EditConflict) throw showConflict(t, element, error.theirs);
      if (!showErrors(element, error.errors ?? {})) throw error;
    }
  }

  const name = h("input", { name: "name", value: schedule.name, required: true, maxlength: 200 });
  const prompt = h("textarea", { name: "prompt", rows: 4, required: true }, schedule.prompt);
  const remember = h("input.short", { name: "remember", type: "number", min: 0, value: schedule.remember ?? 0 });
  const agentFields = [
    agentField(t, agents, schedule.agent),
    field(t("prompt"), prompt, t("promptHint")),
    field(t("remember"), remember, t("rememberHint")),
  ];
  const budgets = [money("maxCost", "max_cost_usd"), money("monthlyBudget", "monthly_budget_usd")];
  const buttons = [h("button.primary", {}, t(schedule.id ? "save" : "create")), button(t("cancel"), leave)];
  const element = form("form.card", problem, save, [
    section("sectionWhat", field(t("name"), name), isAgent && agentFields),
    section("sectionWhen", timing.elements),
    section("sectionResults", email("deliverByEmail", "deliver_to"), email("alertByEmail", "alert_to")),
    isAgent && section("sectionBudget", h("div.columns", {}, budgets)),
    h("div.padded.stack", {}, problem.element, h("div.actions", {}, buttons)),
  ]);
  const saveEdit = editor(client, schedule, read());
  return element;
}

/** Puts the other person's values beside their fields, and returns the error that sums them up. */
function showConflict(t, element, theirs) {
  const notes = Object.entries(theirs).map(([name, value]) => [
    name,
    value == null ? t("emptied") : t("changedTo", { value: String(value).slice(0, 200) }),
  ]);
  showErrors(element, Object.fromEntries(notes));
  const labels = Object.keys(theirs).map((name) => t(LABEL_OF[name] ?? name));
  return new Error(t("conflict", { fields: labels.join(", ") }));
}

function valuesOf(controls, schedule) {
  const amount = (name) => (controls[name].value === "" ? null : controls[name].valueAsNumber);
  return {
    name: controls.name.value,
    deliver_to: controls.deliver_to.checked,
    alert_to: controls.alert_to.checked,
    ...(schedule.kind === "agent" && {
      agent: controls.agent.value,
      prompt: controls.prompt.value,
      remember: amount("remember"),
      max_cost_usd: amount("max_cost_usd"),
      monthly_budget_usd: amount("monthly_budget_usd"),
    }),
  };
}
