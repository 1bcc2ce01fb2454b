import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  eventually,
  Gate,
  install,
  Ledger,
  refusingFirst,
  startDispatcher,
  startHookhaul,
  startReceiver,
  startRoles,
} from "./rig/index.js";

const BY_KEY = { ordered: true, order_by: "key" };
const { api } = await startHookhaul();

/**
 * An endpoint whose events have names such as `a1`, with the letter as their key; `-` is none.
 * Those in `refused` get a 503, and then wait an hour.
 */
async function keyed(fields, { answer = () => 200, through = api } = {}) {
  const app = await through.createApp();
  const refused = new Set();
  const receiver = await startReceiver((request, response) =>
    refused.has(request.json.data.name) ? 503 : answer(request, response),
  );
  const { id } = await app.addEndpoint(receiver.url, {
    ...BY_KEY,
    retry_delays: ["1h"],
    ...fields,
  });
  const sent = {};
  return {
    app,
    refused,
    sent,
    edit: (changes) => app.patch(`/endpoints/${id}`, changes),
    retry: (name) => app.post(`/deliveries/${sent[name].delivery_ids[0]}/retry`),
    ended: async (name) => (await app.finished(sent[name].delivery_ids[0])).status,
    failedOnce: (name) =>
      eventually(async () => (await app.attempts(sent[name].delivery_ids[0])).length > 0),
    arrived: (key = "") =>
      receiver.requests.map(({ json }) => json.data.name).filter((name) => name.startsWith(key)),
    async send(names, extra) {
      const events = names.map((name) => ({
        event_name: "step",
        payload: { name },
        ...(name[0] !== "-" && { ordering_key: name[0] }),
        ...extra,
      }));
      (await app.triggerBatch(events)).forEach((answer, index) => (sent[names[index]] = answer));
    },
  };
}

const run = (key, count) => Array.from({ length: count }, (_, index) => `${key}${index + 1}`);

test("a key that fails holds only itself, however long its line", async () => {
  const endpoint = await keyed();
  endpoint.refused.add("a1");
  await endpoint.send(run("a", 700));
  await endpoint.send(["b1", "-1", "b2"]);
  for (const name of ["b2", "-1"]) assert.equal(await endpoint.ended(name), "delivered");
  await endpoint.failedOnce("a1");
  assert.deepEqual(endpoint.arrived("a"), ["a1"]);
  const second = await endpoint.app.get(`/deliveries/${endpoint.sent.a2.delivery_ids[0]}`);
  assert.equal(second.hold_reason, "ordered");

  endpoint.refused.clear();
  await endpoint.retry("a1");
  await endpoint.app.drained();
  assert.deepEqual(endpoint.arrived("a"), ["a1", ...run("a", 700)]);
});

test("keys, and events without one, go side by side up to max_concurrency", async () => {
  const gate = new Gate().shut();
  const endpoint = await keyed({ max_concurrency: 4 }, gate);
  await endpoint.send(["a1", "a2", "-1", "-2", "b1", "b2", "c1"]);
  await gate.holding(4);
  assert.deepEqual(endpoint.arrived().sort(), ["-1", "-2", "a1", "b1"]);
  gate.open();
  await endpoint.app.drained();
  assert.equal(gate.peak, 4);
});

test("a rate limit counts all keys together", async () => {
  const limit = (max_requests) => ({ rate_limit_config: { max_requests, duration_ms: 3_600_000 } });
  const endpoint = await keyed(limit(3));
  await endpoint.send(["a1", "a2", "a3", "b1", "c1"]);
  for (const name of ["a1", "b1", "c1"]) await endpoint.ended(name);
  await endpoint.edit(limit(4));
  await endpoint.ended("a2");
  assert.deepEqual(endpoint.arrived("a"), ["a1", "a2"]);
});

test("a head that ends without success lets the next go, and its replay joins the back", async () => {
  const endpoint = await keyed({}, { answer: ({ json }) => (json.data.name === "a1" ? 400 : 200) });
  endpoint.refused.add("a2");
  await endpoint.send(run("a", 3));
  await endpoint.failedOnce("a2");
  await endpoint.retry("a1");
  await endpoint.send(["a4"]);
  endpoint.refused.clear();
  await endpoint.retry("a2");
  await endpoint.app.drained();
  assert.deepEqual(endpoint.arrived(), ["a1", "a2", "a2", "a3", "a1", "a4"]);
});

