// The page keeps up with the log, without a reload.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import test from "node:test";
import { range, sees, setUp, shownSteps, step, thought } from "./support.js";

test("a trace appears in the list, grows step by step, and is sealed", async (t) => {
  const { vm, page, open } = await setUp(t);
  await open();
  await sees(page, ".notice", "No traces yet");
  let loads = 0;
  page.on("load", () => loads++);

  await vm.call("start_trace", { agent_id: "support", run_id: "refund/17?#" });
  await sees(page, "tbody tr", /support.*open/);
  await page.getByRole("link", { name: "refund/17?#" }).click();
  await sees(page, ".evidence", "not signed yet");

  await vm.call("emit_step", "refund/17?#", { type: "ToolCall", tool: "refund", args: { order: 17 } });
  await sees(page, step(0), '{"order":17}');
  await vm.call("critique", "refund/17?#", 0, { severity: "warn", summary: "Too soon.", suggestion: "Ask." });
  await sees(page, `${step(0)} .remark`, /Critique.*warn.*Too soon\..*Ask\./);
  await vm.call("emit_step", "refund/17?#", { type: "ToolResult", result: "refunded" });
  await sees(page, step(0), "result 1");

  const id = await vm.call("finalize", "refund/17?#");
  await sees(page, ".summary", id);
  await sees(page, ".evidence", /The server verified it.*trusts the signer/);
  await vm.call("erase", id, "asked to");
  await sees(page, step(1), "withheld");
  assert.doesNotMatch(await page.locator(".timeline").textContent(), /refunded/);
  assert.equal(loads, 0);
});

test("after a restart it resumes from the last event, and shows what it missed", async (t) => {
  const { vm, page, open } = await setUp(t);
  const froms = [];
  page.on("websocket", (socket) => {
    const query = new URL(socket.url()).searchParams;
    if (query.has("run_id")) froms.push(Number(query.get("from")));
  });
  await vm.call("start_trace", { run_id: "run" });
  const watching = page.waitForEvent("websocket", (socket) => socket.url().includes("run_id"));
  await open({ trace: "run" });
  const heard = (await watching).waitForEvent("framereceived", ({ payload }) => payload.includes("before"));
  await vm.call("emit_step", "run", thought("before"));
  await sees(page, step(0), "before");
  await heard;
  const { next_offset: seen } = await vm.call("stats");

  const { port } = vm;
  await vm.stop();
  await sees(page, "#connection", "Reconnecting");
  await vm.start(0);
  await vm.call("emit_step", "run", thought("meanwhile"));
  await vm.stop();
  await vm.start(port);
  await sees(page, step(1), "meanwhile");
  await sees(page, "#connection", "Live");
  await vm.call("emit_step", "run", thought("after"));
  await sees(page, step(2), "after");
  assert.deepEqual(await shownSteps(page), range(0, 3));
  assert.equal(froms.at(-1), seen);
});

test("it starts afresh when the server comes back with another log, or another token", async (t) => {
  const { vm, page, open } = await setUp(t);
  await vm.call("record_trace", [thought("old")], { agent_id: "former" });
  await open();
  await sees(page, "tbody", "former");

  await vm.stop();
  rmSync(vm.dataDir, { recursive: true });
  await vm.start(vm.port);
  await sees(page, ".notice", "No traces yet");
  await vm.call("record_trace", [thought("new")], { agent_id: "latter" });
  await sees(page, "tbody", "latter");

  await vm.stop();
  await vm.start(vm.port, "another-token-for-tests");
  await sees(page, ".notice", "does not accept this token");
});
