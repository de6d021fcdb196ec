// Creates a schedule, or edits one.

import { fill, h } from "../dom.js";
import { copyable, field, form, input, showErrors, showWhatApplies, valuesOf } from "../fields.js";
import { browserZone } from "../format.js";
import { loadOnce } from "../polling.js";
import { button, empty, heading, loading, problemNotice } from "../widgets.js";
import { audienceFields } from "./audience.js";
import { EditConflict, editor } from "./editing.js";
import { kindsFor, targetFields } from "./target.js";
import { triggerFields } from "./triggers.js";

function blank({ account }, kind) {
  const told = account.email ? ["email"] : [];
  const timezone = account.timezone || browserZone();
  return { kind, owner: account.name, cron: "0 9 * * *", timezone, deliver_to: told, alert_to: told };
}

export function formView(app, id) {
  const { client, t, signal } = app;
  const problem = problemNotice(t);
  const body = h("div", {}, loading(t));
  const leave = () => (id ? app.go(id) : app.goToList());
  const load = () =>
    Promise.all([client.me(), client.agents({ limit: 1000 }), client.schedules(), id && client.schedule(id)]);

  function show([me, { agents }, { schedules }, stored]) {
    const choices = { me, agents, schedules };
    const kind = stored?.kind ?? kindsFor(choices)[0];
    if (!kind) return fill(body, empty(t("noAgents"), t("noAgentsHint")));
    fill(body, drawForm(app, stored ?? blank(me, kind), choices, leave));
  }

  loadOnce({ signal, problem, load, show });
  const title = heading(t(id ? "editSchedule" : "newSchedule"));
  return h("section.stack", {}, button(t("back"), leave, { look: "back" }), title, problem.element, body);
}

function drawForm(app, schedule, choices, leave) {
  const { client, t } = app;
  const problem = problemNotice(t);
  const triggers = triggerFields(app, schedule, choices);
  const read = () => ({ ...valuesOf(element), ...triggers.value() });
  const section = (label, ...children) =>
    h("div.section", { role: "group", "aria-label": t(label) }, [
      h("h2", {}, t(label)),
      h("div.stack", {}, children),
    ]);

  async function save() {
    try {
      const saved = await (schedule.id ? saveEdit(read()) : client.createSchedule(read()));
      if (!saved.webhook_secret) return app.go(saved.id);
      const secret = drawSecret(app, saved);
      element.replaceWith(secret);
      secret.querySelector("h2").focus();
    } catch (error) {
      if (error instanceof EditConflict) throw showConflict(t, element, error.theirs);
      if (!showErrors(element, error.errors ?? {})) throw error;
    }
  }

  const name = input("name", schedule.name, { required: true, maxlength: 200 });
  const buttons = [h("button.primary", {}, t(schedule.id ? "save" : "create")), button(t("cancel"), leave)];
  const element = form("form.card", problem, save, [
    h("div.section.untitled", {}, field(t("name"), name)),
    section("sectionWhen", triggers.elements),
    section("sectionWhat", targetFields(app, schedule, choices)),
    section("sectionResults", audienceFields(app, schedule, choices)),
    h("div.padded.stack", {}, problem.element, h("div.actions", {}, buttons)),
  ]);
  showWhatApplies(element);
  const saveEdit = editor(client, schedule, read());
  return element;
}

function drawSecret({ t, go }, { id, webhook_url, webhook_secret }) {
  return h(
    "div.card.padded.stack",
    {},
    h("h2", { tabindex: -1 }, t("secretTitle")),
    h("p.notice.warn", {}, t("secretOnce")),
    copyable(t, t("webhookAddress"), webhook_url),
    copyable(t, t("secret"), webhook_secret),
    h("div.actions", {}, button(t("done"), () => go(id), { look: "primary" })),
  );
}

/** Puts the other person's values beside their fields, and returns the error that sums them up. */
function showConflict(t, element, theirs) {
  const notes = Object.entries(theirs).map(([name, value]) => [
    name,
    value == null ? t("emptied") : t("changedTo", { value: String(value).slice(0, 200) }),
  ]);
  showErrors(element, Object.fromEntries(notes));
  const labelOf = (name) => element.elements[name === "cron" ? "repeat" : name].labels[0].textContent;
  return new Error(t("conflict", { fields: Object.keys(theirs).map(labelOf).join(", ") }));
}
