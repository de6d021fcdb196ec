// Times and numbers, in the reader's own locale and zone.

const SECONDS_IN = { day: 86_400, hour: 3600, minute: 60 };

export function moment(iso, timeZone) {
  const parts = { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };
  const date = new Date(iso);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, { ...parts, year, timeZone });
}

export const browserZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** As a datetime-local input takes it. */
export function localTime(iso) {
  const date = new Date(iso);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** Of a date such as 2030-01-31. */
export function dayName(day) {
  return new Date(day).toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
}

export function fromNow(iso) {
  const seconds = (new Date(iso) - Date.now()) / 1000;
  const words = new Intl.RelativeTimeFormat(undefined, { numeric: Math.abs(seconds) < 60 ? "auto" : "always" });
  const [unit, size] = Object.entries(SECONDS_IN).find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return unit ? words.format(Math.round(seconds / size), unit) : words.format(0, "second");
}

export function duration(from, to) {
  const seconds = (new Date(to) - new Date(from)) / 1000;
  const [unit, size] = Object.entries(SECONDS_IN).find(([, each]) => seconds >= each) ?? ["second", 1];
  return (seconds / size).toLocaleString(undefined, { style: "unit", unit, maximumFractionDigits: 1 });
}

/** A model call often costs less than a cent. */
export function dollars(amount) {
  const digits = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  const currency = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
  return amount.toLocaleString(undefined, { ...currency, ...digits });
}

/** `isPartial` says that calls without a price are left out, so that nothing reads as free. */
export function cost(t, amount, isPartial) {
  if (amount == null || (isPartial && !amount)) return t("unknownCost");
  return dollars(amount) + (isPartial ? "+" : "");
}

/** Sunday is 0, as in cron. */
export function weekdayName(number) {
  return new Date(2023, 0, 1 + number).toLocaleDateString(undefined, { weekday: "long" });
}

export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** The start of what an agent wrote, without the commonest marks of Markdown. */
export function excerpt(output) {
  return asText(output)
    .slice(0, 400)
    .replace(/^\|.*|^#+ |^[-*>] |\*\*|`/gm, "")
    .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1");
}
