// The only place that makes elements. Strings become text nodes, so nothing is ever parsed as markup.

// Control characters, and those that reorder the text around them.
const DECEPTIVE = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

export const spelledOut = (text) =>
  text.replace(DECEPTIVE, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

const absent = (value) => value === null || value === undefined || value === false;

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => !absent(child))
    .map((child) => (child instanceof Node ? child : spelledOut(String(child))));

function build(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (!absent(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

export const el = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A user's short text among ours: on one line, and with a direction of its own. */
export const name = (text) => el("bdi", { class: "name", title: spelledOut(text) }, text);

/** Replaces the children. Focus moves to the new element with the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...nodes(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const shown = new WeakMap();

/** Redraws only if the data changed, so that live updates leave selections and open folds alone. */
export function redraw(parent, data, draw) {
  const state = JSON.stringify(data);
  if (shown.get(parent) === state) return;
  shown.set(parent, state);
  fill(parent, draw(data));
}
