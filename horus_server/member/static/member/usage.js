// Tokens and cost of the model calls that the member may see.

import { h, redraw } from "./dom.js";
import { field, select } from "./fields.js";
import { dollars } from "./format.js";
import { poll } from "./polling.js";
import { empty, fact, heading, loading, problemNotice } from "./widgets.js";

const PERIODS = { "24h": "lastDay", "7d": "lastWeek", "30d": "lastMonth" };
const GROUPS = ["schedule", "agent", "model", "day"];
const COUNTS = { calls: "calls", input_tokens: "inputTokens", output_tokens: "outputTokens" };

export function usageView(app) {
  const { client, t, signal } = app;
  const problem = problemNotice(t);
  const since = select("since", Object.entries(PERIODS).map(([value, label]) => [value, t(label)]), "30d");
  const by = select("by", GROUPS.map((group) => [group, t(group)]));
  const body = h("div.stack", {}, loading(t));
  const refresh = poll({
    signal,
    problem,
    load: () => client.usage({ since: since.value, by: by.value }),
    show: (report) => redraw(body, report, () => drawReport(app, report, by.value)),
  });
  const filters = h("div.filters", { onchange: refresh }, field(t("period"), since), field(t("groupBy"), by));
  return h("section.stack", {}, heading(t("usage"), filters), problem.element, body);
}

function drawReport(app, { usage, total }, by) {
  const { t } = app;
  if (!usage.length) return empty(t("noUsage"), t("noUsageHint"));
  const counts = Object.entries(COUNTS).map(([name, label]) => fact(t(label), total[name].toLocaleString()));
  const columns = [by, ...Object.values(COUNTS), "cost"].map((label) => h("th", { scope: "col" }, t(label)));
  const rows = usage.map((group) => drawGroup(app, group, by, total));
  return [
    h("dl.card.padded.facts.totals", {}, fact(t("cost"), costOf(t, total)), counts),
    h("div.card", {}, h("table.usage", {}, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, rows))),
    total.unpriced_calls > 0 && total.cost_usd != null && h("small.muted", {}, t("unpriced")),
  ];
}

function drawGroup({ t, account }, group, by, total) {
  const owner = group.owner && group.owner !== account && h("span.muted", {}, ` · ${group.owner}`);
  const share = total.cost_usd > 0 && h("div.share");
  if (share) share.style.width = `${(100 * group.cost_usd) / total.cost_usd}%`;
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, group[by] ?? t("unscheduled"), owner, share),
    Object.keys(COUNTS).map((name) => h("td", {}, group[name].toLocaleString())),
    h("td", {}, costOf(t, group)),
  );
}

function costOf(t, { cost_usd, unpriced_calls }) {
  return cost_usd == null ? t("unknownCost") : dollars(cost_usd) + (unpriced_calls ? "+" : "");
}
