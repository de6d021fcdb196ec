// One page of schedules, each with its latest outcomes.

import { h, redraw } from "../dom.js";
import { moment } from "../format.js";
import { poll } from "../polling.js";
import { badge, historyOf, isUnderWay, stateOf, timeOf, toneOf } from "../runs.js";
import { button, empty, fact, heading, loading, pager, problemNotice, thisMinute } from "../widgets.js";
import { troubles } from "./health.js";
import { remindersView } from "./reminders.js";
import { monthCost, nextRun, runAndPause, stateBadge, triggersOf } from "./summary.js";

const PAGE_SIZE = 20;
const RECENT_RUNS = 10;

export function listView(app, scope) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const tools = h("div.actions");
  const body = h("div", {}, loading(t));
  const pages = pager(t, () => refresh());
  const recentRuns = new Map();
  const act = (change) => refusal.attempt(() => change().then(refresh));

  /** Runs are read again only for a schedule that has had a slot or a run since, or whose runs may still change. */
  async function loadRuns({ id, last_run_at, next_run_at }) {
    const state = `${last_run_at} ${next_run_at}`;
    const known = recentRuns.get(id);
    const isOpen = (run) => isUnderWay(run) || run.status === "paused";
    if (known?.state === state && !known.runs.some(isOpen)) return;
    const { runs } = await historyOf(app, id, { limit: RECENT_RUNS });
    recentRuns.set(id, { state, runs: runs.slice(0, RECENT_RUNS) });
  }

  async function load() {
    const [listed, { runs: questions }] = await Promise.all([
      client.schedules({ scope, limit: PAGE_SIZE, cursor: pages.cursor() }),
      client.pausedRuns({ limit: 1000 }),
    ]);
    const page = { ...listed, questions };
    if (!recentRuns.size) show(page);
    // A schedule may be deleted meanwhile, which must not hide the others.
    await Promise.allSettled(page.schedules.map(loadRuns));
    return page;
  }

  function show({ schedules, questions, cursor, can_schedule, can_view_tenant }) {
    const rows = schedules.map((schedule) => ({
      schedule,
      runs: recentRuns.get(schedule.id)?.runs ?? [],
      questions: questions.filter((run) => run.schedule_id === schedule.id),
    }));
    const create = () => button(t("newSchedule"), () => app.go("new"), { look: "primary" });
    redraw(tools, [can_schedule, can_view_tenant, rows.length > 0], () => [
      can_view_tenant && scopeSwitch(app, scope),
      rows.length > 0 && create(),
    ]);
    redraw(body, [rows, can_schedule, thisMinute()], () => {
      if (!can_schedule) return empty(t("mayNotSchedule"), t("mayNotScheduleHint"));
      if (!rows.length) return empty(t("noSchedules"), t("noSchedulesHint"), create());
      return h("ul.card.rows", {}, rows.map((row) => drawRow(app, row, scope, act)));
    });
    pages.show(cursor);
    return rows.some(({ runs }) => runs.some(isUnderWay));
  }

  const refresh = poll({ signal, problem, load, show });
  const notices = [problem.element, refusal.element];
  const reminders = scope === "own" && remindersView(app);
  return h("section.stack", {}, heading(t("schedules"), tools), notices, body, pages.element, reminders);
}

function scopeSwitch({ t, go }, scope) {
  const choice = (label, name, route) =>
    button(t(label), () => go(route), { "aria-pressed": String(scope === name) });
  const choices = [choice("scopeOwn", "own", ""), choice("scopeTenant", "tenant", "tenant")];
  return h("div.switch", { role: "group", "aria-label": t("scope") }, choices);
}

function drawRow(app, row, scope, act) {
  const [{ t }, { schedule, runs }] = [app, row];
  const name = button(schedule.name, () => app.go(schedule.id), { look: "name", key: `open ${schedule.id}` });
  const about = [scope === "tenant" && schedule.owner, triggersOf(t, schedule)].filter(Boolean).join(" · ");
  const unread = schedule.last_run_at ? moment(schedule.last_run_at) : t("never");
  const last = fact(t("lastRun"), runs.length ? [badge(t, runs[0]), strip(t, runs)] : unread);
  return h(
    "li.schedule",
    {},
    h("div", {}, h("h2", {}, name, " ", stateBadge(t, schedule)), h("p.muted", {}, about)),
    h("dl.facts", {}, last, nextRun(t, schedule), monthCost(t, schedule)),
    h("div.actions", {}, runAndPause(app, schedule, act)),
    troubles(app, row, act),
  );
}

function strip(t, runs) {
  const mark = (run) => h(`i.${toneOf(run)}`, { title: `${stateOf(t, run)} · ${moment(timeOf(run))}` });
  const label = `${t("runs")}: ${runs.map((run) => stateOf(t, run)).join(", ")}`;
  return h("span.strip", { role: "img", "aria-label": label }, runs.toReversed().map(mark));
}
