import assert from "node:assert/strict";
import { test } from "node:test";

import { Api, eventually, startHookhaul, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, assertHas, column, LONG_AGO, replayed } from "./scenes.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "250ms" });
const { api, broker } = hookhaul;

const trigger = (app, options) =>
  app.post("/trigger", { event_name: "a", payload: {}, ...options });
const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

test("an endpoint with channels gets only events that share one, in a recovery too", async () => {
  const [app, receiver] = [await api.createApp(), await startReceiver()];
  await app.addEndpoint(`${receiver.url}/all`);
  const { id } = await app.addEndpoint(`${receiver.url}/eu`, { channels: ["eu", "uk"] });
  const events = [];
  for (const channels of [["us", "uk"], ["us"], undefined])
    events.push(await trigger(app, { channels }));
  await app.drained();
  await replayed(app, await app.post(`/endpoints/${id}/recover`, { since: LONG_AGO }));

  const at = (path) =>
    column(
      receiver.requests.filter((request) => request.path === path),
      "id",
    );
  assert.deepEqual(at("/eu"), [events[0].event_id]);
  assert.deepEqual(at("/all").sort(), column(events, "event_id"));
  assertHas(await app.get(`/messages/${events[0].event_id}`), { channels: ["us", "uk"] });
});

test("a tag finds its events in one app or in all, and is only ever text", async () => {
  const [first, second] = [await api.createApp(), await api.createApp()];
  const tag = String.raw`order "7", {größer} \ NULL`;
  const ids = [];
  for (const app of [first, second, first])
    ids.unshift((await trigger(app, { tags: ["x", tag] })).event_id);
  await trigger(first, { tags: ["order"] });

  assert.deepEqual(column(await first.list("/messages", { tag }), "event_id"), [ids[0], ids[2]]);
  const everywhere = await api.list("/webhooks/messages", { tag, limit: 2 });
  assert.deepEqual(column(everywhere, "event_id"), ids);
  assertHas(everywhere[1], { app_slug: second.slug, tags: ["x", tag] });

  const { key } = await api.post("/keys", { name: "b", scope: "read", app_slug: second.slug });
  const bound = new Api(api.url, key);
  assert.deepEqual(column(await bound.list("/webhooks/messages", { tag }), "event_id"), [ids[1]]);
  await first.delete(`/messages/${ids[0]}`);
  await second.delete("");
  assert.deepEqual(column(await api.list("/webhooks/messages", { tag }), "event_id"), [ids[2]]);
});

test("a scheduled event waits for its time, holds up no other, and erasing cancels it", async () => {
  const arrivals = [];
  const { app, receiver } = await appWithEndpoint(api, () => {
    arrivals.push(Date.now());
    return 200;
  });
  const distant = await trigger(app, { deliver_at: inSeconds(29 * 86_400) });
  const deliver_at = inSeconds(3);
  const soon = await trigger(app, { deliver_at });
  const past = await trigger(app, { deliver_at: LONG_AGO });

  assert.deepEqual(column(await receiver.received(2), "id").sort(), [soon.event_id, past.event_id]);
  const place = receiver.requests.findIndex(({ id }) => id === soon.event_id);
  assert.ok(arrivals[place] >= Date.parse(deliver_at));
  const [waiting] = distant.delivery_ids;
  assertHas(await app.get(`/deliveries/${waiting}`), {
    status: "pending",
    hold_reason: "scheduled",
  });
  await app.delete(`/messages/${distant.event_id}`);
  assertHas(await app.finished(waiting), { status: "failed", error: "event erased" });
});

test("over AMQP they are headers: lists, or text with commas", async () => {
  const app = await api.createApp();
  const at = new Date(Math.round(Date.now() / 1000 + 3600) * 1000);
  const forms = [
    [["eu", "uk"], ["o-1", "o 2"], "7", at.toISOString()],
    ["eu, uk", "o-1,o 2,", 7, at / 1000],
    ["eu,uk", ["o-1", "o 2"], Buffer.from("7"), { "!": "timestamp", value: at / 1000 }],
  ];
  const names = ["channels", "tags", "ordering-key", "deliver-at"].map(
    (name) => `x-hookhaul-${name}`,
  );
  for (const values of forms) {
    const headers = Object.fromEntries(names.map((name, place) => [name, values[place]]));
    await broker.publish(`${app.slug}.a`, {}, { headers });
  }
  await broker.publish(`${app.slug}.a`, {}, { headers: { "x-hookhaul-deliver-at": "soon" } });

  const [{ properties }] = await broker.take("ingest.rejected");
  assert.match(JSON.stringify(properties.headers), /x-hookhaul-deliver-at: /);
  await eventually(async () => (await app.list("/messages")).length === forms.length);
  for (const event of await app.list("/messages")) {
    assertHas(event, { channels: ["eu", "uk"], tags: ["o-1", "o 2"], ordering_key: "7" });
    assert.deepEqual(new Date(event.deliver_at), at);
  }
});

const ELEVEN = [..."abcdefghijk"];
for (const [options, cause] of [
  [{ channels: ELEVEN }, /channels.*10/],
  [{ channels: "eu" }, /channels/],
  [{ tags: ELEVEN }, /tags.*10/],
  [{ tags: ["a", ""] }, /tags\[1\]/],
  [{ tags: ["a\0"] }, /tags\[0\]/],
  [{ ordering_key: "k".repeat(257) }, /ordering_key.*256/],
  [{ deliver_at: "2200-01-01T00:00:00Z" }, /deliver_at.*30 days/],
  [{ deliver_at: "tomorrow" }, /deliver_at/],
]) {
  test(`refused: ${JSON.stringify(options).slice(0, 60)}`, async () => {
    const [app, event] = [await api.createApp(), { event_name: "a", payload: {}, ...options }];
    await refused(app, "POST /trigger", event, 400, cause);
    await refused(app, "POST /trigger/batch", { events: [event] }, 400, /events\[0\]/, cause);
    await refused(api, "POST /webhooks/broadcast", event, 400, cause);
  });
}

test("an attempt keeps where it went, why it was made, and what to do about it", async () => {
  const statuses = [503, 401];
  const { app, endpoint, receiver } = await appWithEndpoint(api, () => statuses.shift() ?? 200);
  const { delivery_id: id } = await app.deliver();
  const url = `${receiver.url}/new?token=1`;
  await app.patch(`/endpoints/${endpoint.id}`, { url: url.replace("//", "//user:hunter2@") });
  await app.post(`/deliveries/${id}/retry`);
  await receiver.received(3);
  await app.finished(id);

  const attempts = await app.attempts(id);
  assert.deepEqual(column(attempts, "url"), [`${receiver.url}/`, `${receiver.url}/`, url]);
  assert.deepEqual(column(attempts, "trigger"), ["scheduled", "scheduled", "manual"]);
  assert.match(attempts[1].advice, /credentials|signature/);
  assert.notEqual(attempts[0].advice, attempts[1].advice);
  assert.equal(attempts[2].advice, null);
});
