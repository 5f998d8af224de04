// One page of a trace's steps. Steps are only ever appended, so what the reader unfolded stays so.

import { el, fill, redraw } from "./dom.js";
import { duration, elapsed } from "./format.js";
import { Pairing } from "./pairing.js";
import { remarkCard } from "./remarks.js";
import { traceHref } from "./route.js";
import { describeStep } from "./step.js";

export class Timeline {
  element = el("ol", { class: "timeline" });
  #rows = new Map();
  #pairing = new Pairing();
  #id;
  #onChallenge;
  #previous;

  /** Steps before `first` are not shown; they give the first ones their calls and their times. */
  constructor({ id, first, lead, onChallenge }) {
    this.first = first;
    this.next = Math.max(0, first - lead);
    this.#id = id;
    this.#onChallenge = onChallenge;
  }

  append(entries) {
    for (const entry of entries) {
      const call = this.#pairing.add(entry);
      if (entry.index >= this.first) this.#addRow(entry, call);
      this.#previous = entry;
      this.next = entry.index + 1;
    }
  }

  showRemarks(remarks) {
    for (const [index, row] of this.#rows) {
      const own = remarks.filter((remark) => remark.step_index === index);
      redraw(row.remarks, own, () => own.map(remarkCard));
    }
  }

  select(index) {
    this.element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const row = this.#rows.get(index)?.element;
    row?.setAttribute("aria-current", "step");
    row?.focus({ preventScroll: true });
    row?.scrollIntoView({ block: "center" });
  }

  #link(index, text, attributes = {}) {
    return el("a", { ...attributes, href: traceHref(this.#id, index) }, text);
  }

  #addRow(entry, call) {
    const { index, timestamp, step } = entry;
    const { heading, body } = describeStep(entry);
    const pair = el("span", { class: "pair" });
    const remarks = el("div", { class: "remarks" });
    const gap = this.#previous ? elapsed(this.#previous.timestamp, timestamp) : 0;
    const onclick = () => this.#onChallenge(index);
    const challenge = { type: "button", class: "link challenge", "data-shortcut": "c", onclick };

    const element = el(
      "li",
      {
        class: "step",
        tabindex: -1,
        "data-stop": true,
        "data-index": index,
        "data-type": step ? step.type : "withheld",
        "data-role": step?.role === "user" && "user",
        "data-joined": call?.index === index - 1 && index > this.first,
      },
      this.#link(index, index, { class: "number", "aria-label": `Step ${index}` }),
      el(
        "div",
        { class: "content" },
        el(
          "div",
          { class: "row heading" },
          heading,
          el("span", { class: "grow" }),
          this.#onChallenge &&
            el("button", { ...challenge, "aria-label": `Challenge step ${index}` }, "Challenge"),
          pair,
          !call &&
            gap > 0 &&
            el("time", { class: "muted", datetime: timestamp, title: timestamp }, `+${duration(gap)}`),
        ),
        body,
        remarks,
      ),
    );

    if (call) {
      // Steps that were recorded in one call share a time, which says nothing of how long the tool took.
      const took = call.timestamp !== timestamp && ` took ${duration(elapsed(call.timestamp, timestamp))}`;
      fill(pair, this.#link(call.index, `call ${call.index}`), took);
      const callRow = this.#rows.get(call.index);
      if (callRow) fill(callRow.pair, this.#link(index, `result ${index}`));
    } else if (step?.type === "ToolCall") fill(pair, "no result on this page");

    this.#rows.set(index, { element, pair, remarks });
    this.element.append(element);
  }
}
