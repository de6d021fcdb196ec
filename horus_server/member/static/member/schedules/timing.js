// The form's fields for when to run, with a preview that follows the typing.

import { fill, h } from "../dom.js";
import { checkbox, field, select } from "../fields.js";
import { moment, weekdayName } from "../format.js";
import { REPEATS, fromCron, toCron } from "./repeats.js";

const TYPING_PAUSE_MS = 200;
const FIRST_CLOCK = "0 9 * * *";
const WEEK = [1, 2, 3, 4, 5, 6, 0];
const SHOWN_FOR = {
  weekday: ["weekly"],
  monthDay: ["monthly"],
  time: ["daily", "weekdays", "weekly", "monthly"],
  expression: ["custom"],
};

/** Returns the fields, and `value()`, which gives `{cron, timezone}`. Without a clock, `cron` is null. */
export function timingFields({ client, t, signal }, { cron, timezone }) {
  const start = fromCron(cron || FIRST_CLOCK);
  const choice = checkbox(t("byClock"), "by_clock", Boolean(cron));
  const controls = {
    repeat: select("repeat", REPEATS.map((repeat) => [repeat, t(repeat)]), start.repeat),
    weekday: select("weekday", WEEK.map((day) => [String(day), weekdayName(day)]), start.weekday),
    monthDay: h("input", { type: "number", min: 1, max: 31, value: start.monthDay, required: true }),
    time: h("input", { type: "time", value: start.time, required: true }),
    expression: h("input.code", { name: "cron", value: start.expression, required: true, autocapitalize: "none" }),
    timezone: h("input", { name: "timezone", value: timezone, required: true, list: "zones" }),
  };
  const fields = Object.entries(controls).map(([name, control]) =>
    field(t(name), control, name === "expression" && t("expressionHint")),
  );
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const preview = h("div.notice.preview", { role: "status" });
  let timer;

  function value() {
    const parts = Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value]));
    return { cron: clock.disabled ? null : toCron(parts), timezone: parts.timezone };
  }

  async function showPreview() {
    if (signal.aborted || clock.disabled) return;
    const asked = value();
    const [{ value: answer, reason }] = await Promise.allSettled([client.preview(asked)]);
    if (JSON.stringify(asked) !== JSON.stringify(value())) return;
    preview.classList.toggle("bad", Boolean(reason));
    if (reason) fill(preview, Object.values(reason.errors ?? {}).flat().join(" ") || reason.message);
    else fill(preview, drawPreview(answer));
  }

  function update() {
    clock.disabled = clock.hidden = !choice.querySelector("input").checked;
    for (const [name, repeats] of Object.entries(SHOWN_FOR)) {
      const control = controls[name];
      control.disabled = control.parentElement.hidden = !repeats.includes(controls.repeat.value);
    }
    clearTimeout(timer);
    if (clock.disabled) return;
    if (!Object.values(controls).every((control) => control.checkValidity())) return fill(preview);
    // Choosing Custom then starts from what was chosen before.
    if (controls.expression.disabled) controls.expression.value = value().cron;
    timer = setTimeout(showPreview, TYPING_PAUSE_MS);
  }

  const row = h("div.columns", { oninput: update }, fields);
  const clock = h("fieldset.stack", {}, row, h("datalist", { id: "zones" }, zones), preview);
  choice.addEventListener("input", update);
  update();
  return { elements: [choice, clock], value };
}

function drawPreview({ cron_description, warnings, upcoming, timezone }) {
  const slots = upcoming.map((slot) => h("li", {}, moment(slot, timezone)));
  const notices = warnings.map((warning) => h("p.notice.warn", {}, warning));
  return [h("strong", {}, cron_description), ...notices, h("ul", {}, slots)];
}
