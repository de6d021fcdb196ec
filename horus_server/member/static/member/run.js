// One run and its result. A message about a handler or a callback links here.

import { h, redraw } from "./dom.js";
import { asText, moment } from "./format.js";
import { poll } from "./polling.js";
import { badge, figures, isUnderWay, timeOf } from "./runs.js";
import { button, loading, problemNotice } from "./widgets.js";

export function runView({ client, t, signal, openSchedule }, id) {
  const problem = problemNotice(t);
  const title = h("h1", { tabindex: -1 }, t("run"));
  const [back, body] = [h("div"), h("div", {}, loading(t))];

  async function load() {
    const run = await client.run(id);
    return [run, await client.task(run.task_id)];
  }

  function show([run, task]) {
    title.textContent = task.title;
    const open = () => openSchedule(run.schedule_id);
    redraw(back, run.schedule_id, () => run.schedule_id && openSchedule && button(t("schedule"), open, { look: "back" }));
    redraw(body, run, () =>
      h(
        "div.card.padded.stack",
        {},
        h("p", {}, badge(t, run), " ", h("strong", {}, moment(timeOf(run))), " ", h("small.muted", {}, figures(t, run))),
        run.error && h("p.error.written", {}, run.error),
        run.output != null && h("pre", { tabindex: 0 }, asText(run.output)),
      ),
    );
    return isUnderWay(run);
  }

  poll({ signal, problem, load, show });
  return h("section.stack", {}, back, title, problem.element, body);
}
