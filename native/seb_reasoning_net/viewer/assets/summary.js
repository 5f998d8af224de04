// The heading of a trace: whose it is, how it stands, and what it was asked.

import { el, name } from "./dom.js";
import { duration, label, time } from "./format.js";
import { href } from "./route.js";
import { STANDINGS, standingBadge, statusBadge } from "./widgets.js";

const fact = (term, ...value) => el("div", {}, el("dt", {}, term), el("dd", {}, value));

const search = (type, value) => el("a", { href: href({ type, value }), "data-key": type }, name(value));

export function summary(trace, session) {
  return [
    el(
      "div",
      { class: "row" },
      el("h1", {}, name(label(trace))),
      standingBadge(trace.standing),
      el("span", { class: "muted" }, STANDINGS.get(trace.standing)?.meaning),
    ),
    el(
      "dl",
      { class: "facts" },
      fact("Agent", search("agent", trace.agent_id)),
      fact("Competency", search("competency", trace.competency)),
      fact("Status", statusBadge(trace.status)),
      fact("Started", el("time", { title: trace.created_at }, time(trace.created_at))),
      trace.duration_ms > 0 && fact("Duration", duration(trace.duration_ms)),
      trace.origin !== session.origin && fact("Imported from", name(trace.origin)),
      label(trace) !== trace.run_id && fact("Run id", el("span", { class: "id whole" }, name(trace.run_id))),
      trace.status !== "open" && fact("Trace id", el("span", { class: "id whole" }, name(trace.trace_id))),
    ),
  ];
}
