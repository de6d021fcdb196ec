// Keeps a view current for as long as it is shown.

const BUSY_MS = 1000;
const IDLE_MS = 10_000;
const isFinal = (error) => [400, 401, 403, 404].includes(error.status);

/**
 * Calls `load`, hands its answer to `show`, and repeats until `signal` aborts: soon if `show` returns true.
 * Returns a function that does so at once. An answer that a later one has overtaken is dropped.
 */
export function poll({ signal, load, show, problem }) {
  let timer;
  let latest = 0;

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const turn = ++latest;
    const [answer] = await Promise.allSettled([load()]);
    if (turn !== latest || signal.aborted) return;
    problem.report(answer.reason);
    if (answer.reason && isFinal(answer.reason)) return;
    const isBusy = !answer.reason && show(answer.value);
    timer = setTimeout(refreshIfSeen, isBusy ? BUSY_MS : IDLE_MS);
  }

  function refreshIfSeen() {
    if (!document.hidden) refresh();
  }

  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  refresh();
  return refresh;
}
