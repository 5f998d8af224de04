// A line on what each listed trace is about, fetched when its row comes into view.

import { api } from "./api.js";
import { el, fill } from "./dom.js";
import { clip } from "./format.js";
import { stepText } from "./step.js";

const STEPS_READ = 3;
const LENGTH = 200;
const KEPT = 500;

async function gistOf(id) {
  const { trace, steps } = await api.steps(id, 0, STEPS_READ);
  const bodies = steps.map(({ step }) => step).filter((step) => step && step.role !== "system");
  const text = [trace.query, ...bodies.map(stepText)].find((text) => text && typeof text === "string");
  return clip(text ?? "", LENGTH);
}

export class Gists {
  #known = new Map();
  #rows = new WeakMap();
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting) this.#show(target);
  });

  /** Call before the rows are drawn anew. */
  release() {
    this.#observer.disconnect();
    if (this.#known.size > KEPT) this.#known.clear();
  }

  forget() {
    this.#known.clear();
  }

  element(trace) {
    const key = `${Math.min(trace.step_count, STEPS_READ)} ${trace.trace_id}`;
    const element = el("bdi", { class: "gist" }, this.#known.get(key));
    this.#rows.set(element, { key, id: trace.trace_id });
    if (!this.#known.has(key)) this.#observer.observe(element);
    return element;
  }

  async #show(element) {
    this.#observer.unobserve(element);
    const { key, id } = this.#rows.get(element);
    // The list itself reports a server in trouble.
    const gist = await gistOf(id).catch(() => undefined);
    if (gist !== undefined) this.#known.set(key, gist);
    fill(element, gist);
  }
}
