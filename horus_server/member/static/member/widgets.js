// Small parts that several views share.

import { fill, h, redraw } from "./dom.js";
import { fromNow, moment } from "./format.js";

export function heading(title, ...actions) {
  return h("div.heading", {}, h("h1", { tabindex: -1 }, title), h("div.actions", {}, actions));
}

/** `key` lets the button keep the focus when it is drawn again. */
export function button(label, onclick, { look, key, ...attributes } = {}) {
  return h("button", { type: "button", class: look, "data-key": key, onclick, ...attributes }, label);
}

export function empty(title, hint, action) {
  return h("div.card.empty", {}, h("h2", {}, title), h("p.muted", {}, hint), action);
}

export function loading(t) {
  return h("p.muted.loading", {}, t("loading"));
}

export function fact(name, ...value) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, value));
}

export function relativeTime(iso) {
  return h("time", { datetime: iso, title: moment(iso) }, fromNow(iso));
}

/** Relative times go stale, so whatever shows one counts this among its state. */
export const thisMinute = () => Math.floor(Date.now() / 60_000);

/** A place for an error. `report()` clears it, and `attempt(action)` reports what the action throws. */
export function problemNotice(t) {
  const element = h("p.notice.bad", { role: "alert", hidden: true });
  let isAttempting = false;

  function report(error) {
    element.hidden = !error;
    const label = { 0: "unreachable", 401: "signedOut" }[error?.status];
    // A refusal's `message` begins with the API's name for the field.
    const words = label ? t(label) : Object.values(error?.errors ?? {}).flat().join(" ") || error?.message;
    redraw(element, [words], () => words);
  }

  async function attempt(action) {
    // A second click must not create or send a second one.
    if (isAttempting) return;
    isAttempting = true;
    report();
    try {
      await action();
    } catch (error) {
      report(error);
      element.scrollIntoView({ block: "nearest" });
    } finally {
      isAttempting = false;
    }
  }

  return { element, report, attempt };
}

/** Newer and Older. `cursor()` is the page to load, and `show` takes the cursor of the page after it. */
export function pager(t, onTurn) {
  const element = h("div.pager");
  const cursors = [];

  function turn(change) {
    element.inert = true;
    change();
    onTurn();
  }

  function show(next) {
    element.inert = false;
    redraw(element, [cursors, next], () => [
      cursors.length > 0 && button(t("newer"), () => turn(() => cursors.pop()), { key: "newer" }),
      next && button(t("older"), () => turn(() => cursors.push(next)), { key: "older" }),
    ]);
  }

  return { element, show, cursor: () => cursors.at(-1) };
}

/** Resolves to whether the person went ahead. */
export function confirmed(parent, t, { title, hint, verb }) {
  const dialog = h("dialog.card.padded", { "aria-label": title });
  const choices = [h("button", { autofocus: true }, t("cancel")), h("button.danger", { value: "yes" }, verb)];
  const form = h("form.actions", { method: "dialog" }, choices);
  parent.append(fill(dialog, h("div.stack", {}, h("h2", {}, title), h("p.muted", {}, hint), form)));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
