import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startReceiver } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const EVENTS = 10_000;
// A busy Node accepts one connection a turn, so with thousands at once some would wait out their timeout.
const hookhaul = await install({ DISPATCH_SLOTS: "128" });

// All six start at once on an empty database, so they also race to migrate it.
const twoOf = (role) => Promise.all([hookhaul.start(role), hookhaul.start(role)]);
const [ingests, dispatchers] = await Promise.all(["ingest", "dispatcher", "scheduler"].map(twoOf));

const range = (from, count) => Array.from({ length: count }, (_, offset) => from + offset);

test("10,000 events over HTTP and AMQP arrive once each", async () => {
  const receiver = await startReceiver();
  const app = await ingests[0].api.createApp();
  for (const n of range(0, 10)) {
    await app.addEndpoint(receiver.url, { subscriptions: [{ event_name: `shard.${n}` }] });
  }
  const name = (n) => `shard.${n % 10}`;
  const through = (n) => app.via(ingests[n % 2].api);

  const singly = range(0, 20).map(async (publisher) => {
    for (const n of range(publisher * 50, 50)) await through(publisher).trigger(name(n), n);
  });
  const inBatches = range(0, 8).map(async (publisher) => {
    for (const batch of range(publisher * 5, 5)) {
      const events = range(1000 + batch * 100, 100).map((n) => ({
        event_name: name(n),
        payload: n,
      }));
      await through(publisher).triggerBatch(events);
    }
  });
  const overAmqp = hookhaul.broker.publishAll(
    range(5000, 5000).map((n) => ({ routingKey: `${app.slug}.${name(n)}`, body: n })),
  );
  await Promise.all([...singly, ...inBatches, overAmqp]);
  await receiver.received(EVENTS, { timeout: 240_000 });
  await app.drained();

  const arrived = receiver.requests.map(({ json }) => json.data).sort((a, b) => a - b);
  const warnings = hookhaul.roles.flatMap(({ logs }) =>
    logs.filter(({ level }) => level !== "INFO"),
  );
  assert.equal(arrived.length, EVENTS, JSON.stringify([arrived.length, ...warnings.slice(0, 20)]));
  assert.deepEqual(arrived, range(0, EVENTS));
  for (const dispatcher of dispatchers) {
    assert.ok((await dispatcher.metric("hookhaul_attempts_total")) > 0, "a dispatcher sat idle");
  }
});

test("an endpoint made on one replica gets an event triggered at once on the other", async () => {
  const receiver = await startReceiver();
  const app = await ingests[0].api.createApp();
  const elsewhere = app.via(ingests[1].api);

  for (const endpoints of range(1, 10)) {
    await app.addEndpoint(receiver.url);
    assert.equal((await elsewhere.trigger()).delivered_count, endpoints);
  }
  await app.drained();
  assert.equal(receiver.requests.length, 55);
});

test("what one process of all roles accepts, other dispatchers help to send", async () => {
  const hookhaul = await install();
  const [all, other] = await Promise.all([
    hookhaul.start("all", { DISPATCH_SLOTS: 16 }),
    hookhaul.start("dispatcher"),
  ]);
  const { app } = await subscriber(all.api, () => {});

  await eventually(async () => {
    await app.trigger();
    return (await other.metric("hookhaul_dispatcher_in_flight_bytes")) > 0;
  });
  assert.equal(await all.metric("hookhaul_sweep_found_total"), 0);
});
