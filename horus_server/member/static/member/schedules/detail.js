// One schedule and its runs.

import { h, redraw } from "../dom.js";
import { asText, moment } from "../format.js";
import { poll } from "../polling.js";
import { badge, figures, historyOf, isUnderWay, timeOf } from "../runs.js";
import { button, confirmed, empty, fact, loading, pager, problemNotice, thisMinute } from "../widgets.js";
import { monthCost, nextRun, runAndPause, stateBadge, triggersOf } from "./summary.js";

const PAGE_SIZE = 20;

export function detailView(app, id) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const title = h("h1", { tabindex: -1 }, t("schedule"));
  const tools = h("div.actions");
  const about = h("div.stack", {}, loading(t));
  const history = h("div.stack");
  const pages = pager(t, () => refresh());
  const act = (change) => refusal.attempt(() => change().then(refresh));

  async function remove({ name }) {
    const words = { title: t("deleteTitle", { name }), hint: t("deleteHint"), verb: t("delete") };
    if (await confirmed(view, t, words)) refusal.attempt(() => client.deleteSchedule(id).then(app.goToList));
  }

  function show([schedule, { runs, cursor }]) {
    title.textContent = schedule.name;
    redraw(tools, [schedule.name, schedule.enabled], () => [
      runAndPause(app, schedule, act),
      button(t("edit"), () => app.go(`${id}/edit`), { key: "edit" }),
      button(t("delete"), () => remove(schedule), { look: "danger", key: "delete" }),
    ]);
    redraw(about, [schedule, thisMinute()], () => drawAbout(app, schedule));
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
    Promise.all([client.schedule(id), historyOf(app, id, { limit: PAGE_SIZE, cursor: pages.cursor() })]);
  const refresh = poll({ signal, problem, load, show });
  const view = h(
    "section.stack",
    {},
    button(t("schedules"), app.goToList, { look: "back" }),
    h("div.heading", {}, title, tools),
    [problem.element, refusal.element, about, history, pages.element],
  );
  return view;
}

function drawAbout({ t }, schedule) {
  const targets = {
    agent: ["agent", schedule.agent ?? t("deletedAgent")],
    http: ["callback", schedule.handler_url],
    task: ["handler", schedule.task],
  };
  const [kind, target] = targets[schedule.kind];
  const facts = [fact(t(kind), target), fact(t("owner"), schedule.owner), nextRun(t, schedule)];
  return [
    schedule.suspended_reason && h("p.notice.bad", {}, schedule.suspended_reason),
    h(
      "div.card.padded.stack",
      {},
      h("p", {}, h("strong", {}, triggersOf(t, schedule)), " ", stateBadge(t, schedule)),
      h("dl.facts", {}, facts, monthCost(t, schedule)),
      schedule.prompt && h("dl", {}, fact(t("prompt"), h("p.written.prompt", {}, schedule.prompt))),
    ),
  ];
}

function drawRun({ client, t, openConversation }, run, act) {
  const isPaused = run.status === "paused";
  const said = run.error ?? (isPaused ? run.question : run.thread_id && run.output && excerpt(run.output));
  const stop = () => act(() => client.cancelTask(run.task_id));
  const open = () => openConversation(run);
  const actions = [
    (isUnderWay(run) || isPaused) && button(t("stop"), stop, { key: `stop ${run.id}` }),
    run.thread_id && button(t("readConversation"), open, { key: `read ${run.id}` }),
  ];
  const summary = h("summary", { "data-key": `summary ${run.id}` }, t("showOutput"));
  const output = h("details", { "data-key": `output ${run.id}` }, summary, h("pre", {}, asText(run.output)));
  return h(
    "li.run",
    {},
    h("div", {}, badge(t, run)),
    h(
      "div",
      {},
      h("p", {}, h("strong", {}, moment(timeOf(run))), " ", h("small.muted", {}, figures(t, run))),
      said && h(`p.excerpt.${run.error ? "error" : "muted"}`, {}, said),
      !run.thread_id && run.output != null && output,
    ),
    h("div.actions", {}, actions),
  );
}

/** The start of an answer, without the commonest marks of Markdown. */
function excerpt(output) {
  return asText(output)
    .slice(0, 400)
    .replace(/^\|.*|^#+ |^[-*] |\*\*|`/gm, "")
    .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1");
}
