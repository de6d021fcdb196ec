// The <horus-schedules> element. docs/members.md describes its attributes, properties and events.

import { HorusClient } from "./client.js";
import { conversationView } from "./conversations/view.js";
import { fill, h } from "./dom.js";
import { translator } from "./labels.js";
import { runView } from "./run.js";
import { detailView } from "./schedules/detail.js";
import { formView } from "./schedules/form.js";
import { listView } from "./schedules/list.js";
import { usageView } from "./usage.js";

class HorusSchedules extends HTMLElement {
  static observedAttributes = ["api", "account", "route"];

  #body = h("div", { hidden: true });
  #leaving = new AbortController();
  #isStale = false;
  #wantsFocus = false;
  #listRoute = "";
  #credentials;
  #labels;

  constructor() {
    super();
    const reveal = () => (this.#body.hidden = false);
    const href = new URL("css/element.css", import.meta.url);
    const styles = h("link", { rel: "stylesheet", href, onload: reveal, onerror: reveal });
    this.attachShadow({ mode: "open" }).append(styles, this.#body);
    // A property that was set before this module loaded would hide its setter.
    for (const name of ["credentials", "labels"].filter((each) => Object.hasOwn(this, each))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  get credentials() {
    return this.#credentials;
  }

  set credentials(credentials) {
    this.#credentials = credentials;
    this.#showSoon();
  }

  get labels() {
    return this.#labels;
  }

  set labels(labels) {
    this.#labels = labels;
    this.#showSoon();
  }

  connectedCallback() {
    this.#showSoon();
  }

  attributeChangedCallback() {
    this.#showSoon();
  }

  disconnectedCallback() {
    this.#leaving.abort();
  }

  /** Waits a turn, so that a host can set several properties before the first request. */
  #showSoon() {
    if (this.#isStale) return;
    this.#isStale = true;
    setTimeout(() => {
      this.#isStale = false;
      if (this.isConnected) this.#show();
    });
  }

  #show() {
    this.#leaving.abort();
    const { signal } = (this.#leaving = new AbortController());
    const app = {
      client: new HorusClient({ api: this.getAttribute("api") ?? "/api", credentials: this.#credentials }),
      t: translator(this.#labels),
      account: this.getAttribute("account"),
      signal,
      go: (route) => signal.aborted || this.#go(route),
      goToList: () => app.go(this.#listRoute),
      openSchedule: (id) => app.go(id),
      openRun: (id) => app.go(`runs/${id}`),
      openConversation: (run) => this.#openConversation(run),
    };
    fill(this.#body, this.#view(app, this.getAttribute("route") ?? ""));
    if (this.#wantsFocus) this.#body.querySelector("h1").focus();
    this.#wantsFocus = false;
  }

  #view(app, route) {
    const [first, second] = route.split("/");
    if (first === "" || first === "tenant") {
      this.#listRoute = first;
      return listView(app, first || "own");
    }
    if (first === "new") return formView(app);
    if (first === "usage") return usageView(app);
    if (first === "conversations") return conversationView(app, second);
    if (first === "runs") return runView(app, second);
    return second === "edit" ? formView(app, first) : detailView(app, first);
  }

  #go(route) {
    this.#wantsFocus = true;
    this.setAttribute("route", route);
    this.#announce("horus-navigate", { route });
  }

  #openConversation(run) {
    const detail = { conversationId: run.thread_id, runId: run.id, scheduleId: run.schedule_id };
    if (this.#announce("horus-open-conversation", detail, true)) this.#go(`conversations/${run.thread_id}`);
  }

  #announce(type, detail, cancelable = false) {
    return this.dispatchEvent(new CustomEvent(type, { detail, cancelable, bubbles: true, composed: true }));
  }
}

customElements.define("horus-schedules", HorusSchedules);
