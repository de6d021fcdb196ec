// A client for the routes of the Horus API that a member needs. It imports nothing.

/** `status` is 0 when no answer came. `errors` holds a 400's messages by field. */
export class HorusError extends Error {
  constructor(status, detail, errors = {}) {
    super(detail);
    this.name = "HorusError";
    this.status = status;
    this.errors = errors;
  }
}

const TIMEOUT_MS = 30_000;

export class HorusClient {
  #api;
  #credentials;

  /**
   * @param api The API's address, such as https://horus.example/api.
   * @param credentials Called before each request. Returns, or promises, a bearer token or headers.
   *   After a 401 it is called once more, with `{refused: true}`, and the request is repeated.
   */
  constructor({ api = "/api", credentials = () => ({}) } = {}) {
    this.#api = api.replace(/\/$/, "");
    this.#credentials = credentials;
  }

  me = () => this.request("GET", "/me");
  updateMe = (fields) => this.request("PATCH", "/me", fields);
  schedules = (query) => this.#page("/schedules", query);
  schedule = (id) => this.request("GET", path`/schedules/${id}`);
  createSchedule = (fields) => this.request("POST", "/schedules", fields);
  updateSchedule = (id, fields, options) => this.request("PATCH", path`/schedules/${id}`, fields, options);
  deleteSchedule = (id, options) => this.request("DELETE", path`/schedules/${id}`, undefined, options);
  preview = (fields) => this.request("POST", "/schedules/preview", fields);
  runNow = (id) => this.request("POST", path`/schedules/${id}/runs`);
  runs = (id, query) => this.#page(path`/schedules/${id}/runs`, query);
  discardInputs = (id) => this.request("DELETE", path`/schedules/${id}/inputs`);
  pausedRuns = (query) => this.#page("/runs", { ...query, status: "paused" });
  waitingOneOffs = (query) => this.#page("/runs", { ...query, status: "queued", trigger: "api" });
  run = (id) => this.request("GET", path`/runs/${id}`);
  answer = (id, reply) => this.request("POST", path`/runs/${id}/answer`, reply);
  tasks = (query) => this.#page("/tasks", query);
  task = (id) => this.request("GET", path`/tasks/${id}`);
  cancelTask = (id) => this.request("POST", path`/tasks/${id}/cancel`);
  agents = (query) => this.#page("/agents", query);
  chats = (query) => this.#page("/conversations", query);
  conversation = (id) => this.request("GET", path`/conversations/${id}?html=true`);
  beginChat = (agent, message) => this.request("POST", "/conversations", { agent, message });
  deleteChat = (id) => this.request("DELETE", path`/conversations/${id}`);
  sendMessage = (id, message, question_id) =>
    this.request("POST", path`/conversations/${id}/messages`, { message, question_id });
  usage = (query) => this.request("GET", `/usage${search(query)}`);
  usageCsv = async (query) => (await this.#send("GET", `/usage${search({ ...query, format: "csv" })}`)).blob();

  /** `ifMatch` is the `etag` that a schedule must still have. */
  async request(method, route, body, { ifMatch } = {}) {
    const response = await this.#send(method, route, body, ifMatch);
    if (response.status === 204) return null;
    const answer = await jsonOf(response);
    const etag = response.headers.get("ETag");
    return etag ? { ...answer, etag } : answer;
  }

  async #send(method, route, body, ifMatch) {
    const attempt = (given) => {
      const headers = new Headers(typeof given === "string" ? { Authorization: `Bearer ${given}` } : given);
      if (body !== undefined) headers.set("Content-Type", "application/json");
      if (ifMatch !== undefined) headers.set("If-Match", ifMatch);
      const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
      return fetch(this.#api + route, options).catch(() => {
        throw new HorusError(0, "Horus cannot be reached.");
      });
    };
    let response = await attempt(await this.#credentials());
    if (response.status === 401) response = await attempt(await this.#credentials({ refused: true }));
    if (response.ok) return response;
    const { detail, errors } = await jsonOf(response);
    throw new HorusError(response.status, detail ?? `Horus answered ${response.status}.`, errors);
  }

  /** Adds `cursor`, which asks for the next page. Credentials thus go to no address but the API's. */
  async #page(route, query) {
    const page = await this.request("GET", route + search(query));
    return { ...page, cursor: page.next && new URL(page.next).searchParams.get("cursor") };
  }
}

/** A proxy's error page is not JSON. */
async function jsonOf(response) {
  const answer = await response.json().catch(() => null);
  if (!answer) throw new HorusError(response.status, `Horus answered ${response.status}, and not in JSON.`);
  return answer;
}

function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

function search(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
