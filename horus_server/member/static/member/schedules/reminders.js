// The viewer's reminders, and any other one-off tasks that have yet to run. Without any it is hidden.

import { h, redraw } from "../dom.js";
import { moment } from "../format.js";
import { poll } from "../polling.js";
import { button, confirmed, pager, problemNotice } from "../widgets.js";

const PAGE_SIZE = 20;

export function remindersView({ client, t, signal, account }) {
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const list = h("ul.card.rows");
  const pages = pager(t, () => refresh());
  const parts = [h("h2", {}, t("reminders")), problem.element, refusal.element, list, pages.element];
  const element = h("section.stack.reminders", { hidden: true }, parts);
  const titles = new Map();

  async function withTitle({ task_id, due_at }) {
    if (!titles.has(task_id)) titles.set(task_id, (await client.task(task_id)).title);
    return { task_id, due_at, title: titles.get(task_id) };
  }

  async function load() {
    const { runs, cursor } = await client.waitingOneOffs({ owner: account, limit: PAGE_SIZE, cursor: pages.cursor() });
    const soonestFirst = runs.toSorted((one, other) => Date.parse(one.due_at) - Date.parse(other.due_at));
    return { reminders: await Promise.all(soonestFirst.map(withTitle)), cursor };
  }

  function show({ reminders, cursor }) {
    element.hidden = !reminders.length && !pages.cursor();
    redraw(list, reminders, () => reminders.map(drawReminder));
    pages.show(cursor);
  }

  function drawReminder({ task_id, due_at, title }) {
    async function remove() {
      const words = { title: t("removeTitle", { name: title }), hint: t("removeHint"), verb: t("remove") };
      if (await confirmed(element, t, words)) refusal.attempt(() => client.cancelTask(task_id).then(refresh));
    }
    const about = h("div", {}, h("h3", {}, title), h("p.muted", {}, t("onceOn", { time: moment(due_at) })));
    return h("li.split", {}, about, button(t("remove"), remove, { key: `remove ${task_id}` }));
  }

  const refresh = poll({ signal, problem, load, show });
  return element;
}
