// Moves through a long trace: by page, or straight to a step.

import { el, redraw } from "./dom.js";
import { count, number } from "./format.js";
import { go, traceHref } from "./route.js";
import { pageLink } from "./widgets.js";

export const PAGE = 200;

export const pageStart = (index) => Math.max(0, index - (index % PAGE));

export function pager(id) {
  const range = el("span", { class: "muted grow" });
  const links = el("span", { class: "row" });
  const input = el("input", {
    type: "number",
    min: 0,
    required: true,
    placeholder: "Go to step",
    "aria-label": "Go to step",
    "data-shortcut": "/",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    go(traceHref(id, input.valueAsNumber));
    input.value = "";
  };

  function show(first, total) {
    const end = Math.min(first + PAGE, total);
    const to = (possible, step) => possible && traceHref(id, step);
    input.max = Math.max(0, total - 1);
    redraw(range, [first, total], () =>
      total > PAGE ? `${number(first)}–${number(end - 1)} of ${count(total, "step")}` : count(total, "step"),
    );
    redraw(links, [first, total], () =>
      total <= PAGE
        ? null
        : [
            pageLink("First", to(first > 0, 0)),
            pageLink("Previous", to(first > 0, first - PAGE), "["),
            pageLink("Next", to(end < total, end), "]"),
            pageLink("Last", to(true, total - 1)),
          ],
    );
  }

  const parts = [el("h2", {}, "Timeline"), range, links, el("form", { onsubmit }, input)];
  return { element: el("nav", { class: "row pager", "aria-label": "Steps" }, parts), show };
}
