// Shows only the fields of the chosen triggers and kind, and follows what is typed with slots and names.

const PAUSE_MS = 200;
const TIMING = ["cron", "timezone", "starts_at", "ends_at", "skip_dates", "holidays", "paused_until", "jitter_secs"];

const preview = document.getElementById("preview");
const leaders = document.getElementById("leaders");
const { form } = preview;
const boxes = [...form.querySelectorAll("[data-trigger]")];
const { fieldsOf, limitsOf } = JSON.parse(document.getElementById("rules").textContent);

function showWhatApplies(event) {
  for (const box of boxes) form.elements[box.dataset.trigger].disabled = !box.checked;
  const kind = form.elements.kind.value;
  const chosen = [kind, ...boxes.filter((box) => box.checked).map((box) => box.dataset.trigger)];
  const applying = chosen.flatMap((choice) => fieldsOf[choice]);
  for (const name of Object.values(fieldsOf).flat()) {
    for (const part of form.querySelectorAll(`[data-field="${name}"]`)) {
      // A field that was just refused must be in sight, or the form could never be saved.
      const isRefused = event?.type !== "change" && part.querySelector(".errors :enabled");
      part.hidden = !applying.includes(name) && !isRefused;
    }
  }
  for (const section of form.querySelectorAll("details:not(:has([data-trigger]))")) {
    section.hidden = !section.querySelector("[data-field]:not([hidden])");
  }
  for (const [name, limit] of Object.entries(limitsOf[kind])) form.elements[name].placeholder = limit;
}

// Asks the element's URL about these fields once typing pauses. `show` gets the latest answer, or null.
function follow(names, element, show) {
  let timer;
  let latest = 0;
  async function ask() {
    const turn = ++latest;
    const body = new URLSearchParams(["csrfmiddlewaretoken", ...names].map((name) => [name, form.elements[name].value]));
    const response = await fetch(element.dataset.url, { method: "POST", body, redirect: "error" }).catch(() => null);
    const text = response?.ok ? await response.text() : null;
    if (turn === latest) show(text);
  }
  form.addEventListener("input", (event) => {
    if (!names.includes(event.target.name)) return;
    clearTimeout(timer);
    timer = setTimeout(ask, PAUSE_MS);
  });
  return ask;
}

const showPreview = follow(TIMING, preview, (markup) => (preview.innerHTML = markup ?? "The preview could not be loaded."));
const offerLeaders = follow(["after"], leaders, (names) => leaders.replaceChildren(...JSON.parse(names ?? "[]").map((name) => new Option(name, name))));

for (const control of [form.elements.kind, ...boxes]) control.addEventListener("change", showWhatApplies);
form.elements.after.addEventListener("focus", offerLeaders);
// Going back, a browser restores the choices after this script has run.
addEventListener("pageshow", showWhatApplies);
showWhatApplies();
showPreview();
