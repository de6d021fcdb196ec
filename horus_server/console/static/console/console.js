// Keeps #live up to date, and lets a keyboard reach the controls that unfold draws as plain elements.

// The server shows times in this zone. The sign-in page has set it before any time is shown.
document.cookie = `horus_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/admin; max-age=31536000; samesite=lax`;

document.addEventListener("DOMContentLoaded", () => {
  for (const control of document.querySelectorAll(":is(div, span, a:not([href]))[x-on\\:click]")) {
    control.tabIndex = 0;
    control.setAttribute("role", "button");
    control.addEventListener("keydown", (event) => {
      if (event.target === control && ["Enter", " "].includes(event.key)) {
        event.preventDefault();
        control.click();
      }
    });
  }

  // A half-typed date or number is sent as empty, which would mean no end or no limit.
  document.querySelector("form.h-form")?.addEventListener("submit", (event) => {
    const unreadable = [...event.target.elements].find((field) => field.validity.badInput && !field.closest("[hidden]"));
    if (!unreadable) return;
    event.preventDefault();
    unreadable.closest("details")?.setAttribute("open", "");
    unreadable.reportValidity();
  });

  // Reloading the answer to a form would send the form again.
  const answer = document.querySelector("[data-reloads-as]");
  if (answer) history.replaceState(null, "", answer.dataset.reloadsAs);

  const live = document.getElementById("live");
  if (live) refreshLater();

  function refreshLater() {
    if (live.dataset.refresh) setTimeout(() => refresh().finally(refreshLater), live.dataset.refresh * 1000);
  }

  // Replacing the content would lose what someone is typing, copying or about to press.
  function isInUse() {
    const typed = [...live.querySelectorAll("textarea")].some((field) => field.value);
    return typed || live.querySelector(":focus-visible, :active") || !getSelection().isCollapsed;
  }

  async function refresh() {
    if (document.hidden || isInUse()) return;
    const text = await fetch(location.href).then((response) => response.text()).catch(() => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("live");
    live.classList.toggle("h-stale", !fresh);
    if (!fresh || isInUse()) return;
    for (const open of live.querySelectorAll("details[open]")) {
      fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
    }
    live.dataset.refresh = fresh.dataset.refresh ?? "";
    live.replaceChildren(...fresh.childNodes);
  }
});
