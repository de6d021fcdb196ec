// Keeps a view current for as long as it is shown.

const BUSY_MS = 1000;
const IDLE_MS = 10_000;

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
    problem.element.classList.toggle("gone", answer.reason?.status === 404);
    // Anything else may pass: the next token may be good, or a right be given back.
    if (answer.reason?.status === 404) return;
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

/** For a form, which must not be drawn again: `load` is repeated only until it succeeds. */
export function loadOnce({ signal, show, ...rest }) {
  const loaded = new AbortController();
  function showAndStop(answer) {
    loaded.abort();
    show(answer);
  }
  poll({ signal: AbortSignal.any([signal, loaded.signal]), show: showAndStop, ...rest });
}
