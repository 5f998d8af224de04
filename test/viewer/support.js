// A VM with a server in it, and a browser pointed at that.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

// A link must keep a token's `+`, `/` and `=`.
export const WRITE = "write+token/for=tests";
export const READ = "read-token-for-tests";

const executablePath = process.env.PATH.split(delimiter)
  .map((directory) => join(directory, "chromium"))
  .find(existsSync);
assert.ok(executablePath, "chromium is not on PATH");
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

class Vm {
  dataDir = mkdtempSync(join(tmpdir(), "seb-viewer-"));
  #process;
  #answers;

  async start(port, writeToken = WRITE) {
    this.port = port;
    const script = fileURLToPath(new URL("viewer_vm.erl", import.meta.url));
    this.#process = spawn("escript", [script, this.dataDir, port, writeToken, READ], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.exited = once(this.#process, "exit");
    this.#answers = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
    await this.call("sync");
  }

  async stop() {
    this.#process.stdin.end();
    await this.exited;
  }

  /** Calls a function of `seb_reasoning`. */
  async call(...request) {
    this.#process.stdin.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await this.#answers.next();
    assert.ok(!done, `the VM ended during ${request[0]}`);
    const answer = JSON.parse(value);
    assert.equal(answer.error, undefined);
    return answer.ok;
  }
}

/** A new log and a new tab. The test fails if the page throws, breaks its policy or asks another origin. */
export async function setUp(t) {
  const vm = new Vm();
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  const faults = [];
  const port = await freePort();
  const base = `http://127.0.0.1:${port}/`;
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "request",
    (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()),
  );
  await page.exposeFunction("reportViolation", (directive) => faults.push(directive));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => reportViolation(event.violatedDirective)),
  );
  t.after(async () => {
    await context.close();
    await vm.stop();
    rmSync(vm.dataDir, { recursive: true });
    assert.deepEqual(faults, []);
  });
  await vm.start(port);

  async function open(route = {}, token = WRITE) {
    await page.goto(`${base}#token=${token}&${new URLSearchParams(route)}`);
    await sees(page, "#connection", "Live");
  }
  return { vm, page, open, base, faults };
}

/** Waits until something that matches the selector is visible and holds the text. */
export const sees = (page, selector, text = "") =>
  page.locator(selector, { hasText: text }).first().waitFor();

export const step = (index) => `.step[data-index="${index}"]`;

export const thought = (content, fields = {}) => ({ type: "Thought", content, ...fields });

export const shownSteps = (page) =>
  page.locator(".step").evaluateAll((steps) => steps.map((step) => Number(step.dataset.index)));

export const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);
