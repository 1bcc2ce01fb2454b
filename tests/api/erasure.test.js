import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { eventually, startHookhaul } from "../support/index.js";
import { refused } from "./refusal.js";
import {
  appWithEndpoint,
  asAsked,
  assertHas,
  awaitingRetry,
  column,
  deliverAll,
  LONG_AGO,
  numbered,
  replayed,
  tablesHolding,
} from "./scenes.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "1h" });
const { api } = hookhaul;

// Short, so that an answer is not packed and `tablesHolding` can see into it.
const personalData = () => randomUUID().slice(-12);
const echoing = (request) => {
  const { personal = "" } = request.json.data;
  return { status: asAsked(request), headers: { "x-echo": personal }, body: personal };
};

test("erasing an event removes its payload and responses, and ends what waits", async () => {
  const { app, receiver } = await appWithEndpoint(api, echoing);
  const personal = personalData();
  const kept = await app.deliver("kept", { answer: 200 });
  const { event_id: id, delivery_ids } = await app.trigger("a", { personal, answer: 503 }, "key");
  const [waiting] = delivery_ids;
  await awaitingRetry(app, waiting);
  assert.deepEqual((await tablesHolding(hookhaul, personal)).sort(), ["attempts", "events"]);

  await app.delete(`/messages/${id}`);

  assert.deepEqual(await tablesHolding(hookhaul, personal), []);
  const event = await app.get(`/messages/${id}`);
  assert.ok(event.payload === null && Date.parse(event.erased_at) > 0, JSON.stringify(event));
  assertHas(await app.finished(waiting), {
    status: "failed",
    payload: null,
    error: "event erased",
  });
  await refused(app, `POST /deliveries/${waiting}/retry`, undefined, 409, /erased/);
  await replayed(app, await app.post("/deliveries/replay", { start_date: LONG_AGO }));
  assert.deepEqual(column(receiver.requests, "id"), [kept.event_id, id, kept.event_id]);
});

test("an answer that arrives after the erasure is not stored", async () => {
  let answer;
  const held = new Promise((resolve) => (answer = resolve));
  const slowly = (request) => held.then(() => echoing(request));
  const { app, receiver } = await appWithEndpoint(api, slowly);
  const personal = personalData();
  const { event_id: id } = await app.trigger("a", { personal });
  await receiver.received();

  await app.delete(`/messages/${id}`);
  answer();

  await app.deliver();
  await eventually(
    async () => (await hookhaul.role.metric("hookhaul_dispatcher_slots_in_use")) === 0,
  );
  assert.deepEqual(await tablesHolding(hookhaul, personal), []);
});

test("deleting an endpoint ends each waiting delivery once, and keeps its history", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, undefined, { ordered: true });
  const { delivery_id: delivered } = await app.deliver();
  const { delivery_ids: head } = await app.trigger("a", { answer: 503 });
  await awaitingRetry(app, head[0]);
  await app.triggerBatch(numbered(30).map((payload) => ({ event_name: "a", payload })));

  await app.delete(`/endpoints/${endpoint.id}`);

  await app.drained();
  const failed = await app.list("/deliveries", { status: "failed", endpoint_id: endpoint.id });
  assert.deepEqual(column(failed, "error"), Array(31).fill("endpoint deleted"));
  assert.equal(receiver.requests.length, 2);
  assert.equal((await app.attempts(delivered)).length, 1);
  await refused(app, `GET /endpoints/${endpoint.id}`, undefined, 404);
  await refused(app, `POST /deliveries/${delivered}/retry`, undefined, 409, /endpoint/);
  await eventually(async () => assertHas(await app.get("/analytics"), { failed_deliveries: 31 }));
});

test("deleting an app stops it and removes all its data; its slug inherits nothing", async () => {
  const { app, endpoint } = await appWithEndpoint(api, echoing);
  const neighbour = await appWithEndpoint(api);
  const kept = await neighbour.app.deliver();
  const personal = personalData();
  await deliverAll(app, [{ personal }, { personal, answer: 400 }]);
  await replayed(app, await app.post("/deliveries/replay", { start_date: LONG_AGO }));
  const waiting = await app.trigger("a", { personal, answer: 503 }, "key");
  await awaitingRetry(app, waiting.delivery_ids[0]);
  await api.post("/keys", { name: personal, scope: "read", app_slug: app.slug });
  const [{ id }] = await hookhaul.query("SELECT id FROM apps WHERE slug = $1", [app.slug]);

  await app.delete("");

  await refused(app, "POST /trigger", { event_name: "a", payload: {} }, 404);
  await refused(app, "GET /jwks.json", undefined, 404);
  await refused(api, `POST /webhooks/endpoints/${endpoint.id}/reactivate`, undefined, 404);
  const heir = await api.createApp({ app_slug: app.slug });
  assert.notEqual(heir.created.signing_secret, app.created.signing_secret);
  for (const path of ["/endpoints", "/messages", "/deliveries", "/deliveries/replay"]) {
    assert.deepEqual(await heir.list(path), []);
  }
  assertHas(await heir.get("/stats"), { total_deliveries: 0 });
  assertHas(await heir.trigger("a", {}, "key"), { duplicate: false, delivered_count: 0 });

  // The app's own row stays for a while, in case an attempt is still under way.
  await hookhaul.query("UPDATE apps SET deleted_at = deleted_at - interval '1 hour'");
  for (const trace of [id, personal]) {
    await eventually(async () => assert.deepEqual(await tablesHolding(hookhaul, trace), []));
  }
  assert.deepEqual(await neighbour.app.get(`/deliveries/${kept.delivery_id}`), kept);
});

test("the built-in app cannot be deleted", async () => {
  await refused(api, "DELETE /webhooks/apps/hookhaul", undefined, 409, /built/);
});
