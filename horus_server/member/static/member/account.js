// The one thing that members set about themselves: their time zone.

import { fill, h } from "./dom.js";
import { form, showErrors, zoneField } from "./fields.js";
import { browserZone } from "./format.js";
import { loadOnce } from "./polling.js";
import { button, fact, heading, loading, problemNotice } from "./widgets.js";

export function accountView({ client, t, signal }) {
  const problem = problemNotice(t);
  const body = h("div", {}, loading(t));
  const saved = h("span.muted", { role: "status" });

  async function save({ timezone }) {
    fill(saved);
    try {
      await client.updateMe({ timezone: timezone.value });
      showErrors(timezone.form, {});
      fill(saved, t("saved"));
    } catch (error) {
      if (!showErrors(timezone.form, error.errors ?? {})) throw error;
    }
  }

  function show({ account }) {
    const facts = [fact(t("name"), account.name), fact(t("email"), account.email || "–")];
    const zone = zoneField(t, account.timezone, { placeholder: t("serversZone") }, t("accountZoneHint"));
    const actions = h("div.actions", {}, h("button.primary", {}, t("save")), saved);
    fill(body, form("form.card.padded.stack", problem, save, h("dl.facts", {}, facts), zone, actions));
  }

  loadOnce({ signal, problem, load: client.me, show });
  return h("section.stack.narrow", {}, heading(t("account")), problem.element, body);
}

/** Without a zone of their own, someone's "tomorrow at 9" is the server's. */
export function zoneOffer({ client, t }, { timezone }, problem) {
  if (timezone) return null;
  const zone = browserZone();
  const accept = () => problem.attempt(() => client.updateMe({ timezone: zone }).then(() => offer.remove()));
  const offer = h("div.notice.busy.split", {}, h("p", {}, t("zoneOffer")), button(t("useZone", { zone }), accept));
  return offer;
}
