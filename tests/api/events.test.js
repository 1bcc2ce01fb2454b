import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";
import { assertHas, column, LONG_AGO } from "./scenes.js";

const { api } = await startHookhaul();

test("an event shows its deliveries, and why each other endpoint was skipped", async () => {
  const { url } = await startReceiver();
  const app = await api.createApp();
  const subscribing = (subscription) => app.addEndpoint(url, { subscriptions: [subscription] });
  const served = await app.addEndpoint(url);
  const filtered = await subscribing({ event_name: "*", filter_rules: { total: 0 } });
  const elsewhere = await subscribing({ event_name: "invoice.*" });
  const disabled = await app.addEndpoint(url);
  await app.patch(`/endpoints/${disabled.id}`, { is_active: false });

  const { event_id: id, delivery_id: deliveryId } = await app.deliver("order.paid", { total: 5 });
  // What is told is what happened then, whatever has changed since.
  await app.patch(`/endpoints/${disabled.id}`, { is_active: true });
  await app.patch(`/endpoints/${filtered.id}`, { subscriptions: [{ event_name: "*" }] });
  await app.addEndpoint(url);

  const event = await app.get(`/messages/${id}`);
  assertHas(event, { event_name: "order.paid", payload: { total: 5 }, erased_at: null });
  assert.deepEqual(column(event.deliveries, "delivery_id"), [deliveryId]);
  assertHas(event.deliveries[0], { endpoint_id: served.id, status: "delivered" });
  assert.deepEqual(Object.fromEntries(event.skipped.map((s) => [s.endpoint_id, s.reason])), {
    [filtered.id]: "filtered",
    [elsewhere.id]: "not_subscribed",
    [disabled.id]: "endpoint_disabled",
  });
});

test("events are found by name, key and text, matched or not", async () => {
  const app = await api.createApp();
  const paid = await app.trigger("invoice.paid", { note: "100% in €" }, "key-1");
  const sent = await app.trigger("invoice.sent", { note: "1000 in $", nul: "a\0b" });
  const found = async (query) => column(await app.list("/messages", query), "event_id");
  const containing = (text) => found({ payload_contains: text, since: LONG_AGO });

  assert.deepEqual(await found({}), [sent.event_id, paid.event_id]);
  assert.deepEqual(await found({ event_name: "invoice.sent" }), [sent.event_id]);
  assert.deepEqual(await found({ idempotency_key: "key-1" }), [paid.event_id]);
  assert.deepEqual(await found({ idempotency_key: "key-1", event_name: "invoice.sent" }), []);
  assert.deepEqual(await containing("100%"), [paid.event_id]);
  assert.deepEqual(await containing("€"), [paid.event_id]);
  assert.deepEqual(await containing("1_0"), []);
  await refused(app, "GET /messages?payload_contains=x", undefined, 400, /since/);
});
