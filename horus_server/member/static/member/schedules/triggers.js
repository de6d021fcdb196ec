// The form's fields for what starts a schedule: a clock, a webhook, another schedule, or any mix.

import { h } from "../dom.js";
import { checkbox, field, fold, input, lines, number, onlyIf, select, suggesting, time } from "../fields.js";
import { timingFields } from "./timing.js";

const SENDERS = ["token", "standard", "github", "stripe"];
const ENDINGS = ["success", "failure", "always"];

/** Returns the fields, and `value()`, which gives `cron`, `webhook` and `after`: null for each that is off. */
export function triggerFields(app, schedule, { schedules }) {
  const { t } = app;
  const box = (name) => h("input", { type: "checkbox", checked: Boolean(schedule[name]) });
  const [byClock, byWebhook, byLeader] = ["cron", "webhook", "after"].map(box);
  const skipDates = lines("skip_dates", schedule.skip_dates);
  const holidays = input("holidays", schedule.holidays);
  const pausedUntil = time("paused_until", schedule.paused_until);
  const calendar = [skipDates, holidays, pausedUntil];
  const timing = timingFields(app, schedule, calendar);

  const sender = select("webhook", SENDERS.map((name) => [name, t(`webhook_${name}`)]), schedule.webhook);
  const secret = input("webhook_secret", "", { autocomplete: "off", spellcheck: "false" });
  const others = schedules.filter(({ id, owner }) => id !== schedule.id && owner === schedule.owner);
  const leader = input("after", schedule.after, { required: true });
  const ending = select("after_on", ENDINGS.map((name) => [name, t(`ending_${name}`)]), schedule.after_on);
  const takesInputs = () => byWebhook.checked || byLeader.checked;

  const elements = [
    h("div.choices", {}, [
      checkbox(t("byClock"), byClock),
      checkbox(t("byWebhook"), byWebhook),
      checkbox(t("byLeader"), byLeader),
    ]),
    onlyIf(() => !byClock.checked && !takesInputs(), h("p.muted", {}, t("byHandHint"))),
    onlyIf(() => byClock.checked, timing.elements),
    onlyIf(() => byWebhook.checked, [
      h("div.columns", {}, [
        field(t("sender"), sender),
        field(t("secret"), secret, t(schedule.webhook ? "secretKeptHint" : "secretHint")),
      ]),
    ]),
    onlyIf(() => byLeader.checked, [
      h("div.columns", {}, [
        field(t("leader"), leader, suggesting(leader, others.map(({ name }) => name))),
        field(t("ending"), ending),
      ]),
    ]),
    fold(t("moreWhen"), [
      field(t("pauseUntil"), pausedUntil),
      onlyIf(() => byClock.checked, [
        field(t("skipDates"), skipDates, t("skipDatesHint")),
        field(t("holidays"), holidays, t("holidaysHint")),
      ]),
      onlyIf(takesInputs, field(t("batch"), number("batch_secs", schedule.batch_secs, 0), t("batchHint"))),
    ]),
  ];
  const value = () => ({
    cron: byClock.checked ? timing.cron() : null,
    webhook: byWebhook.checked ? sender.value : null,
    after: byLeader.checked ? leader.value : null,
  });
  return { elements, value };
}
