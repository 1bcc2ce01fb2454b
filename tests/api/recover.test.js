import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
import { appWithEndpoint, assertHas, awaitingRetry, LONG_AGO, replayed } from "./scenes.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "1h" });

test("one call sends what an endpoint failed, let expire or missed, and nothing else", async () => {
  const subscriptions = [{ event_name: "*", filter_rules: { wanted: { $exists: false } } }];
  const { app, endpoint, receiver } = await appWithEndpoint(api, undefined, {
    max_retries: 1,
    subscriptions,
  });
  const path = `/endpoints/${endpoint.id}`;
  await app.deliver("too.old", { answer: 400 });
  const { timestamp: since } = await app.deliver("delivered");
  const bystander = await startReceiver(400);
  await app.addEndpoint(bystander.url);
  for (const [name, answer] of Object.entries({ expired: 503, failed: 400, gone: 410 })) {
    await app.trigger(name, { answer });
    await app.drained();
  }
  await eventually(async () => (await app.get(path)).auto_disabled);
  await app.trigger("missed");
  await app.trigger("filtered", { wanted: false });
  await app.drained();
  Object.assign(receiver, { answer: 200, requests: [] });

  assertHas(await app.post(`${path}/recover`, { since, dry_run: true }), {
    total_count: 4,
    task_id: null,
  });
  assert.equal((await app.get(path)).is_active, false);
  assert.deepEqual(await app.list("/deliveries/replay"), []);

  await replayed(app, await app.post(`${path}/recover`, { since }));

  const sent = receiver.requests.map(({ json }) => json.type);
  assert.deepEqual(sent.sort(), ["expired", "failed", "gone", "missed"]);
  assert.equal(bystander.requests.length, 5);
  const healthy = { is_active: true, auto_disabled: false, auto_disabled_at: null };
  assertHas(await app.get(path), { ...healthy, failure_count: 0 });
  assertHas(await app.post(`${path}/recover`, { since, dry_run: true }), { total_count: 0 });
});

test("it releases held deliveries, without sending them twice", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, 503);
  const [id] = (await app.trigger()).delivery_ids;
  await awaitingRetry(app, id);
  await app.patch(`/endpoints/${endpoint.id}`, { is_active: false });
  await app.post(`/deliveries/${id}/retry`);
  receiver.answer = 200;

  await replayed(app, await app.post(`/endpoints/${endpoint.id}/recover`, { since: LONG_AGO }));

  assertHas(await app.finished(id), { status: "delivered", attempt_number: 2 });
});
