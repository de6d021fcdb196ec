// The member's chats, and the form that begins one.

import { zoneOffer } from "../account.js";
import { h, redraw } from "../dom.js";
import { agentField, field, form, messageBox } from "../fields.js";
import { poll } from "../polling.js";
import { empty, heading, loading, pager, problemNotice, relativeTime, thisMinute } from "../widgets.js";

const PAGE_SIZE = 20;
const addressOf = (id) => `#/chats/${id}`;

export function chatsView(app) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const start = h("div.stack", {}, loading(t));
  const list = h("div");
  const pages = pager(t, () => refresh());
  let setting;

  async function load() {
    setting ??= await Promise.all([client.agents({ limit: 1000 }), client.me()]);
    return client.chats({ limit: PAGE_SIZE, cursor: pages.cursor() });
  }

  function show({ conversations, cursor }) {
    const [{ agents: usable }, me] = setting;
    redraw(start, "once", () => [usable.length > 0 && zoneOffer(app, me.account, refusal), drawStart(app, usable, refusal)]);
    redraw(list, [conversations, thisMinute()], () =>
      conversations.length
        ? h("ul.card.rows", {}, conversations.map((chat) => drawChat(app, chat)))
        : usable.length > 0 && empty(t("noChats"), t("noChatsHint")),
    );
    pages.show(cursor);
  }

  const refresh = poll({ signal, problem, load, show });
  const parts = [problem.element, refusal.element, start, list, pages.element];
  return h("section.stack", {}, heading(t("chats")), parts);
}

function drawStart({ client, t }, agents, problem) {
  if (!agents.length) return empty(t("noAgents"), t("noAgentsHint"));
  async function begin({ agent, message }) {
    location.hash = addressOf((await client.beginChat(agent.value, message.value)).thread_id);
  }
  return form("form.card.padded.stack", problem, begin, [
    agentField(t, agents),
    field(t("message"), messageBox("message")),
    h("div.split", {}, h("small.muted", {}, t("sendHint")), h("button.primary", {}, t("startChat"))),
  ]);
}

function drawChat({ t, account }, { id, title, agent, owner, updated_at }) {
  const people = [owner !== account && owner, agent ?? t("deletedAgent")].filter(Boolean).join(" · ");
  return h(
    "li.split",
    {},
    h("a.name", { href: addressOf(id), "data-key": id }, title),
    h("small.muted", {}, `${people} · `, relativeTime(updated_at)),
  );
}
