// A bar for each UTC day, of its cost, or of its calls if none has a price.

import { h } from "./dom.js";
import { dayName, dollars } from "./format.js";

/** `groups` are a usage report's by day. Days without calls, from `firstDay` to today, are gaps. */
export function dailyChart(t, groups, firstDay) {
  const isPriced = groups.some((group) => group.cost_usd > 0);
  const amounts = new Map(groups.map((group) => [group.day, isPriced ? (group.cost_usd ?? 0) : group.calls]));
  const written = (amount) => (isPriced ? dollars(amount) : amount.toLocaleString());
  const most = Math.max(...amounts.values());
  const days = [];
  for (const date = new Date(firstDay); date <= Date.now(); date.setUTCDate(date.getUTCDate() + 1)) {
    days.push(date.toISOString().slice(0, 10));
  }
  const describe = (day) => `${dayName(day)}: ${written(amounts.get(day) ?? 0)}`;

  function bar(day) {
    const filled = amounts.has(day) && h("i");
    if (filled) filled.style.height = `${(100 * amounts.get(day)) / most}%`;
    return h("span", { title: describe(day) }, filled);
  }

  const label = days.filter((day) => amounts.has(day)).map(describe).join(", ");
  return h(
    "figure.chart",
    {},
    h("figcaption.muted", {}, t(isPriced ? "costByDay" : "callsByDay", { most: written(most) })),
    h("div.bars", { role: "img", "aria-label": label }, days.map(bar)),
    h("div.axis.muted", {}, [days[0], days.at(-1)].map((day) => h("span", {}, dayName(day)))),
  );
}
