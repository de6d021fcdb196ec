// What the list and a schedule's own view both say about it, and do with it.

import { h } from "../dom.js";
import { dollars } from "../format.js";
import { button, fact, relativeTime } from "../widgets.js";

export function stateBadge(t, schedule) {
  if (schedule.suspended_reason) return h("span.badge.bad", {}, t("suspended"));
  if (!schedule.enabled) return h("span.badge.plain", {}, t("disabled"));
  return !schedule.next_run_at && h("span.badge.plain", {}, t("ended"));
}

export function timingOf(schedule) {
  return `${schedule.cron_description} · ${schedule.timezone}`;
}

export function nextRun(t, { upcoming }) {
  return fact(t("nextRun"), upcoming.length ? relativeTime(upcoming[0]) : "–");
}

export function monthCost(t, { kind, meter, month_cost_usd, monthly_budget_usd }) {
  const spends = kind === "agent" || meter || month_cost_usd > 0;
  const cost = spends && month_cost_usd != null ? dollars(month_cost_usd) : "–";
  if (cost === "–" || monthly_budget_usd == null) return fact(t("thisMonth"), cost);
  return fact(t("thisMonth"), t("ofBudget", { cost, budget: dollars(monthly_budget_usd) }));
}

/** `act` performs a change, and then shows its result or its error. */
export function runAndPause({ client, t }, { id, enabled }, act) {
  const toggle = () => act(() => client.updateSchedule(id, { enabled: !enabled }));
  return [
    button(t("runNow"), () => act(() => client.runNow(id)), { key: `run ${id}` }),
    button(t(enabled ? "pause" : "resume"), toggle, { key: `toggle ${id}` }),
  ];
}
