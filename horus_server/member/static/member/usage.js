// The budgets that bind the member, and the tokens and cost of the model calls that they may see.

import { drawBudgets } from "./budgets.js";
import { dailyChart } from "./chart.js";
import { h, redraw } from "./dom.js";
import { field, select } from "./fields.js";
import { cost, dollars, moment } from "./format.js";
import { poll } from "./polling.js";
import { button, empty, fact, heading, loading, problemNotice } from "./widgets.js";

const DAY_MS = 86_400_000;
const daysAgo = (days) => () => new Date(Date.now() - days * DAY_MS).toISOString();
// Each period's start. A budget's month is UTC's.
const PERIODS = {
  lastDay: daysAgo(1),
  lastWeek: daysAgo(7),
  lastMonth: daysAgo(30),
  thisMonth: () => `${new Date().toISOString().slice(0, 7)}-01`,
};
const GROUPS = ["schedule", "agent", "model", "owner", "day"];
const COUNTS = { calls: "calls", input_tokens: "inputTokens", output_tokens: "outputTokens" };

export function usageView(app) {
  const { client, t, signal } = app;
  const [problem, refusal] = [problemNotice(t), problemNotice(t)];
  const choice = (name, labels, chosen) => select(name, labels.map((label) => [label, t(label)]), chosen);
  const [period, by] = [choice("period", Object.keys(PERIODS), "lastMonth"), choice("by", GROUPS)];
  const [limits, body] = [h("div.stack"), h("div.stack", {}, loading(t))];
  const query = () => ({ since: PERIODS[period.value](), by: by.value });

  async function load() {
    const asked = query();
    const overview = client.usage({ ...asked, overview: true });
    const [me, own, report] = await Promise.all([client.me(), client.schedules(), overview]);
    return { me, own, report: { ...report, by: asked.by, firstDay: asked.since.slice(0, 10) } };
  }

  function show({ me, own, report }) {
    const ofSchedules = own.schedules.flatMap(({ budgets }) => budgets.filter(({ holder }) => holder === "schedule"));
    const [budgets, forecast] = [[...me.budgets, ...ofSchedules], forecastOf(t, own)];
    redraw(limits, [budgets, forecast], () => [forecast && h("p", {}, forecast), drawBudgets(t, budgets)]);
    redraw(body, report, () => drawReport(app, report));
  }

  async function download() {
    const href = URL.createObjectURL(await client.usageCsv(query()));
    h("a", { href, download: "usage.csv" }).click();
    URL.revokeObjectURL(href);
  }

  const refresh = poll({ signal, problem, load, show });
  const csv = button(t("downloadCsv"), () => refusal.attempt(download));
  const filters = h("div.filters", { onchange: refresh }, field(t("period"), period), field(t("groupBy"), by), csv);
  const calls = h("div.heading", {}, h("h2", {}, t("calls")), filters);
  return h("section.stack", {}, heading(t("usage")), problem.element, limits, calls, refusal.element, body);
}

/** Nothing is said if the page does not hold all of the member's schedules. */
function forecastOf(t, { schedules, cursor }) {
  const forecasts = schedules.map((schedule) => schedule.month_forecast_usd);
  const sum = forecasts.reduce((total, each) => total + (each ?? 0), 0);
  return !cursor && sum > 0 && t(forecasts.includes(null) ? "forecastAtLeast" : "forecastOfAll", { cost: dollars(sum) });
}

function drawReport(app, { usage, total, days, by, firstDay, counted_since }) {
  const { t } = app;
  if (!usage.length) return empty(t("noUsage"), t("noUsageHint"));
  const counts = Object.entries(COUNTS).map(([name, label]) => fact(t(label), total[name].toLocaleString()));
  const columns = [by, ...Object.values(COUNTS), "cost"].map((label) => h("th", { scope: "col" }, t(label)));
  const rows = usage.map((group) => drawGroup(app, group, by, total));
  const totals = h("dl.facts.totals", {}, fact(t("cost"), costOf(t, total)), counts);
  const callsShown = usage.reduce((sum, group) => sum + group.calls, 0);
  return [
    counted_since && h("p", { role: "status" }, t("usageSince", { time: moment(counted_since) })),
    h("div.card.padded.stack", {}, totals, dailyChart(t, days, firstDay)),
    h("div.card", {}, h("table.usage", {}, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, rows))),
    callsShown < total.calls && h("small.muted", {}, t("moreUsageGroups")),
    total.unpriced_calls > 0 && total.cost_usd != null && h("small.muted", {}, t("unpriced")),
  ];
}

function drawGroup({ t, account }, group, by, total) {
  const isOthers = by === "schedule" && group.owner && group.owner !== account;
  const name = group[by] ?? (by === "schedule" ? t("unscheduled") : "–");
  const share = total.cost_usd > 0 && h("div.share");
  if (share) share.style.width = `${(100 * group.cost_usd) / total.cost_usd}%`;
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, name, isOthers && h("span.muted", {}, ` · ${group.owner}`), share),
    Object.keys(COUNTS).map((count) => h("td", {}, group[count].toLocaleString())),
    h("td", {}, costOf(t, group)),
  );
}

function costOf(t, { cost_usd, unpriced_calls }) {
  return cost(t, cost_usd, unpriced_calls > 0);
}
