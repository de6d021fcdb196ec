// The form's fields for what a schedule runs: an agent, a callback or a handler.

import { h } from "../dom.js";
import { agentField, field, fold, input, json, lines, number, onlyIf, select, text } from "../fields.js";

export const KIND_LABELS = { agent: "agent", http: "callback", task: "handler" };
const LIMITS = { max_cost_usd: "maxCost", daily_budget_usd: "dailyBudget", monthly_budget_usd: "monthlyBudget" };

/** Those that the account may use. */
export function kindsFor({ me, agents }) {
  const mayCall = me.rights.is_operator || me.account.callback_prefixes.length > 0;
  return [agents.length && "agent", mayCall && "http", me.handlers.length && "task"].filter(Boolean);
}

export function targetFields({ t }, schedule, choices) {
  const { me, agents } = choices;
  const kinds = schedule.id ? [schedule.kind] : kindsFor(choices);
  const kind = select("kind", kinds.map((name) => [name, t(KIND_LABELS[name])]), schedule.kind);
  const only = (name, ...fields) => kinds.includes(name) && onlyIf(() => kind.value === name, fields);
  const handlers = [...new Set([...me.handlers, schedule.task])].filter(Boolean).map((name) => [name, name]);
  const prefixes = me.account.callback_prefixes.join(", ");
  const url = input("handler_url", schedule.handler_url, { type: "url", required: true });
  const limits = Object.entries(LIMITS).map(([name, label]) =>
    field(t(label), number(name, schedule[name], null, { step: "any", placeholder: t("noLimit") })),
  );
  return [
    kinds.length > 1 && field(t("kind"), kind),
    only("agent", [
      agentField(t, agents, schedule.agent),
      field(t("prompt"), text("prompt", schedule.prompt, { rows: 4, required: true }), t("promptHint")),
      fold(t("moreWhat"), [
        field(t("watch"), lines("watch", schedule.watch), t("watchHint")),
        field(t("remember"), number("remember", schedule.remember, null), t("rememberHint")),
      ]),
    ]),
    only("http", field(t("url"), url, prefixes && t("urlHint", { prefixes }))),
    only("task", [
      field(t("handler"), select("task", handlers, schedule.task)),
      fold(t("payload"), field(t("payloadJson"), json(t, "payload", schedule.payload))),
    ]),
    onlyIf(() => kind.value === "agent" || schedule.meter, fold(t("sectionBudget"), h("div.columns", {}, limits))),
  ];
}
