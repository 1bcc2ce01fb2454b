import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { startHookhaul, verifyJwt, verifyStandard } from "../support/index.js";
import { handling, numbered, subscribe } from "./scene.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "500ms" });
const onlyFull = (max_events) => ({ max_events, max_wait_ms: 60_000 });
const serials = ({ json }) => json.map(({ data }) => data.serial);
const failingOnce = () => {
  let calls = 0;
  return () => (calls++ === 0 ? 503 : 200);
};

test("a full batch goes at once, signed once, and each event keeps its own attempt", async () => {
  const { app, receiver } = await subscribe(api, { batch: onlyFull(3) });
  const triggered = [];
  for (const event of numbered(3)) triggered.push(await app.post("/trigger", event));
  await app.drained();

  const [request, ...more] = receiver.requests;
  assert.deepEqual(more, []);
  assert.deepEqual(
    request.json.map(({ id, type, data }) => [id, type, data]),
    triggered.map(({ event_id }, serial) => [event_id, "order.created", { serial }]),
  );
  verifyStandard(request, app.created.signing_secret);
  verifyJwt(request, app.created.application_public_key_pem);
  for (const { delivery_ids } of triggered) {
    const attempts = await app.attempts(delivery_ids[0]);
    assert.deepEqual(
      attempts.map(({ http_status_code }) => http_status_code),
      [200],
    );
  }
});

test("one that does not fill goes when its oldest has waited", async () => {
  const batch = { max_events: 100, max_wait_ms: 400 };
  const { app, receiver } = await subscribe(api, { batch, body_format: "raw" });
  const before = performance.now();
  await app.triggerBatch(numbered(2));
  const [{ json, at }] = await receiver.received();
  assert.deepEqual(json, [{ serial: 0 }, { serial: 1 }]);
  assert.ok(at - before >= 390, `it went after ${at - before} ms`);
});

test("a batch holds 1 MiB", async () => {
  const { app, receiver } = await subscribe(api, { batch: { max_wait_ms: 0 } });
  await app.triggerBatch(numbered(5, () => ({ payload: "x".repeat(400_000) })));
  await app.drained();
  assert.deepEqual(receiver.requests.map(({ json }) => json.length).sort(), [1, 2, 2]);
});

test("a failed batch comes again with its id, and counts once against the endpoint", async () => {
  const fields = { batch: onlyFull(20), retry_delays: ["1s"], retry_jitter: 0.5, max_retries: 2 };
  const { app, receiver, path } = await subscribe(api, fields, 503);
  await app.triggerBatch(numbered(20));
  await app.drained();
  assert.deepEqual(
    receiver.requests.map(({ id, json }) => [id, json.length]),
    Array(2).fill([receiver.requests[0].id, 20]),
  );
  assert.equal((await app.get(path)).failure_count, 2);
});

test("one event of a batch can be retried alone", async () => {
  const batch = { max_events: 3, max_wait_ms: 100 };
  const { app, receiver } = await subscribe(api, { batch }, 400);
  const [, second] = await app.triggerBatch(numbered(3));
  await app.drained();
  receiver.answer = 200;
  await app.post(`/deliveries/${second.delivery_ids[0]}/retry`);
  await app.drained();
  assert.deepEqual(receiver.requests.map(serials), [[0, 1, 2], [1]]);
  assert.equal((await app.list("/deliveries", { status: "failed" })).length, 2);
});

test("with order, batches go one at a time, and a failed one holds back the rest", async () => {
  const fields = { batch: onlyFull(4), ordered: true };
  const { app, receiver } = await subscribe(api, fields, failingOnce());
  await app.triggerBatch(numbered(12));
  await app.drained();
  assert.deepEqual(receiver.requests.map(serials), [
    [0, 1, 2, 3],
    [0, 1, 2, 3],
    [4, 5, 6, 7],
    [8, 9, 10, 11],
  ]);
});

test("with order by key, each key's events arrive in order", async () => {
  const fields = { batch: { max_events: 5, max_wait_ms: 0 }, ordered: true, order_by: "key" };
  const { app, receiver } = await subscribe(api, fields, failingOnce());
  await app.triggerBatch(numbered(24, (serial) => ({ ordering_key: `key ${serial % 8}` })));
  await app.drained();
  const taken = receiver.requests.slice(1).flatMap(serials);
  for (let key = 0; key < 8; key++) {
    assert.deepEqual(
      taken.filter((serial) => serial % 8 === key),
      [key, key + 8, key + 16],
    );
  }
});

test("a script shapes each item, and what it cancels or fails on is left out", async () => {
  const script = `const { serial } = webhook.payload;
    if (serial === 1) webhook.cancel = true;
    if (serial === 2) throw new Error("not this one");
    if (serial === 3) webhook.url += "/alone";
    webhook.payload = serial * 10`;
  const { app, receiver } = await subscribe(api, { batch: onlyFull(5), ...handling(script) });
  const triggered = await app.triggerBatch(numbered(5));
  const ended = await Promise.all(
    triggered.map(({ delivery_ids }) => app.finished(delivery_ids[0])),
  );

  assert.deepEqual(receiver.requests[0].json, [0, 40]);
  assert.deepEqual(
    ended.map(({ status }) => status),
    ["delivered", "failed", "failed", "failed", "delivered"],
  );
  assert.match(ended[3].error, /may change only `payload`/);
});

test("its limits are checked", async () => {
  const { app, path } = await subscribe(api);
  await refused(app, `PATCH ${path}`, { batch: { max_events: 1001 } }, 400, /batch.max_events/);
  await refused(app, `PATCH ${path}`, { batch: { max_wait_ms: -1 } }, 400, /batch.max_wait_ms/);
});
