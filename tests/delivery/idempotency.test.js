import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const hookhaul = await startHookhaul();
const replicas = [hookhaul.api, (await hookhaul.start("ingest")).api];

const keyed = (key, payload = {}) => ({ event_name: "paid", payload, idempotency_key: key });

test("one key, 20 requests at once, two replicas: one event and 20 equal answers", async () => {
  const { app, receiver } = await subscriber(hookhaul.api);
  const answers = await Promise.all(
    Array.from({ length: 20 }, (_, n) => app.via(replicas[n % 2]).trigger("paid", {}, "order-1")),
  );

  const [first, ...others] = answers.toSorted((a, b) => a.duplicate - b.duplicate);
  assert.equal(first.duplicate, false);
  assert.deepEqual(others, Array(19).fill({ ...first, duplicate: true }));
  await app.drained();
  assert.deepEqual(
    receiver.requests.map((request) => request.id),
    [first.event_id],
  );
});

test("batches with the same keys in opposite orders both succeed, making each event once", async () => {
  const { app } = await subscriber(hookhaul.api);
  const events = Array.from({ length: 200 }, (_, n) => keyed(`order-${n}`));
  const [forwards, backwards] = await Promise.all([
    app.via(replicas[0]).triggerBatch(events),
    app.via(replicas[1]).triggerBatch(events.toReversed()),
  ]);

  const ids = (answers) => answers.map((answer) => answer.event_id);
  assert.deepEqual(ids(forwards), ids(backwards).reverse());
  assert.equal((await app.list("/deliveries")).length, 200);
});

test("a key repeated within a batch makes one event", async () => {
  const { app } = await subscriber(hookhaul.api);
  const [first, second] = await app.triggerBatch([keyed("twice"), keyed("twice")]);

  assert.deepEqual([first.duplicate, second], [false, { ...first, duplicate: true }]);
});

test("a repeat gets the first answer, even when the endpoints have changed since", async () => {
  const { app, receiver } = await subscriber(hookhaul.api);
  const first = await app.trigger("paid", {}, "order-1");
  await app.addEndpoint(`${receiver.url}/new`);

  assert.deepEqual(await app.trigger("paid", {}, "order-1"), { ...first, duplicate: true });
});

test("a key used for another name or payload is a conflict that stores nothing of its batch", async () => {
  const { app } = await subscriber(hookhaul.api);
  await app.triggerBatch([keyed("order-1")]);

  for (const other of [
    keyed("order-1", { n: 2 }),
    { ...keyed("order-1"), event_name: "refunded" },
  ]) {
    const body = { events: [keyed("innocent"), other] };
    const answer = await app.request("POST", "/trigger/batch", { body });
    assert.deepEqual([answer.status, answer.body.code], [409, "conflict"]);
  }
  assert.equal((await app.list("/messages")).length, 1);
  assert.equal((await app.trigger("paid", {}, "innocent")).duplicate, false);
});

test("each app has its own keys", async () => {
  for (const { app } of [await subscriber(hookhaul.api), await subscriber(hookhaul.api)]) {
    assert.equal((await app.trigger("paid", {}, "shared")).duplicate, false);
  }
});
