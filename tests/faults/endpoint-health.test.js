import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, Gate, startHookhaul, startReceiver } from "./rig/index.js";

const settings = { RETRY_DELAYS: "200ms", AUTO_DISABLE_FAILURES: 3, AUTO_DISABLE_AFTER: "1ms" };
const eager = await startHookhaul(settings);
const patient = await startHookhaul({ ...settings, AUTO_DISABLE_AFTER: "24h" });

async function endpointAnswering({ api }, answer, fields) {
  const app = await api.createApp();
  const receiver = await startReceiver(answer);
  const { id } = await app.addEndpoint(receiver.url, fields);

  const becomes = (expected) =>
    eventually(async () => {
      const endpoint = await app.get(`/endpoints/${id}`);
      assert.deepEqual(endpoint, { ...endpoint, ...expected });
      return endpoint;
    });
  return { app, receiver, id, becomes };
}

const DISABLED = { is_active: false, auto_disabled: true };

test("failure_count counts failed attempts since the last success", async () => {
  const { app, receiver, becomes } = await endpointAnswering(patient, 503, { max_retries: 2 });
  assert.equal((await app.deliver()).status, "expired");
  assert.ok((await becomes({ failure_count: 2 })).last_failure_at);
  receiver.answer = 400;
  await app.deliver();
  await becomes({ failure_count: 3 });
  receiver.answer = 200;
  await app.deliver();
  await becomes({ failure_count: 0 });
});

test("many failures in a short time disable nothing", async () => {
  const { app, becomes } = await endpointAnswering(patient, 503, { max_retries: 6 });
  await app.deliver();
  await becomes({ failure_count: 6, is_active: true, auto_disabled: false });
});

test("few failures over a long time disable nothing, and a success starts the count anew", async () => {
  const { app, receiver, becomes } = await endpointAnswering(eager, 503, { max_retries: 2 });
  for (const answer of [503, 200, 503]) {
    receiver.answer = answer;
    await app.deliver();
  }
  await becomes({ failure_count: 2, is_active: true });
});

test("both thresholds disable it, and what waits is held until reactivation", async () => {
  const { app, receiver, id, becomes } = await endpointAnswering(eager, 503, { max_retries: 32 });
  const [waiting] = (await app.trigger()).delivery_ids;
  assert.ok((await becomes(DISABLED)).auto_disabled_at);
  await eventually(async () => {
    assert.equal((await app.get(`/deliveries/${waiting}`)).hold_reason, "endpoint_disabled");
  });
  await eventually(async () => (await eager.role.metric("hookhaul_disabled_endpoints")) > 0);
  assert.equal(receiver.requests.length, 3);

  const gate = new Gate().shut();
  receiver.answer = gate.answer;
  await eager.api.post(`/webhooks/endpoints/${id}/reactivate`);
  await becomes({
    is_active: true,
    auto_disabled: false,
    auto_disabled_at: null,
    failure_count: 0,
  });
  gate.open();
  const delivery = await app.finished(waiting);
  assert.deepEqual([delivery.status, delivery.attempt_number], ["delivered", 4]);
});

test("a 410 disables it at once; events are then missed, and recover sends them", async () => {
  const { app, receiver, id, becomes } = await endpointAnswering(patient, 200);
  const since = new Date(Date.now() - 60_000).toISOString();
  await app.deliver();
  receiver.answer = 410;
  const gone = await app.deliver();
  assert.deepEqual([gone.status, gone.attempt_number], ["failed", 1]);
  await becomes(DISABLED);

  const missed = await app.trigger();
  assert.deepEqual(missed.delivery_ids, []);
  const { skipped } = await app.get(`/messages/${missed.event_id}`);
  assert.deepEqual(skipped, [{ endpoint_id: id, reason: "endpoint_disabled" }]);

  receiver.answer = 200;
  const { task_id: task } = await app.post(`/endpoints/${id}/recover`, { since });
  await eventually(
    async () => (await app.get(`/deliveries/replay/${task}`)).status === "completed",
  );
  await app.drained();
  const resent = receiver.requests.slice(2).map((request) => request.id);
  assert.deepEqual(resent.sort(), [gone.event_id, missed.event_id]);
});

test("a delivery held for longer than RETENTION expires", async () => {
  const hookhaul = await startHookhaul({ RETENTION: "3s" });
  const operations = await startReceiver();
  await hookhaul.api.post("/webhooks/apps/hookhaul/endpoints", {
    url: operations.url,
    subscriptions: [{ event_name: "delivery.expired" }],
  });
  const limit = { rate_limit_config: { max_requests: 1, duration_ms: 3_600_000 } };
  const { app, receiver } = await endpointAnswering(hookhaul, 200, limit);
  await app.deliver();
  const [held] = (await app.trigger()).delivery_ids;

  const [notice] = await operations.received(1);
  assert.equal(notice.json.data.delivery_id, held);
  assert.equal(receiver.requests.length, 1);
});
