// The search form above the list.

import { el, fill } from "./dom.js";
import { href, traceHref } from "./route.js";
import { STANDINGS } from "./widgets.js";

const AN_ID = "a trace id or a run id, in full";
const TYPES = new Map([
  ["symbol", { title: "Symbol", hint: "a tool, rule, resource or other symbol, in full" }],
  ["agent", { title: "Agent", hint: "an agent's id, in full" }],
  ["id", { title: "Id", hint: AN_ID }],
  ["standing", { title: "Standing", choices: [...STANDINGS.keys()] }],
  ["competency", { title: "Competency", hint: "such as chat" }],
  ["step_type", { title: "Step type", hint: "such as ToolCall" }],
  ["time_range", { title: "Time range", hint: "2026-01-01T00:00:00Z..2026-02-01T00:00:00Z" }],
  ["challenges", { title: "Challenges of", hint: AN_ID }],
  ["ancestors", { title: "Ancestors of", hint: AN_ID }],
  ["descendants", { title: "Descendants of", hint: AN_ID }],
  ["open", { title: "Still open" }],
]);

const option = (value, text, chosen) => el("option", { value, selected: value === chosen }, text);

function valueField(type, value) {
  const { hint, choices } = TYPES.get(type);
  const shared = { name: "value", "aria-label": "Value", "data-shortcut": "/" };
  if (hint) return el("input", { ...shared, type: "search", placeholder: hint, value, spellcheck: "false" });
  const options = choices?.map((choice) => option(choice, choice, value));
  return options && el("select", shared, options);
}

export function searchForm(route) {
  const options = [...TYPES].map(([key, { title }]) => option(key, title, route.type));
  const type = el("select", { "aria-label": "Search by" }, options);
  const slot = el("span", { class: "grow row" }, valueField(type.value, route.value));
  const value = () => slot.firstChild?.value;
  type.addEventListener("change", () =>
    fill(slot, valueField(type.value, slot.querySelector("input")?.value)),
  );

  const onsubmit = (event) => {
    event.preventDefault();
    if (value() === "") location.hash = href({});
    else if (type.value === "id") location.hash = traceHref(value().trim());
    else location.hash = href({ type: type.value, value: value() });
  };
  return el(
    "form",
    { class: "row search", role: "search", onsubmit },
    type,
    slot,
    el("button", { class: "primary" }, "Search"),
    route.type && el("a", { class: "button", href: href({}) }, "Clear"),
  );
}
