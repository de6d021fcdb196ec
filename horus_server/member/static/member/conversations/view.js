// One conversation, kept current while the agent works.

import { h, redraw } from "../dom.js";
import { poll } from "../polling.js";
import { badge, figures, isUnderWay } from "../runs.js";
import { button, confirmed, loading, problemNotice } from "../widgets.js";
import { showMessages } from "./messages.js";
import { drawReply } from "./reply.js";

/** `linkedQuestion` is the id of the question that a link has brought the reader to. */
export function conversationView(app, id, linkedQuestion) {
  const { client, t, signal, account } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const back = h("div");
  const title = h("h1", { tabindex: -1 }, t("conversation"));
  const state = h("p.actions");
  const messages = h("ol.messages", { "aria-label": t("conversation"), "aria-live": "polite" });
  const reply = h("div.reply", {}, loading(t));
  let hasReplied = false;
  let shownRun;
  let draft = "";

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

  async function remove() {
    const words = { title: t("deleteChatTitle"), hint: t("deleteChatHint"), verb: t("delete") };
    if (await confirmed(view, t, words)) refusal.attempt(() => client.deleteChat(id).then(app.goToList));
  }

  function show({ conversation, run }) {
    const { schedule_id, run_id, question_id } = conversation;
    const isWorking = Boolean(run && isUnderWay(run));
    shownRun = run;
    title.textContent = conversation.title || t("conversation");
    redraw(back, schedule_id, () => {
      const open = () => app.openSchedule(schedule_id);
      return schedule_id && app.openSchedule && button(t("openSchedule"), open, { look: "back" });
    });
    const isOwnChat = !conversation.unattended && (!account || account === conversation.owner);
    redraw(state, run, () => [
      run && [h("small.muted", {}, figures(t, run)), badge(t, run)],
      run && conversation.unattended && button(t("openRun"), () => app.openRun(run.id), { key: "run" }),
      isOwnChat && button(t("delete"), remove, { look: "danger", key: "delete" }),
    ]);
    showMessages(t, messages, conversation);
    if (linkedQuestion && linkedQuestion !== question_id) refusal.report(new Error(t("linkOutdated")));
    linkedQuestion = null;
    const before = reply.firstChild;
    draft = reply.querySelector("textarea")?.value ?? draft;
    redraw(reply, [run_id, question_id, isWorking, run?.waiting_for], () =>
      drawReply(app, { conversation, run }, refusal, afterReply),
    );
    const box = reply.querySelector("textarea");
    if (box && reply.firstChild !== before) box.value = draft;
    if (hasReplied && reply.firstChild !== before) {
      box?.focus({ preventScroll: true });
      reply.scrollIntoView({ block: "nearest" });
    }
    return isWorking;
  }

  const refresh = poll({ signal, problem, load, show });
  const top = h("div.heading", {}, title, state);
  const view = h("section.stack.conversation", {}, back, top, problem.element, messages, refusal.element, reply);
  return view;
}
