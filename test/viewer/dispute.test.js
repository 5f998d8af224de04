// Challenging a trace, and seeing what comes of it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { sees, setUp, step, thought } from "./support.js";

test("a challenge through the form changes the standing, and a rebuttal changes it again", async (t) => {
  const { vm, page, open } = await setUp(t);
  const check = await vm.call("record_trace", [thought("a"), thought("b")], { agent_id: "kernel" });
  await vm.call("record_trace", [thought("c")], { agent_id: "policy", parents: [["extends", check]] });
  await open({ trace: check });
  await sees(page, ".summary .badge", "unchallenged");

  await page.getByRole("button", { name: "Challenge step 1" }).click();
  await page.getByLabel("Counter-evidence").fill("My copy differs.");
  await page.getByLabel("As agent").fill("auditor");
  await page.getByRole("button", { name: "Record challenge" }).click();
  await sees(page, ".summary .badge", "disputed");
  await sees(page, `${step(1)} .remark`, /auditor.*My copy differs\./);
  await sees(page, ".node", /policy.*undermined/);
  assert.equal(await vm.call("standing", check), "disputed");

  const [challenge] = await vm.call("find", "challenges", check);
  await vm.call("rebut", challenge, "That copy is stale.", { agent_id: "kernel" });
  await sees(page, ".summary .badge", "upheld");
  assert.deepEqual((await page.locator(".edge").allTextContents()).sort(), [
    "challenges",
    "extends",
    "rebuts",
  ]);
  await page.locator(".node", { hasText: "auditor" }).click();
  await sees(page, ".summary", challenge);
  await sees(page, ".remark", /Rebuttal.*That copy is stale\./);
});

test("a refused challenge says why, and keeps what was written", async (t) => {
  const { vm, page, open } = await setUp(t);
  await open({ trace: await vm.call("record_trace", [thought("a")], {}) });
  await page.getByLabel("Counter-evidence").fill("No.");
  await page.getByLabel("Step", { exact: true }).fill("7");
  await page.getByRole("button", { name: "Record challenge" }).click();
  await sees(page, "form .problem", "7");
  assert.equal(await page.getByLabel("Counter-evidence").inputValue(), "No.");
});

test("the downloaded bundle verifies", async (t) => {
  const { vm, page, open } = await setUp(t);
  const id = await vm.call("record_trace", [thought("a")], {});
  await open({ trace: id });
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download bundle" }).click();
  const bundle = readFileSync(await (await download).path(), "utf8");
  assert.deepEqual(await vm.call("verify", bundle), { trace_id: id, trusted: true, withheld: 0 });
});
