// One conversation, kept current while the agent works.

import { h, redraw } from "../dom.js";
import { poll } from "../polling.js";
import { badge, figures, isUnderWay } from "../runs.js";
import { button, loading, problemNotice } from "../widgets.js";
import { showMessages } from "./messages.js";
import { drawReply } from "./reply.js";

export function conversationView(app, id) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const back = h("div");
  const title = h("h1", { tabindex: -1 }, t("conversation"));
  const state = h("p.actions");
  const messages = h("ol.messages", { "aria-label": t("conversation"), "aria-live": "polite" });
  const reply = h("div.reply", {}, loading(t));
  let hasReplied = false;
  let shownRun;

  async function load() {
    const conversation = await client.conversation(id);
    const run = conversation.run_id && (await client.run(conversation.run_id));
    // The run may have moved on between the two requests, and the messages must not lag behind it.
    const hasMoved = run?.id !== shownRun?.id || run?.status !== shownRun?.status;
    return { run, conversation: hasMoved ? await client.conversation(id) : conversation };
  }

  function afterReply() {
    hasReplied = true;
    return refresh();
  }

  function show({ conversation, run }) {
    const { schedule_id, run_id, awaiting, question } = conversation;
    const isWorking = Boolean(run && isUnderWay(run));
    shownRun = run;
    title.textContent = conversation.title || t("conversation");
    redraw(back, schedule_id, () => {
      const open = () => app.openSchedule(schedule_id);
      return schedule_id && app.openSchedule && button(t("openSchedule"), open, { look: "back" });
    });
    redraw(state, run, () => run && [h("small.muted", {}, figures(t, run)), badge(t, run)]);
    showMessages(t, messages, conversation);
    const before = reply.firstChild;
    redraw(reply, [run_id, awaiting, question, isWorking], () =>
      drawReply(app, { conversation, run }, refusal, afterReply),
    );
    if (hasReplied && reply.firstChild !== before) {
      reply.querySelector("textarea")?.focus({ preventScroll: true });
      reply.scrollIntoView({ block: "nearest" });
    }
    return isWorking;
  }

  const refresh = poll({ signal, problem, load, show });
  const top = h("div.heading", {}, title, state);
  return h("section.stack.conversation", {}, back, top, problem.element, messages, refusal.element, reply);
}
