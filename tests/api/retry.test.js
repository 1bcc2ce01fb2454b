import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, verifyJwt } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, assertHas, awaitingRetry, column } from "./scenes.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "100ms,1h" });

async function retried(app, id) {
  await app.post(`/deliveries/${id}/retry`);
  return app.finished(id);
}

test("two manual retries of a success are two more sends, with the same ids", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const { delivery_id: id, event_id: eventId } = await app.deliver();

  await retried(app, id);
  assertHas(await retried(app, id), { status: "delivered", attempt_number: 3 });

  assert.deepEqual(column(receiver.requests, "id"), [eventId, eventId, eventId]);
  for (const request of receiver.requests) {
    assert.equal(verifyJwt(request, app.created.application_public_key_pem).jti, id);
  }
  assert.deepEqual(column(await app.list("/deliveries"), "delivery_id"), [id]);
});

test("a retry has a fresh schedule and allowance, and the attempts count on", async () => {
  const { app } = await appWithEndpoint(api, { status: 503, body: "busy" }, { max_retries: 2 });
  const { delivery_id: id } = await app.deliver();

  // Were the schedule not fresh, the fourth attempt would be an hour away.
  assertHas(await retried(app, id), { status: "expired", attempt_number: 4, next_retry_at: null });

  const attempts = await app.list(`/deliveries/${id}/attempts`, { limit: 3 });
  assert.deepEqual(column(attempts, "attempt_number"), [1, 2, 3, 4]);
  assertHas(attempts[3], { http_status_code: 503, response_body: "busy" });
});

test("a delivery that awaits its retry is sent now", async () => {
  const busy = { status: 503, headers: { "retry-after": "3600" } };
  const { app, receiver } = await appWithEndpoint(api, busy);
  const [id] = (await app.trigger()).delivery_ids;
  const waiting = await awaitingRetry(app, id);
  const wait = Date.parse(waiting.next_retry_at) - Date.parse(waiting.last_attempt_at);
  assert.ok(wait >= 3_600_000, JSON.stringify(waiting));

  receiver.answer = 200;

  assertHas(await retried(app, id), { status: "delivered", attempt_number: 2, error: null });
});

test("an attempt under way cannot be retried", async () => {
  const { app, receiver } = await appWithEndpoint(api, () => {});
  const [id] = (await app.trigger()).delivery_ids;
  await receiver.received();

  assert.deepEqual(column(await app.list("/deliveries", { status: "delivering" }), "delivery_id"), [
    id,
  ]);
  await refused(app, `POST /deliveries/${id}/retry`, undefined, 409, /under way/);
});

test("a retry to a disabled endpoint or inactive app is held until it is active", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const { delivery_id: id } = await app.deliver();

  for (const [path, reason] of [
    [`/endpoints/${endpoint.id}`, "endpoint_disabled"],
    ["", "app_inactive"],
  ]) {
    await app.patch(path, { is_active: false });
    await app.post(`/deliveries/${id}/retry`);
    assertHas(await app.get(`/deliveries/${id}`), { status: "pending", hold_reason: reason });

    await app.patch(path, { is_active: true });
    assertHas(await app.finished(id), { status: "delivered", hold_reason: null });
  }
  assert.equal((await app.attempts(id)).length, 3);
});
