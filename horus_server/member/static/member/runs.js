// How a run's state and cost are shown.

import { h } from "./dom.js";
import { cost, duration, excerpt, moment } from "./format.js";
import { button } from "./widgets.js";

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
    .map((task) => ({ id: task.task_id, status: "skipped", due_at: task.last_slot, error: whySkipped(t, task) }));
  const newestFirst = (one, other) => Date.parse(timeOf(other)) - Date.parse(timeOf(one));
  return { runs: [...page.runs, ...skips].sort(newestFirst), cursor: page.cursor };
}

function whySkipped(t, { missed_slots, reason, budget, budget_lifts_at }) {
  const why = budget ? t("skippedForBudget", { budget, time: moment(budget_lifts_at) }) : t(`skipped_${reason}`);
  return t("skippedSlots", { count: missed_slots.toLocaleString(), why });
}

/** What an unfinished run is waiting for, if it is not just a worker. */
export function waitOf(t, run) {
  if (run.status === "paused") return run.question;
  if (!isUnderWay(run)) return null;
  if (run.waiting_for) return t(`waitingFor_${run.waiting_for}`);
  return run.attempt > 1 && !run.started_at && t("retryAt", { time: moment(run.due_at) });
}

/** For a list. A call that awaits approval is not Markdown, and stays exact. */
export function briefWaitOf(t, run) {
  return run.status === "paused" && run.awaiting === "answer" ? excerpt(run.question) : waitOf(t, run);
}

export function runActions({ client, t, openConversation }, run, act) {
  const stop = () => act(() => client.cancelTask(run.task_id));
  return [
    (isUnderWay(run) || run.status === "paused") && button(t("stop"), stop, { key: `stop ${run.id}` }),
    run.thread_id && button(t("readConversation"), () => openConversation(run), { key: `read ${run.id}` }),
  ];
}

export function stateOf(t, run) {
  if (run.status === "paused" && run.awaiting === "approval") return t("pausedForApproval");
  return t(run.status === "succeeded" && run.outcome === "nothing" ? "nothing" : run.status);
}

export function badge(t, run) {
  return h(`span.badge.${toneOf(run)}`, {}, stateOf(t, run));
}

export function figures(t, { attempt, resumes, started_at, finished_at, usage }) {
  const parts = [
    attempt > 1 && t("attempt", { number: attempt }),
    resumes > 0 && t("resumes", { count: resumes }),
    started_at && finished_at && duration(started_at, finished_at),
    usage && t("tokens", { count: (usage.input_tokens + usage.output_tokens).toLocaleString() }),
    usage && cost(t, usage.cost_usd),
  ];
  return parts.filter(Boolean).join(" · ");
}
