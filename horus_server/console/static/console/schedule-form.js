// Shows only the chosen kind's fields, and the next fires of the timing as it is typed.

const PAUSE_MS = 200;
const TIMING = ["cron", "timezone", "starts_at", "ends_at"];

const preview = document.getElementById("preview");
const { form } = preview;
const fieldsOf = JSON.parse(document.getElementById("fields-of").textContent);
let timer;
let latest = 0;

function showKind() {
  for (const name of Object.values(fieldsOf).flat()) {
    form.querySelector(`[data-field="${name}"]`).hidden = !fieldsOf[form.elements.kind.value].includes(name);
  }
}

async function showPreview() {
  const turn = ++latest;
  const url = new URL(preview.dataset.url, location);
  for (const name of TIMING) url.searchParams.set(name, form.elements[name].value);
  const response = await fetch(url, { redirect: "error" }).catch(() => null);
  const markup = response?.ok ? await response.text() : "The preview could not be loaded.";
  if (turn === latest) preview.innerHTML = markup;
}

form.elements.kind.addEventListener("change", showKind);
form.addEventListener("input", (event) => {
  if (!TIMING.includes(event.target.name)) return;
  clearTimeout(timer);
  timer = setTimeout(showPreview, PAUSE_MS);
});
showKind();
showPreview();
