// The one place where a string becomes elements.

import { h } from "../dom.js";

const rules = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("horus-markdown", rules) ?? rules;

/** Takes only a conversation's HTML, which the server made with raw HTML, images and script links off. */
export function renderedMarkdown(html) {
  const element = h("div.markdown");
  element.innerHTML = policy.createHTML(html);
  return element;
}
