import assert from "node:assert/strict";
import { test } from "node:test";

import { assertRefusal, refused } from "../api/refusal.js";
import { eventually, startHookhaul } from "../support/index.js";
import { EVERYTHING, handling, numbered, subscribe } from "./scene.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const serials = ({ data }) => data.map(({ payload }) => payload.serial);

async function polled(fields) {
  const scene = await subscribe(api, { type: "poll", ...fields });
  const { app, path, endpoint } = scene;
  const request = (body, key = endpoint.poll_token) =>
    app.request("POST", `${path}/poll`, { body, key });
  const poll = async (body = {}) => {
    const answer = await request(body);
    assert.equal(answer.status, 200, answer.text);
    return answer.body;
  };
  return { ...scene, request, poll };
}

test("events come oldest first, and are delivered by the next poll's ack", async () => {
  const { app, poll, endpoint } = await polled();
  assert.equal(endpoint.url, null);
  assert.deepEqual(await poll(), { data: [], cursor: null });
  const triggered = await app.triggerBatch(numbered(3));

  const first = await poll({ limit: 2 });
  const { timestamp, ...event } = first.data[0];
  assert.ok(Date.parse(timestamp));
  assert.deepEqual(event, {
    delivery_id: triggered[0].delivery_ids[0],
    event_id: triggered[0].event_id,
    event_name: "order.created",
    payload: { serial: 0 },
  });
  assert.deepEqual(await app.list("/deliveries", { status: "delivered" }), []);

  const second = await poll({ ack: first.cursor });
  assert.deepEqual([serials(first), serials(second)], [[0, 1], [2]]);
  await poll({ ack: first.cursor });
  assert.equal((await app.list("/deliveries", { status: "delivered" })).length, 2);
  const [{ error, advice }, ...more] = await app.attempts(event.delivery_id);
  assert.deepEqual([error, advice, more], [null, null, []]);
});

test("a waiting poll is answered by an event", async () => {
  const { app, poll } = await polled();
  const waiting = poll({ wait_seconds: 60 });
  await poll({ wait_seconds: 1 });
  await app.post("/trigger", { event_name: "a", body: "<a/>", content_type: "text/xml" });
  const [{ payload, body, content_type }] = (await waiting).data;
  assert.deepEqual([payload, body, content_type], [null, "<a/>", "text/xml"]);
});

test("what a dead poller held comes again, until its attempts are spent", async () => {
  const { app, poll, path } = await polled({ timeout_seconds: 1, max_retries: 2 });
  const [{ delivery_ids }] = await app.triggerBatch(numbered(1));
  assert.deepEqual(serials(await poll()), [0]);
  assert.deepEqual(serials(await poll({ wait_seconds: 30 })), [0]);

  await eventually(async () => {
    await poll();
    assert.equal((await app.get(`/deliveries/${delivery_ids[0]}`)).status, "expired");
  });
  const attempts = await app.attempts(delivery_ids[0]);
  assert.equal(attempts.length, 2);
  assert.match(attempts[0].error, /not acknowledged/);
  assert.match(attempts[0].advice, /ack/);

  await app.post(`${path}/recover`, { since: "2020-01-01T00:00:00Z" });
  await poll({ ack: (await poll({ wait_seconds: 30 })).cursor });
  assert.equal((await app.finished(delivery_ids[0])).status, "delivered");
});

test("pollers side by side never hold the same event", async () => {
  const { app, poll } = await polled();
  await app.triggerBatch(numbered(300));
  const taken = [];
  const poller = async () => {
    for (let ack; ack !== null;) {
      const answer = await poll({ limit: 7, ack });
      taken.push(...serials(answer));
      ack = answer.cursor;
    }
  };
  await Promise.all(Array.from({ length: 6 }, poller));
  assert.deepEqual(
    taken.sort((a, b) => a - b),
    [...Array(300).keys()],
  );
  await app.drained();
});

test("with order, nothing more is handed out until the ack", async () => {
  const { app, poll } = await polled({ ordered: true });
  await app.triggerBatch(numbered(4));
  const first = await poll({ limit: 2 });
  assert.deepEqual([serials(first), serials(await poll())], [[0, 1], []]);
  assert.deepEqual(serials(await poll({ ack: first.cursor })), [2, 3]);
});

test("with order by key, a key that one poller holds waits, and others go on", async () => {
  const { app, poll } = await polled({ ordered: true, order_by: "key" });
  await app.triggerBatch(numbered(3, (serial) => ({ ordering_key: "aab"[serial] })));
  const first = await poll({ limit: 1 });
  assert.deepEqual([serials(first), serials(await poll())], [[0], [2]]);
  assert.deepEqual(serials(await poll({ ack: first.cursor })), [1]);
});

test("a rate limit holds events back, and a scheduled event waits", async () => {
  const { app, poll } = await polled({ rate_limit_config: { max_requests: 1, duration_ms: 6e5 } });
  const deliver_at = new Date(Date.now() + 6e5).toISOString();
  await app.triggerBatch(numbered(3, (serial) => (serial === 0 ? { deliver_at } : {})));
  const first = await poll({ limit: 1 });
  assert.deepEqual([serials(first), serials(await poll({ ack: first.cursor }))], [[1], []]);
});

test("its token can do nothing else, and can be replaced", async () => {
  const [{ app, path, endpoint, request }, other] = [await polled(), await polled()];
  const key = endpoint.poll_token;
  assertRefusal(await app.request("GET", path, { key }), 401);
  assertRefusal(await other.request({}, key), 401);

  const { poll_token } = await app.post(`${path}/rotate-poll-token`);
  assertRefusal(await request({}), 401, /replaced/);
  assert.equal((await request({}, poll_token)).status, 200);
});

test("a disabled endpoint says so, and keeps its events", async () => {
  const { app, path, poll, request } = await polled();
  await app.triggerBatch(numbered(1));
  await app.patch(path, { is_active: false });
  assertRefusal(await request({}), 409, /disabled/);
  await app.patch(path, { is_active: true });
  assert.deepEqual(serials(await poll()), [0]);
});

test("what waits for a poller is sent once the endpoint has a URL", async () => {
  const [{ app, path }, { receiver }] = [await polled(), await subscribe(api)];
  await app.triggerBatch(numbered(2));
  assert.equal((await app.patch(path, { type: "http", url: receiver.url })).poll_token, null);
  await receiver.received(2);
});

test("bad polls and senseless options are refused with the cause", async () => {
  const { app, request } = await polled();
  assertRefusal(await request({ ack: "dlv_1" }), 400, /ack.*cursor/);
  assertRefusal(await request({ limit: 0 }), 400, /limit/);
  assertRefusal(await request({ wait_seconds: 61 }), 400, /wait_seconds/);
  const senseless = [{ url: "http://127.0.0.1" }, { batch: {} }, { headers: { A: "b" } }];
  for (const option of [...senseless, handling("")]) {
    const endpoint = { type: "poll", subscriptions: EVERYTHING, ...option };
    await refused(app, "POST /endpoints", endpoint, 400, RegExp(Object.keys(option)[0]), /`poll`/);
  }
});

test("a process that stops answers its waiting polls", async () => {
  const { app, path, endpoint, poll } = await polled();
  const ingest = await hookhaul.start("ingest");
  const asked = { body: { wait_seconds: 60 }, key: endpoint.poll_token };
  const waiting = app.via(ingest.api).request("POST", `${path}/poll`, asked);
  await poll({ wait_seconds: 1 });
  assert.equal((await ingest.stop()).code, 0);
  assert.deepEqual((await waiting).body, { data: [], cursor: null });
});
