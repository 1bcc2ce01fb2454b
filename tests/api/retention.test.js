import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install } from "../support/index.js";
import {
  appWithEndpoint,
  assertHas,
  awaitingRetry,
  column,
  deliverAll,
  numbered,
  tablesHolding,
} from "./scenes.js";

// History is made first, and the scheduler that removes it comes later.
const hookhaul = await install({ RETRY_DELAYS: "1h", RETENTION: "2s" });
const [ingest] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
const { api } = ingest;

const { app } = await appWithEndpoint(api);
await deliverAll(app, [...numbered(999), { answer: 400, note: "a-payload-to-forget" }]);
const keyed = await app.trigger("keyed", {}, "key");
await app.finished(keyed.delivery_ids[0]);
const [waiting] = (await app.trigger("waiting", { answer: 503 })).delivery_ids;
await awaitingRetry(app, waiting);

const unheard = await api.createApp();
await unheard.trigger();

const disabled = await appWithEndpoint(api);
const { delivery_id: held } = await disabled.app.deliver();
await disabled.app.patch(`/endpoints/${disabled.endpoint.id}`, { is_active: false });
await disabled.app.post(`/deliveries/${held}/retry`);

await hookhaul.broker.publish("nobody.home", {});

await Promise.all([hookhaul.start("scheduler"), hookhaul.start("scheduler")]);

test("finished deliveries go with their events and attempts; a waiting one stays", async () => {
  await eventually(async () => {
    assert.deepEqual(column(await app.list("/messages"), "event_name"), ["waiting"]);
  });

  assert.deepEqual(column(await app.list("/deliveries"), "delivery_id"), [waiting]);
  assertHas(await app.get(`/deliveries/${waiting}`), {
    status: "pending",
    payload: { answer: 503 },
  });
  assert.deepEqual(await tablesHolding(hookhaul, "a-payload-to-forget"), []);
  await eventually(async () => (await hookhaul.query("TABLE attempts")).length === 1);
});

test("an idempotency key outlives its event", async () => {
  assert.deepEqual(await app.trigger("keyed", {}, "key"), { ...keyed, duplicate: true });
});

test("an event that matched nothing goes", async () => {
  await eventually(async () => assert.deepEqual(await unheard.list("/messages"), []));
});

test("a delivery that is held for too long expires", async () => {
  const expired = { failure_reasons: [{ reason: "held too long", count: 1 }] };
  await eventually(async () => assertHas(await disabled.app.get("/analytics"), expired));
  assert.equal(disabled.receiver.requests.length, 1);
});

test("a rejected message goes", async () => {
  const { broker } = hookhaul;
  const refusals = () => ingest.metric("hookhaul_events_refused_total", { source: "amqp" });

  await eventually(async () => (await refusals()) === 1);
  await eventually(async () => (await broker.queue("ingest.rejected")).messageCount === 0);
});
