// One schedule: whether it is well, what it does, and its runs.

import { drawBudgets } from "../budgets.js";
import { h, redraw } from "../dom.js";
import { copyable } from "../fields.js";
import { asText, dollars, excerpt, moment } from "../format.js";
import { poll } from "../polling.js";
import { badge, briefWaitOf, figures, historyOf, isUnderWay, runActions, timeOf } from "../runs.js";
import { button, confirmed, empty, fact, loading, pager, problemNotice, thisMinute } from "../widgets.js";
import { troubles } from "./health.js";
import { monthCost, nextRun, runAndPause, spends, stateBadge, triggersOf } from "./summary.js";
import { KIND_LABELS } from "./target.js";

const PAGE_SIZE = 20;

export function detailView(app, id) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const title = h("h1", { tabindex: -1 }, t("schedule"));
  const tools = h("div.actions");
  const about = h("div.stack", {}, loading(t));
  const [health, limits, history] = [h("div.troubles"), h("div.stack"), h("div.stack")];
  const pages = pager(t, () => refresh());
  const act = (change) => refusal.attempt(() => change().then(refresh));

  async function remove({ name }) {
    const words = { title: t("deleteTitle", { name }), hint: t("deleteHint"), verb: t("delete") };
    if (await confirmed(view, t, words)) refusal.attempt(() => client.deleteSchedule(id).then(app.goToList));
  }

  function show([schedule, { runs, cursor }, { runs: questions }]) {
    title.textContent = schedule.name;
    redraw(tools, [schedule.name, schedule.enabled], () => [
      runAndPause(app, schedule, act),
      button(t("edit"), () => app.go(`${id}/edit`), { key: "edit" }),
      button(t("delete"), () => remove(schedule), { look: "danger", key: "delete" }),
    ]);
    redraw(health, [schedule, runs, questions], () => drawHealth(app, { schedule, runs, questions }, act));
    redraw(about, [schedule, thisMinute()], () => drawAbout(app, schedule));
    redraw(limits, schedule, () => spends(schedule) && drawBudgets(t, schedule.budgets));
    redraw(history, runs, () => [
      h("h2", {}, t("runs")),
      runs.length
        ? h("ul.card.rows", {}, runs.map((run) => drawRun(app, run, act)))
        : empty(t("noRuns"), t("noRunsHint")),
    ]);
    pages.show(cursor);
    return runs.some(isUnderWay);
  }

  const load = () =>
    Promise.all([
      client.schedule(id),
      historyOf(app, id, { limit: PAGE_SIZE, cursor: pages.cursor() }),
      client.pausedRuns({ schedule: id }),
    ]);
  const refresh = poll({ signal, problem, load, show });
  const view = h(
    "section.stack",
    {},
    button(t("schedules"), app.goToList, { look: "back" }),
    h("div.heading", {}, title, tools),
    [problem.element, refusal.element, health, about, limits, history, pages.element],
  );
  return view;
}

function drawHealth(app, state, act) {
  const warnings = state.schedule.warnings.map((warning) => h("p.notice.warn", {}, warning));
  const found = [...troubles(app, state, act), ...warnings];
  if (found.length) return found;
  return state.schedule.enabled ? h("p.notice.good", {}, app.t("well")) : h("p.notice.plain", {}, app.t("pausedHint"));
}

function drawAbout(app, schedule) {
  const { t } = app;
  const { kind, agent, handler_url, task, month_forecast_usd: forecast, webhook_url, prompt } = schedule;
  const target = { agent: agent ?? t("deletedAgent"), http: handler_url, task }[kind];
  const listed = (label, items, separator = ", ") =>
    items?.length > 0 && fact(t(label), h("span.written", {}, items.join(separator)));
  return h(
    "div.card.padded.stack",
    {},
    h("p", {}, h("strong", {}, triggersOf(t, schedule)), " ", stateBadge(t, schedule)),
    h("dl.facts", {}, [
      fact(t(KIND_LABELS[kind]), target),
      fact(t("owner"), schedule.owner),
      schedule.cron && nextRun(t, schedule),
      spends(schedule) && [monthCost(t, schedule), fact(t("forecast"), forecast == null ? "–" : dollars(forecast))],
      fact(t("resultsGoTo"), schedule.deliver_to.join(", ") || t("nowhere")),
      listed("daysOff", [schedule.holidays, ...schedule.skip_dates].filter(Boolean)),
    ]),
    webhook_url && copyable(t, t("webhookAddress"), webhook_url),
    drawChain(app, schedule),
    prompt && h("dl", {}, fact(t("prompt"), h("p.written.prompt", { tabindex: 0 }, prompt))),
    schedule.watch?.length > 0 && h("dl", {}, listed("watch", schedule.watch, "\n")),
  );
}

function drawChain({ t, go }, { name, after, after_id, followers }) {
  if (!after && !followers.length) return null;
  const link = (other) => button(other.name, () => go(other.id), { look: "link", key: `open ${other.id}` });
  const steps = [after && link({ id: after_id, name: after }), h("strong", {}, name), followers.length && followers.map(link)];
  return h("dl", {}, fact(t("chain"), h("ol.chain", {}, steps.filter(Boolean).map((step) => h("li", {}, step)))));
}

function drawRun(app, run, act) {
  const { t } = app;
  const said = run.error || briefWaitOf(t, run) || (run.thread_id && run.output && excerpt(run.output));
  const [when, open] = [moment(timeOf(run)), () => app.openRun(run.id)];
  const title = run.task_id ? button(when, open, { look: "link", key: `run ${run.id}` }) : h("strong", {}, when);
  const summary = h("summary", { "data-key": `summary ${run.id}` }, t("showOutput"));
  const output = () =>
    h("details", { "data-key": `output ${run.id}` }, summary, h("pre", { tabindex: 0 }, asText(run.output)));
  return h(
    "li.run",
    {},
    h("div", {}, badge(t, run)),
    h(
      "div",
      {},
      h("p", {}, title, " ", h("small.muted.figures", {}, figures(t, run))),
      said && h(`p.excerpt.${run.error ? "error" : "muted"}`, {}, said),
      !run.thread_id && run.output != null && output(),
    ),
    h("div.actions", {}, runActions(app, run, act)),
  );
}
