// A conversation's messages.

import { h } from "../dom.js";
import { asText, moment } from "../format.js";
import { renderedMarkdown } from "./markdown.js";

const QUESTION_TOOL = "ask_human";
const DENIAL = "Not done: the person denied this call.";

/** Keeps the messages that are already shown, so that a selection or an open tool call survives. */
export function showMessages(t, list, conversation) {
  const signatures = conversation.messages.map(
    ({ role, tool, content, decision }) => `${role} ${tool} ${decision?.at} ${content}`,
  );
  const firstChanged = [...list.children].findIndex((item, index) => item.signature !== signatures[index]);
  while (firstChanged >= 0 && list.children.length > firstChanged) list.lastChild.remove();
  for (let index = list.children.length; index < signatures.length; index++) {
    const item = drawMessage(t, conversation.messages[index], conversation);
    const { decision } = conversation.messages[index];
    if (decision) item.append(drawDecision(t, decision));
    list.append(Object.assign(item, { signature: signatures[index] }));
  }
}

function drawMessage(t, message, { owner, agent }) {
  const { role, tool, content, html, question_html } = message;
  const speaker = agent ?? t("deletedAgent");
  if (role === "error") return h("li.notice.bad.written", {}, tool ? `${tool}: ${content}` : content);
  if (role === "user" || (role === "tool" && tool === QUESTION_TOOL)) {
    return bubble("mine", role === "user" ? owner : t("answer"), message, h("p.written", {}, content));
  }
  if (question_html) return bubble("theirs.question", speaker, message, renderedMarkdown(question_html));
  if (role === "tool") return folded(t(content.startsWith(DENIAL) ? "toolDenied" : "toolResult", { tool }), content);
  if (tool) return folded(t("toolCall", { tool }), asText(message.arguments));
  return bubble("theirs", speaker, message, renderedMarkdown(html));
}

function drawDecision(t, { verdict, by, at, reason }) {
  return h("small.muted.written.decision", {}, [t(`${verdict}By`, { by }), moment(at), reason].filter(Boolean).join(" · "));
}

function bubble(side, speaker, { created_at }, body) {
  const byline = h("small.muted", {}, h("strong", {}, speaker), created_at && ` · ${moment(created_at)}`);
  return h(`li.message.${side}`, {}, byline, h("div.bubble", {}, body));
}

function folded(summary, text) {
  return h("li.tool", {}, h("details", {}, h("summary", {}, summary), h("pre", { tabindex: 0 }, text)));
}
