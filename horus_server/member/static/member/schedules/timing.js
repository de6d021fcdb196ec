// The form's fields for a clock, with a preview that follows the typing.

import { fill, h } from "../dom.js";
import { field, onlyIf, select, zoneField } from "../fields.js";
import { moment, weekdayName } from "../format.js";
import { REPEATS, fromCron, toCron } from "./repeats.js";

const TYPING_PAUSE_MS = 200;
const FIRST_CLOCK = "0 9 * * *";
const WEEK = [1, 2, 3, 4, 5, 6, 0];
const SHOWN_FOR = {
  repeat: REPEATS,
  weekday: ["weekly"],
  monthDay: ["monthly"],
  time: ["daily", "weekdays", "weekly", "monthly"],
  expression: ["custom"],
};

/** Returns the fields, and `cron()`. `calendar` holds the form's other controls that move the slots. */
export function timingFields({ client, t, signal }, schedule, calendar) {
  const start = fromCron(schedule.cron || FIRST_CLOCK);
  const choice = (name, options) => Object.assign(select(name, options, start[name]), { read: null });
  const controls = {
    repeat: choice("repeat", REPEATS.map((repeat) => [repeat, t(repeat)])),
    weekday: choice("weekday", WEEK.map((day) => [String(day), weekdayName(day)])),
    monthDay: h("input", { type: "number", min: 1, max: 31, value: start.monthDay, required: true }),
    time: h("input", { type: "time", value: start.time, required: true }),
    expression: h("input.code", { name: "cron", value: start.expression, required: true, autocapitalize: "none" }),
  };
  const applies = (name) => SHOWN_FOR[name].includes(controls.repeat.value);
  const fields = Object.entries(controls).map(([name, control]) =>
    onlyIf(() => applies(name), field(t(name), control, name === "expression" && t("expressionHint"))),
  );
  const zone = zoneField(t, schedule.timezone, { required: true });
  const preview = h("div.notice.preview", { role: "status" });
  const cron = () => toCron(Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value])));
  const movers = [zone.querySelector("input"), ...calendar];
  const question = () => ({
    cron: cron(),
    starts_at: schedule.starts_at,
    ends_at: schedule.ends_at,
    ...Object.fromEntries(movers.map((control) => [control.name, control.read()])),
  });
  let timer;

  async function showPreview() {
    if (signal.aborted) return;
    const asked = question();
    const [{ value: answer, reason }] = await Promise.allSettled([client.preview(asked)]);
    if (JSON.stringify(asked) !== JSON.stringify(question())) return;
    preview.classList.toggle("bad", Boolean(reason));
    if (reason) fill(preview, Object.values(reason.errors ?? {}).flat().join(" ") || reason.message);
    else fill(preview, drawPreview(answer));
  }

  function update() {
    clearTimeout(timer);
    const needed = Object.keys(controls).filter(applies).map((name) => controls[name]);
    if (![...needed, ...movers].every((control) => control.validity.valid)) return fill(preview);
    // Choosing Custom then starts from what was chosen before.
    if (!applies("expression")) controls.expression.value = cron();
    timer = setTimeout(showPreview, TYPING_PAUSE_MS);
  }

  for (const control of [...Object.values(controls), ...movers]) control.addEventListener("input", update);
  update();
  return { elements: [h("div.columns", {}, fields, zone), preview], cron };
}

function drawPreview({ cron_description, warnings, upcoming, timezone }) {
  const slots = upcoming.map((slot) => h("li", {}, moment(slot, timezone)));
  const notices = warnings.map((warning) => h("p.notice.warn", {}, warning));
  return [h("strong", {}, cron_description), ...notices, h("ul", {}, slots)];
}
