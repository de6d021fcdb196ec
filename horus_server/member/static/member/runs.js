// How a run's state and cost are shown.

import { h } from "./dom.js";
import { dollars, duration } from "./format.js";

const TONES = {
  succeeded: "good",
  failed: "bad",
  interrupted: "bad",
  paused: "warn",
  skipped: "warn",
  running: "busy",
};

export const isUnderWay = (run) => run.status === "queued" || run.status === "running";
export const timeOf = (run) => run.started_at ?? run.due_at;
export const toneOf = (run) => TONES[run.status] ?? "plain";

/** A page of a schedule's runs. The first also has its skipped slots, shaped like runs. */
export async function historyOf({ client, t }, schedule, { limit, cursor }) {
  const [page, { tasks }] = await Promise.all([
    client.runs(schedule, { limit, cursor }),
    cursor ? { tasks: [] } : client.tasks({ schedule, status: "cancelled", limit }),
  ]);
  const skips = tasks
    .filter((task) => task.missed_slots > 0)
    .map(({ task_id, last_slot, missed_slots, reason }) => ({
      id: task_id,
      status: "skipped",
      due_at: last_slot,
      error: t("skippedSlots", { count: missed_slots.toLocaleString(), why: t(`skipped_${reason}`) }),
    }));
  const newestFirst = (one, other) => Date.parse(timeOf(other)) - Date.parse(timeOf(one));
  return { runs: [...page.runs, ...skips].sort(newestFirst), cursor: page.cursor };
}

export function stateOf(t, run) {
  if (run.status === "paused" && run.awaiting === "approval") return t("pausedForApproval");
  return t(run.status === "succeeded" && run.outcome === "nothing" ? "nothing" : run.status);
}

export function badge(t, run) {
  return h(`span.badge.${toneOf(run)}`, {}, stateOf(t, run));
}

export function figures(t, { attempt, started_at, finished_at, usage }) {
  const parts = [
    attempt > 1 && t("attempt", { number: attempt }),
    started_at && finished_at && duration(started_at, finished_at),
    usage && t("tokens", { count: (usage.input_tokens + usage.output_tokens).toLocaleString() }),
    usage?.cost_usd != null && dollars(usage.cost_usd),
  ];
  return parts.filter(Boolean).join(" · ");
}
