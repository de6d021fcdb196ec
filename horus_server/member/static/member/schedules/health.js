// What is wrong with a schedule, and what to do about it. The list and its own view both say so.

import { budgetName, isUsedUp } from "../budgets.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { briefWaitOf } from "../runs.js";
import { button, confirmed } from "../widgets.js";
import { spends } from "./summary.js";

/** `runs` are its latest, and `questions` its paused ones. `act` performs a change. */
export function troubles(app, { schedule, runs, questions }, act) {
  const { client, t, account, go } = app;
  const { id, suspended_reason, failed_run_id, inputs_waiting } = schedule;
  const action = (label, onclick, key = id) => button(t(label), onclick, { key: `${label} ${key}` });
  const usedUp = spends(schedule) ? schedule.budgets.filter(isUsedUp) : [];

  function question(run) {
    const label = !account || account === schedule.owner ? "respond" : "readConversation";
    const open = action(label, () => app.openConversation(run), run.id);
    return notice("warn", t(run.awaiting === "approval" ? "pausedForApproval" : "paused"), briefWaitOf(t, run), open);
  }

  function budget(spent) {
    const isOwn = spent.holder === "schedule";
    const hint = t(isOwn ? "ownBudgetHint" : "sharedBudgetHint", { time: moment(spent.lifts_at) });
    const raise = isOwn && action("raiseBudget", () => go(`${id}/edit`), `${id} ${spent.period}`);
    return notice("bad", t("budgetUsedUp", { budget: budgetName(t, spent) }), hint, raise);
  }

  function failure() {
    const error = runs.find((run) => run.id === failed_run_id)?.error;
    return notice("bad", t("failing"), error, action("openRun", () => app.openRun(failed_run_id)));
  }

  function undelivered({ task_id, to, at, error }) {
    const change = action("changeDestination", () => go(`${id}/edit`), task_id);
    const place = to === "email" ? t("ownersEmail") : to;
    return notice("bad", t("undelivered", { to: place, time: moment(at) }), error, change);
  }

  function inbox() {
    const count = inputs_waiting.toLocaleString();
    const isHeld = !schedule.enabled || usedUp.length > 0;
    async function discard({ target }) {
      const words = { title: t("discardTitle"), hint: t("discardHint"), verb: t("discard") };
      if (await confirmed(target.closest("section"), t, words)) act(() => client.discardInputs(id));
    }
    const hint = t(isHeld ? "inputsHeldHint" : "inputsHint");
    return notice(isHeld ? "warn" : "busy", t("inputsWaiting", { count }), hint, action("discard", discard));
  }

  return [
    suspended_reason && notice("bad", suspended_reason, t("suspendedHint")),
    questions.map(question),
    usedUp.map(budget),
    failed_run_id && failure(),
    schedule.failed_deliveries.map(undelivered),
    inputs_waiting > 0 && inbox(),
  ]
    .flat()
    .filter(Boolean);
}

function notice(tone, headline, detail, action) {
  const words = h("div", {}, h("strong", {}, headline), detail && h("p.excerpt", {}, detail));
  return h(`div.notice.trouble.split.${tone}`, {}, words, action);
}
