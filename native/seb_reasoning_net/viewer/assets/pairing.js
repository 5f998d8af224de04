// Pairs tool results with calls. Models reuse ids, so a result answers the latest open call of its id.

export class Pairing {
  #open = [];

  /** Takes steps in order, and gives the call that this one answers, if any. */
  add(entry) {
    const { step } = entry;
    if (step?.type === "ToolCall") this.#open.push(entry);
    if (step?.type !== "ToolResult") return undefined;
    const id = step.call_id ?? null;
    const answers = ({ step: call }) =>
      (call.call_id ?? null) === id && (id !== null || !step.tool || call.tool === step.tool);
    const at = this.#open.findLastIndex(answers);
    return at < 0 ? undefined : this.#open.splice(at, 1)[0];
  }
}
