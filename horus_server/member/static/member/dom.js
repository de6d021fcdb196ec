// Builds elements. A string child is always text, never markup.

const isShown = (child) => child != null && child !== false && child !== "";

/** `h("p.muted", {title, onclick}, ...children)`. Empty attributes and children are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const drawn = new WeakMap();

/** Draws only if `state` has changed. Focus and open details carry over by their `data-key`. */
export function redraw(element, state, draw) {
  const signature = JSON.stringify(state);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  const focused = element.querySelector(":focus")?.dataset.key;
  const open = new Set([...element.querySelectorAll("details[open]")].map((details) => details.dataset.key));
  for (const each of fill(element, draw()).querySelectorAll("[data-key]")) {
    if (open.has(each.dataset.key)) each.open = true;
    if (each.dataset.key === focused) each.focus({ preventScroll: true });
  }
}
