// What the list and a schedule's own view both say about it, and do with it.

import { usedOfLimit } from "../budgets.js";
import { h } from "../dom.js";
import { cost, fromNow, moment } from "../format.js";
import { button, fact } from "../widgets.js";

export function stateBadge(t, { suspended_reason, paused_until, enabled, cron, next_run_at, webhook, after }) {
  if (suspended_reason) return h("span.badge.bad", {}, t("suspended"));
  if (paused_until) return h("span.badge.plain", {}, t("pausedUntil", { time: moment(paused_until) }));
  if (!enabled) return h("span.badge.plain", {}, t("disabled"));
  return cron && !next_run_at && !webhook && !after && h("span.badge.plain", {}, t("ended"));
}

/** All that starts it, in words. */
export function triggersOf(t, { cron, cron_description, timezone, webhook, after, after_on }) {
  const triggers = [
    cron && `${cron_description} · ${timezone}`,
    webhook && t("onWebhook"),
    after && t(`after_${after_on}`, { name: after }),
  ];
  return triggers.filter(Boolean).join(" · ") || t("byHand");
}

/** The date comes first, since "in 3 days" may suggest the wrong one. */
export function nextRun(t, { upcoming: [slot] }) {
  return fact(t("nextRun"), slot ? h("time", { datetime: slot, title: fromNow(slot) }, moment(slot)) : "–");
}

export const spends = ({ kind, meter, month_cost_usd, unpriced, budgets }) =>
  Boolean(kind === "agent" || meter || month_cost_usd > 0 || unpriced || budgets.some(isOwn));

const isOwn = (budget) => budget.holder === "schedule";

export function monthCost(t, schedule) {
  if (!spends(schedule)) return fact(t("thisMonth"), "–");
  const { month_cost_usd, unpriced, budgets } = schedule;
  const budget = budgets.find((each) => isOwn(each) && each.period === "monthly");
  return fact(t("thisMonth"), budget && !unpriced ? usedOfLimit(t, budget) : cost(t, month_cost_usd, unpriced));
}

/** `act` performs a change, and then shows its result or its error. */
export function runAndPause({ client, t }, { id, enabled }, act) {
  const toggle = () => act(() => client.updateSchedule(id, { enabled: !enabled }));
  return [
    button(t("runNow"), () => act(() => client.runNow(id)), { key: `run ${id}` }),
    button(t(enabled ? "pause" : "resume"), toggle, { key: `toggle ${id}` }),
  ];
}