test("erasing one in line, and then the head, frees the rest", async () => {
  const endpoint = await keyed();
  endpoint.refused.add("a1");
  await endpoint.send([...run("a", 4), "b1"]);
  await Promise.all([endpoint.failedOnce("a1"), endpoint.ended("b1")]);
  for (const name of ["a2", "a1"])
    await endpoint.app.delete(`/messages/${endpoint.sent[name].event_id}`);
  await endpoint.app.drained();
  assert.deepEqual(endpoint.arrived("a"), ["a1", "a3", "a4"]);
});

test("what is held past RETENTION expires, and leaves its key usable", async () => {
  const brief = await startHookhaul({ RETENTION: "4s" });
  const endpoint = await keyed({}, { through: brief.api });
  endpoint.refused.add("a1");
  await endpoint.send(run("a", 3));
  assert.equal(await endpoint.ended("a3"), "expired");
  endpoint.refused.clear();
  await endpoint.retry("a1");
  await endpoint.send(["a4"]);
  await endpoint.app.drained();
  assert.deepEqual(endpoint.arrived(), ["a1", "a1", "a4"]);
  await eventually(async () => assert.deepEqual(await brief.query("SELECT FROM key_lines"), []));
});

test("a scheduled event joins its line when it is due", async () => {
  const endpoint = await keyed();
  await endpoint.send(["a1"], { deliver_at: new Date(Date.now() + 3_600_000).toISOString() });
  await endpoint.send(["a2"], { deliver_at: new Date(Date.now() + 1500).toISOString() });
  await endpoint.ended("a2");
  await endpoint.send(["a3"]);
  await endpoint.ended("a3");
  assert.deepEqual(endpoint.arrived(), ["a2", "a3"]);
});

test("the option can be switched, both ways, while work waits", async () => {
  const endpoint = await keyed({ order_by: "endpoint" });
  endpoint.refused.add("a1");
  await endpoint.send(["a1", "a2", "b1"]);
  await endpoint.failedOnce("a1");
  await endpoint.edit({ order_by: "key" });
  await endpoint.ended("b1");
  assert.deepEqual(endpoint.arrived(), ["a1", "b1"]);

  await endpoint.edit({ order_by: "endpoint" });
  await endpoint.send(["b2"]);
  endpoint.refused.clear();
  await endpoint.retry("a1");
  await endpoint.app.drained();

  await endpoint.edit({ order_by: "key" });
  await endpoint.send(["a3"]);
  await endpoint.app.drained();
  assert.deepEqual(endpoint.arrived(), ["a1", "b1", "a1", "a2", "b2", "a3"]);
});

test("order by key holds with three dispatchers that are killed", async (t) => {
  const KEYS = 20;
  const { hookhaul, ingest, dispatcher } = await startRoles(
    await install({ RETRY_DELAYS: "300ms" }),
  );
  const dispatchers = [
    dispatcher,
    await startDispatcher(hookhaul),
    await startDispatcher(hookhaul),
  ];
  const ledger = new Ledger(await ingest.api.createApp());
  const gates = Array.from({ length: KEYS }, () => new Gate(() => sleep(40, 200)));
  const refusing = refusingFirst();
  const { receiver } = await ledger.addEndpoint({
    ...BY_KEY,
    answer: (request, response, earlier) =>
      request.serial % 37 === 0
        ? refusing(request, response, earlier)
        : gates[request.serial % KEYS].answer(request, response),
  });
  const send = async (count) => {
    const serials = Array.from({ length: count }, () => (ledger.submitted += 1));
    const events = serials.map((serial) => ({
      event_name: "order.created",
      ordering_key: `key-${serial % KEYS}`,
      payload: { serial },
    }));
    const answers = await ledger.app.triggerBatch(events);
    answers.forEach((answer, index) => ledger.acknowledged.set(serials[index], answer.event_id));
  };

  for (const victim of dispatchers) {
    const before = receiver.requests.length;
    for (let batch = 0; batch < 6; batch += 1) await send(50);
    await receiver.received(before + 60);
    await ledger.fault(() => victim.kill());
    await hookhaul.startAgain(victim);
  }

  t.diagnostic(await ledger.balance());
  for (const [key, gate] of gates.entries()) {
    const serials = receiver.requests.map(({ serial }) => serial).filter((it) => it % KEYS === key);
    assert.deepEqual(
      serials,
      serials.toSorted((a, b) => a - b),
    );
    assert.equal(gate.peak, 1);
  }
});
