import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { eventually, Gate, startHookhaul, startReceiver } from "./rig/index.js";

// The contract gives dispatchers this long to see an edit.
const EDITS_APPLY_MS = 1000;
const { api } = await startHookhaul();

/** An endpoint with one delivery under way, or past, and a second one behind it. */
async function twoDeliveries(answer, fields) {
  const app = await api.createApp();
  const receiver = await startReceiver(answer);
  const endpoint = await app.addEndpoint(receiver.url, { timeout_seconds: 60, ...fields });
  const [first] = (await app.trigger()).delivery_ids;
  await receiver.received(1);
  const [second] = (await app.trigger()).delivery_ids;
  return { app, receiver, first, second, path: `/endpoints/${endpoint.id}` };
}

function held(app, id, reason) {
  return eventually(async () => {
    const [listed] = await app.list("/deliveries", { status: "pending" });
    for (const delivery of [listed, await app.get(`/deliveries/${id}`)]) {
      assert.equal(delivery.status, "pending");
      assert.equal(delivery.hold_reason, reason);
      assert.equal(delivery.attempt_number, 0);
    }
  });
}

async function released(app, id) {
  const delivery = await app.finished(id);
  assert.equal(delivery.status, "delivered");
  assert.equal(delivery.attempt_number, 1);
  assert.equal(delivery.hold_reason, null);
}

test("rate_limit", async () => {
  const limit = { rate_limit_config: { max_requests: 1, duration_ms: 3_600_000 } };
  const { app, second, path } = await twoDeliveries(200, limit);
  await held(app, second, "rate_limit");
  await app.patch(path, { rate_limit_config: { max_requests: 2, duration_ms: 3_600_000 } });
  await released(app, second);
});

test("max_concurrency", async () => {
  const gate = new Gate().shut();
  const { app, first, second } = await twoDeliveries(gate.answer, { max_concurrency: 1 });
  await held(app, second, "max_concurrency");
  assert.equal((await app.get(`/deliveries/${first}`)).hold_reason, null);
  gate.open();
  await released(app, second);
});

test("ordered, behind a delivery that awaits its retry", async () => {
  const { app, receiver, first, second } = await twoDeliveries(503, { ordered: true });
  await eventually(async () => (await app.attempts(first)).length > 0);
  await held(app, second, "ordered");
  assert.equal((await app.get(`/deliveries/${first}`)).hold_reason, null);

  receiver.answer = 200;
  await app.post(`/deliveries/${first}/retry`);
  await released(app, second);
});

for (const reason of ["endpoint_disabled", "app_inactive"]) {
  test(reason, async () => {
    const gate = new Gate().shut();
    const { app, first, second, path } = await twoDeliveries(gate.answer, { max_concurrency: 1 });
    const switched = reason === "app_inactive" ? "" : path;
    await app.patch(switched, { is_active: false });
    await sleep(EDITS_APPLY_MS);
    gate.open();
    await released(app, first);
    await held(app, second, reason);

    await app.patch(switched, { is_active: true });
    await released(app, second);
  });
}
