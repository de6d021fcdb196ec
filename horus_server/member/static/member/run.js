// One run: how it stands, what it was given and what it gave. Messages link here.

import { h, redraw } from "./dom.js";
import { asText, moment } from "./format.js";
import { poll } from "./polling.js";
import { badge, figures, isUnderWay, runActions, timeOf, waitOf } from "./runs.js";
import { button, fact, loading, problemNotice } from "./widgets.js";

export function runView(app, id) {
  const { client, t, signal, openSchedule } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const title = h("h1", { tabindex: -1 }, t("run"));
  const [back, tools, body] = [h("div"), h("div.actions"), h("div", {}, loading(t))];
  const act = (change) => refusal.attempt(() => change().then(refresh));
  let task;

  async function load() {
    const run = await client.run(id);
    // What is shown of it never changes, and its input may be large.
    task ??= await client.task(run.task_id);
    return run;
  }

  function show(run) {
    title.textContent = task.title;
    const open = () => openSchedule(run.schedule_id);
    redraw(back, run.schedule_id, () => run.schedule_id && openSchedule && button(t("schedule"), open, { look: "back" }));
    redraw(tools, run.status, () => runActions(app, run, act));
    redraw(body, run, () => drawRun(t, run, task));
    return isUnderWay(run);
  }

  const refresh = poll({ signal, problem, load, show });
  return h("section.stack", {}, back, h("div.heading", {}, title, tools), problem.element, refusal.element, body);
}

function drawRun(t, run, { trigger, input }) {
  const wait = waitOf(t, run);
  const block = (label, value) =>
    value != null && h("dl", {}, fact(t(label), h("pre", { tabindex: 0 }, asText(value))));
  return h(
    "div.card.padded.stack",
    {},
    h("p", {}, badge(t, run), " ", h("strong", {}, moment(timeOf(run))), " ", h("small.muted.figures", {}, figures(t, run))),
    wait && h("p.notice.warn.written", {}, wait),
    run.error && h("p.error.written", {}, run.error),
    h("dl.facts", {}, fact(t("startedBy"), t(`trigger_${trigger}`)), run.slot && fact(t("slot"), moment(run.slot))),
    block("input", input),
    block("showOutput", run.output),
  );
}
