// The form's fields for who hears of results and of failures.

import { h } from "../dom.js";
import { checkbox, field, fold, lines, select } from "../fields.js";

const ANSWER_LINKS = ["email", "all", "none"];

export function audienceFields({ t }, schedule, { me }) {
  const lacksEmail = me.account.name === schedule.owner && !me.account.email;

  /** One list of the API's is a box for the owner's email, and lines for the rest. */
  function destinations(name) {
    const checked = schedule[name].includes("email");
    const email = h("input", { type: "checkbox", checked, disabled: lacksEmail && !checked });
    const others = lines(name, schedule[name].filter((destination) => destination !== "email"));
    const { read } = others;
    others.read = () => [...read(), ...(email.checked ? ["email"] : [])];
    return { email, others };
  }

  const [results, alerts] = ["deliver_to", "alert_to"].map(destinations);
  const linkChoices = ANSWER_LINKS.map((name) => [name, t(`answerLinks_${name}`)]);
  return [
    checkbox(t("deliverByEmail"), results.email),
    checkbox(t("alertByEmail"), alerts.email),
    lacksEmail && h("small.muted", {}, t("noEmail")),
    fold(t("moreWho"), [
      field(t("deliverTo"), results.others, t("destinationsHint")),
      field(t("alertTo"), alerts.others),
      field(t("answerLinks"), select("answer_links", linkChoices, schedule.answer_links), t("answerLinksHint")),
    ]),
  ];
}
