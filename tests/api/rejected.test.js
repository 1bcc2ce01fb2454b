import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
import { column, numbered } from "./scenes.js";

const hookhaul = await startHookhaul();
const { api, broker } = hookhaul;

const holds = (count) =>
  eventually(async () => assert.equal((await broker.queue("ingest.rejected")).messageCount, count));

async function rejected(command) {
  const { code, stdout, stderr } = await hookhaul.run(["rejected", command]);
  assert.equal(code, 0, stderr);
  return stdout;
}

test("with nothing rejected, both commands succeed", async () => {
  assert.doesNotMatch(await rejected("list"), /order/);
  assert.match(await rejected("redrive"), /\b0\b/);
});

test("listing shows each message with its cause, and loses none however often", async () => {
  const early = numbered(20).map((body) => ({
    routingKey: "late.order.created",
    messageId: `key-${body.n}`,
    body,
  }));
  await broker.publishAll([...early, { routingKey: "hookhaul.order.broken", body: "{not json" }]);
  await holds(21);

  // By default the broker drops a message that is handed back more than 20 times.
  for (let listing = 0; listing < 23; listing += 1) {
    const listed = await rejected("list");
    assert.equal(listed.match(/late\.order\.created/g).length, 20);
    assert.match(listed, /hookhaul\.order\.broken.*JSON/);
    await holds(21);
  }
});

test("a redrive delivers what is mended, keys intact, and the rest comes back", async () => {
  const receiver = await startReceiver();
  const app = await api.createApp({ app_slug: "late" });
  await app.addEndpoint(receiver.url);

  assert.match(await rejected("redrive"), /\b21\b/);

  await receiver.received(20);
  const keys = column(await app.list("/messages"), "idempotency_key");
  assert.deepEqual(
    keys.sort(),
    numbered(20)
      .map(({ n }) => `key-${n}`)
      .sort(),
  );
  await holds(1);
  const [{ content, properties }] = await broker.take("ingest.rejected");
  assert.equal(content.toString(), "{not json");
  assert.match(properties.headers["x-hookhaul-error"], /JSON/);
});
