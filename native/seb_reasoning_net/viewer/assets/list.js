// The list of traces, newest first, with the open ones on top.

import { api } from "./api.js";
import { el, fill, name, redraw } from "./dom.js";
import { duration, label, number, time } from "./format.js";
import { Gists } from "./gist.js";
import { coalesced } from "./refresh.js";
import { href, traceHref } from "./route.js";
import { searchForm } from "./search.js";
import { notice, pageLink, problem, standingBadge, statusBadge, traceLink } from "./widgets.js";

const PAGE = 50;
const OPEN_SHOWN = 10;
const OPEN_SEARCHED = 1000;
const COUNT_STEPS_MS = 2000;
const COLUMNS = [
  "Trace",
  "About",
  "Agent",
  "Competency",
  "Standing",
  "Status",
  "Steps",
  "Duration",
  "Started",
];

// The server searches sealed traces only. These searches can be answered for open ones here.
const OPEN_FIELDS = new Map([
  ["agent", "agent_id"],
  ["competency", "competency"],
  ["standing", "standing"],
]);

async function openTraces({ type, value }) {
  const field = OPEN_FIELDS.get(type);
  if (type && !field) return [];
  const { traces } = await api.traces({ type: "open", order: "newest", limit: field ? OPEN_SEARCHED : PAGE });
  return field ? traces.filter((trace) => trace[field] === value) : traces;
}

async function load(route) {
  const { type, value, after, before } = route;
  const order = before ? "oldest" : "newest";
  const { traces, next } = await api.traces({ type, value, order, after: before ?? after, limit: PAGE });
  if (before && !next) return load({ type, value });
  if (before) traces.reverse();
  const first = !after && !before;
  const open = first ? await openTraces(route) : [];
  return {
    traces: [...open.slice(0, OPEN_SHOWN), ...traces],
    moreOpen: open.length > OPEN_SHOWN,
    newest: !first && href({ type, value }),
    newer: !first && traces.length > 0 && href({ type, value, before: traces[0].trace_id }),
    older: next && href({ type, value, after: traces.at(-1).trace_id }),
  };
}

function relation({ parents }) {
  const [first] = parents;
  if (!first) return null;
  const more = parents.length > 1 && ` +${parents.length - 1}`;
  return el("span", { class: "muted" }, first.kind, " ", traceLink(first.trace_id ?? first.run_id), more);
}

function row(trace, gists) {
  const id = trace.trace_id;
  const search = (type, value) =>
    el("a", { class: "quiet", href: href({ type, value }), "data-key": `${type} ${id}` }, name(value));
  const cells = [
    el("a", { class: "id", href: traceHref(id), "data-stop": true, "data-key": id }, name(label(trace))),
    el("div", { class: "about" }, relation(trace), gists.element(trace)),
    search("agent", trace.agent_id),
    search("competency", trace.competency),
    standingBadge(trace.standing),
    statusBadge(trace.status),
    number(trace.step_count),
    trace.duration_ms > 0 && duration(trace.duration_ms),
    el("time", { datetime: trace.created_at, title: trace.created_at }, time(trace.created_at)),
  ].map((cell) => el("td", {}, cell));
  return el("tr", {}, cells);
}

function empty({ type, after }) {
  if (after) return notice("No older traces", "This is the end of the list.");
  if (type) return notice("No trace matches", "A search matches a whole value, with its case.");
  return notice(
    "No traces yet",
    "They appear here as soon as an agent emits a step. To record a chat, run ",
    el("code", {}, "seb-reasoning record chat.json"),
    ".",
  );
}

function results(page, route, gists) {
  gists.release();
  const headings = COLUMNS.map((column) => el("th", { scope: "col" }, column));
  const rows = page.traces.map((trace) => row(trace, gists));
  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, rows));
  return [
    page.moreOpen && el("p", {}, el("a", { href: href({ type: "open" }) }, "More traces are open")),
    page.traces.length > 0 ? el("div", { class: "card traces" }, table) : empty(route),
    Boolean(page.newest || page.older) &&
      el(
        "nav",
        { class: "row centred", "aria-label": "Pages" },
        pageLink("Newest", page.newest),
        pageLink("Newer", page.newer, "["),
        pageLink("Older", page.older, "]"),
      ),
  ];
}

export function listView(route, _session, signal) {
  document.title = "Traces · seb_reasoning";
  const trouble = el("div");
  const body = el("div", { class: "stack" }, el("p", { class: "muted" }, "Loading…"));
  const gists = new Gists();
  let erasures = 0;
  let loaded = false;
  let anyOpen = false;

  const refresh = coalesced(async () => {
    try {
      const page = await load(route);
      loaded = true;
      anyOpen = page.traces.some((trace) => trace.status === "open");
      fill(trouble);
      redraw(body, [page, erasures], () => results(page, route, gists));
    } catch (error) {
      if (!loaded) fill(body);
      fill(trouble, problem(error, refresh));
    }
  }, signal);

  // Asking for step counts is far cheaper than being sent every step of every agent.
  const timer = setInterval(() => anyOpen && !document.hidden && refresh(), COUNT_STEPS_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  refresh();
  return {
    element: el("div", { class: "stack" }, el("h1", {}, "Traces"), searchForm(route), trouble, body),
    refresh(event) {
      if (event?.type === "erasure") {
        erasures += 1;
        gists.forget();
      }
      refresh();
    },
  };
}
