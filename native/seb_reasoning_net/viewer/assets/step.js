// What one step says. Every field shows: in the heading, as the body, or in the table below it.

import { el, name } from "./dom.js";
import { href } from "./route.js";
import { data, prose } from "./value.js";
import { traceLink } from "./widgets.js";

const FIELDS_SHOWN = 24;
const LINKS_SHOWN = 100;
const SUBJECT_LENGTH = 200;

// For each type: the field that names it, the field that is its body, and how to show that.
const LAYOUTS = new Map([
  ["Retrieve", { subject: "symbol", body: "result", show: data }],
  ["Verify", { subject: "target", verdict: ["valid", "valid", "invalid"] }],
  ["ApplyRule", { subject: "rule_id", body: "conclusion" }],
  ["CheckAuthorization", { subject: "action", body: "reason", verdict: ["allowed", "allowed", "denied"] }],
  ["Challenge", { body: "counter_evidence" }],
  ["Rebuttal", { body: "response" }],
  ["Conclude", { body: "conclusion" }],
  ["Compose", { body: "composition_rule" }],
  ["Thought", { subject: "role", body: "content" }],
  ["Message", { subject: "role", body: "content" }],
  ["ToolCall", { subject: "tool", body: "args", show: data, aside: "call_id" }],
  ["ToolResult", { subject: "tool", body: "result", show: data, aside: "call_id" }],
  ["ReasoningEvent", { subject: "eventType", body: "summary" }],
  ["arcpx.mirror.critique.v1", { title: "Critique", subject: "severity", body: "summary" }],
]);
const SYMBOLS = new Set(["symbol", "target", "rule_id", "action", "tool"]);
const TRACE_FIELDS = new Set(["target_trace_id", "challenge_trace_id", "sub_trace_ids"]);

const isShortText = (value) => typeof value === "string" && value.length <= SUBJECT_LENGTH;

function fieldValue(step, key) {
  const ids = [step[key]].flat();
  if (!TRACE_FIELDS.has(key) || ids.length > LINKS_SHOWN || !ids.every(isShortText)) return data(step[key]);
  const index = key === "target_trace_id" ? step.target_step_index : undefined;
  const links = ids.map((id) => traceLink(id, index));
  return el("span", { class: "row" }, links);
}

function table(step, keys) {
  if (keys.length === 0) return null;
  if (keys.length > FIELDS_SHOWN) return data(Object.fromEntries(keys.map((key) => [key, step[key]])));
  const rows = keys.map((key) => [el("dt", {}, name(key)), el("dd", {}, fieldValue(step, key))]);
  return el("dl", { class: "fields" }, rows);
}

function withheld({ step_type: type, trace_level: level }) {
  return {
    heading: [type && el("strong", {}, name(type)), el("span", { class: "badge" }, "withheld")],
    body: el(
      "p",
      { class: "muted" },
      "The body was erased, or its level",
      level && ` (${level})`,
      " is not shown to this token.",
    ),
  };
}

/** What a step is about, for a line of a list. */
export function stepText(step) {
  const { subject, body, show } = LAYOUTS.get(step.type) ?? {};
  if (body && !show && typeof step[body] === "string") return step[body];
  return subject && isShortText(step[subject]) ? `${step.type} ${step[subject]}` : step.type;
}

// A recorded chat keeps here what the provider's format repeats, which is seldom worth reading.
function extra(value) {
  const panel = el("div", { hidden: true }, data(value));
  const onclick = () => {
    panel.hidden = !panel.hidden;
    button.setAttribute("aria-expanded", !panel.hidden);
  };
  const button = el("button", { type: "button", class: "link", "aria-expanded": "false", onclick }, "extra");
  return { button, panel };
}

export function describeStep(entry) {
  const { step } = entry;
  if (!step) return withheld(entry);
  const layout = LAYOUTS.get(step.type) ?? {};
  const left = new Set(Object.keys(step));
  left.delete("type");
  const take = (key, fits = () => true) => left.has(key) && fits(step[key]) && left.delete(key);

  const subject = (key) =>
    SYMBOLS.has(key)
      ? el("a", { class: "subject", href: href({ type: "symbol", value: step[key] }) }, name(step[key]))
      : el("span", { class: "subject" }, name(step[key]));
  const verdict = ([key, yes, no]) =>
    take(key, (value) => typeof value === "boolean") &&
    el("span", { class: "badge", "data-verdict": String(step[key]) }, step[key] ? `✓ ${yes}` : `✕ ${no}`);

  const hidden = take("extra") ? extra(step.extra) : {};
  const heading = [
    el("strong", {}, name(layout.title ?? step.type)),
    take(layout.subject, isShortText) && subject(layout.subject),
    layout.verdict && verdict(layout.verdict),
    take("traceLevel", isShortText) && el("span", { class: "badge" }, name(step.traceLevel)),
    take(layout.aside, isShortText) && el("span", { class: "muted call-id" }, name(step[layout.aside])),
    hidden.button,
  ];
  const body = take(layout.body) && (layout.show ?? prose)(step[layout.body]);
  return { heading, body: [body, table(step, [...left]), hidden.panel] };
}
