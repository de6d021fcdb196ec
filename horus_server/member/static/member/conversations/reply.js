// What the reader can do next in a conversation: answer, approve or deny, stop the turn, or go on.

import { h } from "../dom.js";
import { field, form, messageBox } from "../fields.js";
import { isUnderWay, waitOf } from "../runs.js";
import { button } from "../widgets.js";
import { renderedMarkdown } from "./markdown.js";

/** `refresh` shows the conversation as a reply has left it. */
export function drawReply({ client, t, account }, { conversation, run }, problem, refresh) {
  const { id, owner, question, question_html, question_id, awaiting, run_id } = conversation;
  const agent = conversation.agent ?? t("deletedAgent");
  const isOwner = !account || account === owner;
  const asked = awaiting && [
    h("h2", {}, t(awaiting === "approval" ? "asksApproval" : "asks", { agent })),
    question_html ? renderedMarkdown(question_html) : h("p.written", {}, question),
  ];

  /** A conflict means that the page is behind, so it catches up before the refusal is shown. */
  async function orCatchUp(request) {
    try {
      await request;
    } catch (error) {
      if (error.status === 409) await refresh();
      throw error;
    }
  }
  const answer = (reply) => orCatchUp(client.answer(run_id, { ...reply, question_id }));

  if (!awaiting && run && isUnderWay(run)) {
    const stop = () => problem.attempt(() => client.cancelTask(run.task_id).then(refresh));
    const working = h("p.working", { role: "status" }, waitOf(t, run) || t("working", { agent }));
    return h("div.card.padded.split", {}, working, isOwner && button(t("stop"), stop, { key: "stop" }));
  }
  if (!isOwner) {
    return h(`div.card.padded.stack${awaiting ? ".asking" : ""}`, {}, asked, h("p.muted", {}, t("onlyOwner", { owner })));
  }
  if (awaiting === "approval") {
    const reason = h("input", { name: "reason" });
    const decide = (approve) => () =>
      problem.attempt(() => answer({ approve, reason: reason.value || null }).then(refresh));
    // Not a form: Enter in a reason for denying must not approve.
    const choices = [button(t("approve"), decide(true), { look: "primary" }), button(t("deny"), decide(false))];
    const controls = [field(t("reason"), reason), h("div.actions", {}, choices)];
    return h("div.card.padded.stack.asking", {}, asked, controls);
  }

  const box = messageBox("message");
  async function send() {
    await (awaiting ? answer({ answer: box.value }) : orCatchUp(client.sendMessage(id, box.value, null)));
    box.value = "";
    await refresh();
  }
  const submit = h("button.primary", {}, t(awaiting ? "sendAnswer" : "send"));
  return form(`form.card.padded.stack${awaiting ? ".asking" : ""}`, problem, send, [
    asked,
    field(t(awaiting ? "yourAnswer" : "message"), box),
    h("div.split", {}, h("small.muted", {}, t("sendHint")), submit),
  ]);
}
