// The form that records a challenge.

import { api } from "./api.js";
import { el, fill } from "./dom.js";
import { problem, traceLink } from "./widgets.js";

const AGENT_KEY = "seb-reasoning agent";

const labelled = (text, field) => el("label", {}, text, field);

export function challengeForm(target) {
  const evidence = el("textarea", { rows: 3, required: true, dir: "auto", "data-shortcut": "c" });
  const step = el("input", { type: "number", min: 0, placeholder: "all" });
  const agent = el("input", { required: true, value: sessionStorage.getItem(AGENT_KEY) ?? "viewer" });
  const submit = el("button", { class: "primary" }, "Record challenge");
  const outcome = el("div", { role: "status" });

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const { trace_id } = await api.challenge({
        target: target(),
        evidence: evidence.value,
        agent_id: agent.value,
        step_index: step.value === "" ? undefined : step.valueAsNumber,
      });
      sessionStorage.setItem(AGENT_KEY, agent.value);
      evidence.value = step.value = "";
      fill(outcome, "Recorded as ", traceLink(trace_id));
    } catch (error) {
      fill(outcome, problem(error));
    }
    submit.disabled = false;
  }

  const element = el(
    "form",
    { class: "card stack tight", "aria-label": "Challenge", onsubmit },
    el("h2", {}, "Challenge"),
    labelled("Counter-evidence", evidence),
    el("div", { class: "halves" }, labelled("Step", step), labelled("As agent", agent)),
    el("div", { class: "row" }, submit, outcome),
  );
  return {
    element,
    aimAt(index) {
      step.value = index;
      evidence.focus();
    },
  };
}
