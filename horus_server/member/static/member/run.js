// One run: how it stands, what it was given and what it gave. Messages link here.

import { renderedMarkdown } from "./conversations/markdown.js";
import { showMessages } from "./conversations/messages.js";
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
  const messages = h("ol.messages");
  const transcript = h("section.stack", { hidden: true }, h("h2", {}, t("transcript")), messages);
  const act = (change) => refusal.attempt(() => change().then(refresh));
  let task;

  async function load() {
    const run = await client.run(id);
    // What is shown of it never changes, and its input may be large.
    task ??= await client.task(run.task_id);
    const isWanted = run.thread_id && (task.kind === "task" || run.output != null || run.awaiting === "answer");
    return { run, conversation: isWanted ? await client.conversation(run.thread_id).catch(unlessGone) : null };
  }

  function show({ run, conversation }) {
    // Only the conversation has a report's or a question's Markdown as safe HTML.
    const report = conversation?.messages.find(({ html, content }) => html && content === run.output)?.html;
    const question = run.question_id && run.question_id === conversation?.question_id && conversation.question_html;
    title.textContent = task.title;
    const open = () => openSchedule(run.schedule_id);
    redraw(back, run.schedule_id, () => run.schedule_id && openSchedule && button(t("schedule"), open, { look: "back" }));
    redraw(tools, run.status, () => runActions(app, run, act));
    redraw(body, [run, report, question], () => drawRun(t, run, task, { report, question }));
    transcript.hidden = !conversation || task.kind !== "task";
    if (!transcript.hidden) showMessages(t, messages, { ...conversation, owner: t("prompt") });
    return isUnderWay(run);
  }

  const refresh = poll({ signal, problem, load, show });
  const top = h("div.heading", {}, title, tools);
  return h("section.stack", {}, back, top, problem.element, refusal.element, body, transcript);
}

/** A run can be read without its conversation. */
function unlessGone(error) {
  if (error.status !== 404) throw error;
}

function drawRun(t, run, { trigger, input }, { report, question }) {
  const wait = waitOf(t, run);
  const block = (label, value) =>
    value != null && h("dl", {}, fact(t(label), h("pre", { tabindex: 0 }, asText(value))));
  return h(
    "div.card.padded.stack",
    {},
    h("p", {}, badge(t, run), " ", h("strong", {}, moment(timeOf(run))), " ", h("small.muted.figures", {}, figures(t, run))),
    question ? h("div.notice.warn", {}, renderedMarkdown(question)) : wait && h("p.notice.warn.written", {}, wait),
    run.error && h("p.error.written", {}, run.error),
    h("dl.facts", {}, fact(t("startedBy"), t(`trigger_${trigger}`)), run.slot && fact(t("slot"), moment(run.slot))),
    block("input", input),
    report ? h("dl", {}, fact(t("showOutput"), renderedMarkdown(report))) : block("showOutput", run.output),
  );
}
