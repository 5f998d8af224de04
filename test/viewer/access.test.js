// What each token sees, and how the page is reached.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import test from "node:test";
import { READ, sees, setUp, step, thought, WRITE } from "./support.js";

test("it asks for a token, and keeps one out of the address bar", async (t) => {
  const { page, open, base } = await setUp(t);
  await page.goto(base);
  await sees(page, ".notice", "A token is needed");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await sees(page, ".notice", "does not accept this token");

  await open({ trace: "nothing" });
  assert.equal(page.url(), `${base}#trace=nothing`);
  await page.reload();
  await sees(page, ".notice", "No such trace");
});

test("a read token sees withheld steps marked, and no form", async (t) => {
  const { vm, page, open } = await setUp(t);
  const steps = [thought("in the open"), thought("the secret", { traceLevel: "restricted" })];
  const id = await vm.call("record_trace", steps, {});
  await open({ trace: id }, READ);
  await sees(page, step(0), "in the open");
  await sees(page, step(1), /withheld.*restricted/);
  await sees(page, ".evidence", "Bodies withheld or erased: 1.");
  assert.doesNotMatch(await page.content(), /the secret/);
  assert.equal(await page.locator("textarea, .challenge").count(), 0);

  await open({ trace: id }, WRITE);
  await sees(page, step(1), "the secret");
  await sees(page, "textarea");
});

test("it works under a proxy's prefix", async (t) => {
  const { vm, page } = await setUp(t);
  const paths = [];
  // Each GET arrives as one chunk.
  const proxy = createServer((client) => {
    const server = connect(vm.port, "127.0.0.1");
    client.on("data", (chunk) => {
      const text = chunk.toString("latin1");
      paths.push(...(text.match(/(?<=^GET )\S+/) ?? []));
      server.write(text.replace(/^GET \/agents\//, "GET /"), "latin1");
    });
    server.pipe(client);
    for (const socket of [client, server]) socket.on("error", () => client.destroy());
    client.on("close", () => server.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());

  await page.goto(`http://127.0.0.1:${proxy.address().port}/agents/#token=${READ}`);
  await sees(page, "#connection", "Live");
  await vm.call("record_trace", [thought("a")], { agent_id: "proxied" });
  await sees(page, "tbody", "proxied");
  assert.deepEqual(
    paths.filter((path) => !path.startsWith("/agents/")),
    [],
  );
});
