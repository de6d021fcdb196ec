// Shows the section that the address's fragment names.

import { accountView } from "./account.js";
import { HorusClient } from "./client.js";
import { chatsView } from "./conversations/chats.js";
import { conversationView } from "./conversations/view.js";
import { fill, h } from "./dom.js";
import "./horus-schedules.js";
import { translator } from "./labels.js";
import { runView } from "./run.js";
import { usageView } from "./usage.js";

const { account } = document.body.dataset;
const main = document.querySelector("main");
const tabs = [...document.querySelectorAll("nav a, a.account")];
const offered = tabs.map((tab) => tab.hash.slice(2)).filter(Boolean);
const credentials = () => ({ "X-CSRFToken": document.cookie.match(/(?:^|; )horus_csrf=([^;]*)/)?.[1] ?? "" });
const client = new HorusClient({ credentials });
const go = (route) => (location.hash = `#/${route}`);
let leaving = new AbortController();

function schedules(route) {
  const element = h("horus-schedules", { account, route });
  element.credentials = credentials;
  element.addEventListener("horus-navigate", ({ detail }) => {
    history.pushState(null, "", `#/schedules/${detail.route}`);
  });
  return element;
}

function view(section, route) {
  const app = {
    client,
    t: translator(),
    account,
    signal: leaving.signal,
    goToList: () => go("chats"),
    openSchedule: offered.includes("schedules") && ((id) => go(`schedules/${id}`)),
    openRun: (id) => go(`runs/${id}`),
    openConversation: (run) => go(`conversations/${run.thread_id}`),
  };
  if (section === "account") return accountView(app);
  if (section === "schedules") return schedules(route);
  if (section === "usage") return usageView(app);
  if (section === "runs") return runView(app, route);
  return route ? conversationView(app, route, takeLinkedQuestion()) : chatsView(app);
}

/** A message's link names its question. That holds for the first view only, so it leaves the address. */
function takeLinkedQuestion() {
  const id = new URLSearchParams(location.search).get("question");
  if (id) history.replaceState(null, "", location.pathname + location.hash);
  return id;
}

function show() {
  leaving.abort();
  leaving = new AbortController();
  const [asked, ...rest] = location.hash.slice(2).split("/");
  const isKnown = ["conversations", "runs"].includes(asked) || offered.includes(asked);
  const section = isKnown ? asked : offered[0];
  const current = tabs.find((tab) => tab.hash === `#/${section}`);
  for (const tab of tabs) tab.ariaCurrent = tab === current ? "page" : null;
  document.title = current ? `${current.textContent} · Horus` : "Horus";
  fill(main, view(section, isKnown ? rest.join("/") : ""));
}

addEventListener("hashchange", () => {
  show();
  main.querySelector("h1")?.focus();
});
show();
