// The view of one trace. Events only say that something changed; what is shown always comes from a request.

import { api } from "./api.js";
import { argumentPicture, centreOnCurrent } from "./argument.js";
import { challengeForm } from "./challenge.js";
import { el, fill, name, redraw, spelledOut } from "./dom.js";
import { evidencePanel } from "./evidence.js";
import { follow } from "./feed.js";
import { label } from "./format.js";
import { PAGE, pager, pageStart } from "./pager.js";
import { coalesced } from "./refresh.js";
import { remarkCard, remarkIndex } from "./remarks.js";
import { href, traceHref } from "./route.js";
import { summary } from "./summary.js";
import { Timeline } from "./timeline.js";
import { prose } from "./value.js";
import { notice, problem } from "./widgets.js";

// How far before a page to look for the calls that its first results answer.
const LEAD = 50;
const NEAR_END_PX = 120;

class TraceView {
  #trace;
  #timeline;
  #remarks = [];
  #watching;
  #cutShort = false;
  // What the next update has to do, besides fetching new steps.
  #due = { surroundings: true, evidence: true, position: true };
  #parts = {
    trouble: el("div", {}, el("p", { class: "muted" }, "Loading…")),
    summary: el("header", { class: "stack tight summary" }),
    query: el("section", { class: "card" }),
    argument: el("section", { class: "card argument" }),
    remarks: el("div", { class: "remarks" }),
    steps: el("div"),
    end: el("div", { class: "end muted" }),
    index: el("section", { class: "card" }),
  };
  #evidence = evidencePanel();

  constructor(route, session, signal) {
    this.route = route;
    this.session = session;
    this.signal = signal;
    this.pager = pager(route.trace);
    this.form = session.access === "write" && !session.read_only && challengeForm(() => this.#id);
    this.update = coalesced(() => this.#update().catch((error) => this.#fail(error)), signal);

    const { trouble, summary, query, argument, remarks, steps, end, index } = this.#parts;
    const columns = el(
      "div",
      { class: "columns" },
      el("section", {}, this.pager.element, remarks, steps, end),
      el("aside", { class: "stack" }, index, this.#evidence.element, this.form?.element),
    );
    this.body = el("article", { class: "stack", hidden: true }, summary, query, argument, columns);
    this.element = el("div", { class: "stack" }, trouble, this.body);
    signal.addEventListener("abort", () => this.#watching?.abort());
    this.update();
  }

  get #id() {
    return this.#trace?.trace_id ?? this.route.trace;
  }

  refresh(event) {
    if (event?.type === "trace_start" && this.#trace) return;
    const erased = event?.type === "erasure" && event.payload.trace_id === this.#id;
    this.#due.surroundings = true;
    this.#due.steps ||= erased;
    this.#due.evidence ||= erased || event?.type === "key";
    this.update();
  }

  /** Takes over a change of address that stays within this trace. */
  moveTo(route) {
    if (route.trace !== this.route.trace) return false;
    this.route = route;
    this.#due.position = true;
    this.update();
    return true;
  }

  async #update() {
    const due = this.#due;
    this.#due = {};
    try {
      await this.#load(due);
    } catch (error) {
      for (const key of Object.keys(due)) this.#due[key] ||= due[key];
      throw error;
    }
  }

  async #load(due) {
    const before = this.#trace;
    const { trace } = await api.steps(this.#id, 0xffff_ffff, 1);
    if (this.signal.aborted) return;
    this.#trace = trace;
    const sealed = before?.status === "open" && trace.status !== "open";
    due.evidence ||= sealed;
    if (due.surroundings || sealed) await this.#loadSurroundings();
    await this.#loadSteps(due, before);
    if (due.evidence) this.#evidence.check(trace);
    await this.#watchSteps();
  }

  async #loadSurroundings() {
    [this.#remarks, this.argument] = await Promise.all([api.remarks(this.#id), api.argument(this.#id)]);
  }

  async #loadSteps(due, before) {
    const { status, step_count: total } = this.#trace;
    const last = Math.max(0, total - 1);
    const following = !due.position && total > before.step_count && this.#isAtEnd(before.step_count);
    let goal;
    if (due.position) goal = Math.min(this.route.step ?? (status === "open" ? last : 0), last);
    else if (following) goal = last;

    const first = goal === undefined ? this.#timeline.first : pageStart(goal);
    const turned = first !== this.#timeline?.first;
    const onChallenge = this.form?.aimAt;
    const timeline =
      turned || due.steps
        ? new Timeline({ id: this.route.trace, first, lead: LEAD, onChallenge })
        : this.#timeline;

    // The server sends fewer steps when they are large. Past the goal, the reader asks for the rest.
    const end = Math.min(first + PAGE, total);
    const wanted = due.more || !this.#cutShort || timeline !== this.#timeline || goal >= timeline.next;
    while (wanted && timeline.next < end && !this.signal.aborted) {
      const { steps } = await api.steps(this.#id, timeline.next, end - timeline.next);
      timeline.append(steps);
      if (steps.length === 0 || timeline.next > (goal ?? first)) break;
    }
    if (this.signal.aborted) return;
    if (timeline !== this.#timeline) fill(this.#parts.steps, timeline.element);
    this.#timeline = timeline;
    this.#cutShort = timeline.next < end;
    this.#draw(end);

    if (due.position && this.route.step !== undefined) timeline.select(goal);
    else if (following) this.#parts.end.scrollIntoView({ block: "nearest" });
    if (following && turned) history.replaceState(null, "", traceHref(this.route.trace));
  }

  #isAtEnd(total) {
    const { top } = this.#parts.end.getBoundingClientRect();
    const typing = document.activeElement.matches("input, textarea");
    return this.#timeline.next >= total && top < innerHeight + NEAR_END_PX && !typing;
  }

  #draw(end) {
    const parts = this.#parts;
    const { query, step_count: total, ...trace } = this.#trace;
    document.title = `${spelledOut(label(trace))} · seb_reasoning`;
    this.body.hidden = false;
    fill(parts.trouble);
    redraw(parts.summary, trace, () => summary(trace, this.session));
    redraw(parts.query, query ?? null, () => (query ? [el("h2", {}, "Query"), prose(query)] : null));

    const picture = parts.argument.querySelector(".picture");
    const scrolled = picture && [picture.scrollLeft, picture.scrollTop];
    redraw(parts.argument, this.argument, (argument) => argumentPicture(argument, trace.trace_id));
    if (scrolled) parts.argument.querySelector(".picture")?.scrollTo(...scrolled);
    else centreOnCurrent(parts.argument);

    const general = this.#remarks.filter((remark) => remark.step_index === null);
    redraw(parts.remarks, general, () => general.map(remarkCard));
    redraw(parts.index, this.#remarks, (remarks) => remarkIndex(this.route.trace, remarks));
    this.#timeline.showRemarks(this.#remarks);
    this.pager.show(this.#timeline.first, total);
    redraw(parts.end, [this.#timeline.next, total, trace.status], () => this.#ending(end));
  }

  #ending(end) {
    const { status, step_count: total } = this.#trace;
    const onclick = () => {
      this.#due.more = true;
      this.update();
    };
    const more = { type: "button", "data-key": "more", onclick };
    if (this.#timeline.next < end) return el("button", more, "These steps are large. Show more");
    if (end < total)
      return el("a", { class: "button", href: traceHref(this.route.trace, end) }, "Later steps");
    if (status === "open")
      return el("span", { class: "status", "data-status": "open" }, "Waiting for the next step");
    return status === "abandoned"
      ? "The agent never finished. The trace was sealed as abandoned."
      : "Sealed.";
  }

  async #watchSteps() {
    if (this.#trace.status !== "open") return this.#watching?.abort();
    if (this.#watching) return;
    const session = await api.session();
    if (this.signal.aborted) return;
    this.#watching = new AbortController();
    follow({
      session,
      signal: this.#watching.signal,
      filter: { types: "step", run_id: this.#trace.run_id },
      onEvent: this.update,
      onState: (state) => state === "live" && this.update(),
    });
  }

  #fail(error) {
    const all = el("a", { href: href({}) }, "See all traces");
    fill(
      this.#parts.trouble,
      error.kind === "not_found" && !this.#trace
        ? notice("No such trace", "Nothing has the id ", name(this.#id), " yet. ", all)
        : problem(error, () => this.refresh()),
    );
  }
}

export const traceView = (route, session, signal) => new TraceView(route, session, signal);
