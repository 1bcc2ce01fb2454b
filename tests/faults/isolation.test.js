import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Gate,
  install,
  Load,
  overHttp,
  startReceiver,
  startRoles,
  unhurried,
} from "./rig/index.js";

const SLOTS = 64;

/** An app with `count` endpoints that never answer, each with a backlog. */
async function hangEndpoints(api, count, backlog, payload = {}) {
  const gate = new Gate().shut();
  const receiver = await startReceiver(gate.answer);
  const app = await api.createApp();
  for (let made = 0; made < count; made += 1) {
    await app.addEndpoint(receiver.url, { timeout_seconds: 60 });
  }
  await app.triggerBatch(Array(backlog).fill({ event_name: "order.created", payload }));
  await gate.holding(count);
  return { gate, receiver, app };
}

// The hung requests would end after 60 s, so a wait for less shows that nothing depended on that.
const BEFORE_ANY_TIMEOUT = { timeout: 40_000 };

test("hung endpoints that want every slot leave room for a healthy one", async (t) => {
  const { ingest, app, ledger } = await startRoles(await install({ DISPATCH_SLOTS: SLOTS }));
  await ledger.addEndpoint();
  const hung = await hangEndpoints(ingest.api, 20, 100);

  const load = new Load(ledger, [overHttp(app)]);
  await load.more(60);
  await ledger.caughtUp(BEFORE_ANY_TIMEOUT);
  await load.finish(t);
  assert.ok(hung.gate.peak < SLOTS, `${hung.gate.peak} requests were open`);
  assert.equal(hung.gate.waiting.size, hung.receiver.requests.length);
});

test("large payloads to hung endpoints leave room for another large one", async () => {
  const { ingest, dispatcher, app } = await startRoles(await install());
  const payload = { filler: "x".repeat(1_000_000) };
  await hangEndpoints(ingest.api, 30, 10, payload);

  await app.addEndpoint((await startReceiver()).url);
  const [id] = (await app.trigger("order.created", payload)).delivery_ids;
  assert.equal((await app.finished(id, BEFORE_ANY_TIMEOUT)).status, "delivered");
  assert.ok((await dispatcher.metric("hookhaul_dispatcher_in_flight_bytes")) <= 128 * 2 ** 20);
});

test("a deep backlog to one endpoint is not in front of another's event", async () => {
  const { ingest, app } = await startRoles(await install({ DISPATCH_SLOTS: 16 }));
  const busy = await ingest.api.createApp();
  const behind = await startReceiver(unhurried);
  await busy.addEndpoint(behind.url);
  await app.addEndpoint((await startReceiver()).url);
  const events = Array(1000).fill({ event_name: "order.created", payload: {} });
  for (let batch = 0; batch < 5; batch += 1) await busy.triggerBatch(events);

  assert.equal((await app.deliver()).status, "delivered");
  assert.ok(behind.requests.length < 4000, `it came after ${behind.requests.length} others`);
  await busy.delete("");
});
