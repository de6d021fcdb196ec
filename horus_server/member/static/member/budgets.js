// Budgets, with all that counts against them.

import { h } from "./dom.js";
import { dollars, moment } from "./format.js";
import { fact } from "./widgets.js";

const SUMS = { spent_usd: "spent", written_off_usd: "writtenOff", reserved_usd: "reserved" };

/** Rounded, since two floats that make up the limit may add up to a hair less. */
const used = ({ spent_usd, written_off_usd }) => Number((spent_usd + written_off_usd).toFixed(10));

export const isUsedUp = (budget) => used(budget) >= budget.limit_usd;

export function budgetName(t, { period, holder, name }) {
  return t(`budget_${period}`, { holder: t(`holder_${holder}`, { name }) });
}

export function usedOfLimit(t, budget) {
  return t("ofBudget", { cost: dollars(used(budget)), budget: dollars(budget.limit_usd) });
}

export function drawBudgets(t, budgets) {
  if (!budgets.length) return null;
  const needsExplaining = budgets.some((budget) => budget.written_off_usd || budget.reserved_usd);
  return [
    h("h2", {}, t("budgets")),
    h("ul.card.rows", {}, budgets.map((budget) => drawBudget(t, budget))),
    needsExplaining && h("small.muted", {}, t("budgetSumsHint")),
  ];
}

function drawBudget(t, budget) {
  const parts = Object.entries(SUMS).map(([name, label]) => {
    const part = h(`i.${label}`);
    part.style.width = `${(100 * budget[name]) / budget.limit_usd}%`;
    return part;
  });
  const sums = Object.entries(SUMS).map(([name, label]) => fact(t(label), dollars(budget[name])));
  const state = isUsedUp(budget) && h("span.badge.bad", {}, t("usedUp"));
  return h(
    "li.budget",
    {},
    h("div.split", {}, [
      h("p", {}, h("strong", {}, budgetName(t, budget)), " ", state),
      h("span", {}, usedOfLimit(t, budget)),
    ]),
    h("div.gauge", {}, parts),
    h("dl.facts", {}, sums, fact(t(state ? "lifts" : "startsAgain"), moment(budget.lifts_at))),
  );
}
