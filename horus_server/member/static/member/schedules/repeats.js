// The common ways to repeat, as cron and back. Any other expression is "custom".

export const REPEATS = ["hourly", "daily", "weekdays", "weekly", "monthly", "custom"];

export function toCron({ repeat, time, weekday, monthDay, expression }) {
  const [hour, minute] = time.split(":").map(Number);
  return {
    hourly: "0 * * * *",
    daily: `${minute} ${hour} * * *`,
    weekdays: `${minute} ${hour} * * 1-5`,
    weekly: `${minute} ${hour} * * ${weekday}`,
    monthly: `${minute} ${hour} ${monthDay} * *`,
    custom: expression,
  }[repeat];
}

export function fromCron(expression) {
  const [, minute = "0", hour = "9", monthDay = "1", weekday = "1"] =
    expression.match(/^(\d\d?) (\d\d?) (?:(\d\d?)|\*) \* (?:([0-6])|1-5|\*)$/) ?? [];
  const parts = { time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`, weekday, monthDay, expression };
  return { ...parts, repeat: REPEATS.find((repeat) => toCron({ ...parts, repeat }) === expression) };
}
