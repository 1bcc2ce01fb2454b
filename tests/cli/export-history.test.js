import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver } from "../support/index.js";
import { assertFails, clientOf, jsonLines } from "./client.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "100ms" });
const client = clientOf(api);
const exported = async (app, ...flags) =>
  jsonLines(await client.text(["export", "history", app.slug, ...flags]));

test("a line holds an event with its deliveries and their attempts, as the API shows them", async () => {
  const app = await api.createApp();
  await app.addEndpoint((await startReceiver({ body: "thanks" })).url);
  await app.addEndpoint((await startReceiver(503)).url, { max_retries: 2 });
  const { event_id: id } = await app.post(
    "/trigger",
    '{"event_name": "a", "payload": {\r\n\t"n": 1.50,\n"t": "a\\nb"}}',
  );
  await app.post("/trigger", { event_name: "b", body: "<a>\n</a>", content_type: "text/xml" });
  const { event_id: erased } = await app.trigger();
  await app.drained();
  await app.delete(`/messages/${erased}`);

  const text = await client.text(["export", "history", app.slug]);
  const [first, second, third, ...more] = jsonLines(text);
  const event = await app.get(`/messages/${id}`);
  delete event.skipped;
  for (const delivery of event.deliveries)
    delivery.attempts = await app.attempts(delivery.delivery_id);
  assert.deepEqual(first, event);
  assert.deepEqual(
    first.deliveries.map(({ attempts }) => attempts.length),
    [1, 2],
  );
  assert.match(text, /"n": 1\.50/);
  assert.deepEqual([second.body, third.payload, more], ["<a>\n</a>", null, []]);
});

test("pages end by count and by weight, and lose nothing between them", async () => {
  const app = await api.createApp();
  const events = (count, filler) => Array(count).fill({ event_name: "a", payload: filler });
  const ids = [];
  for (const batch of [events(7, "x".repeat(900_000)), events(1000, 1), events(50, 2)]) {
    ids.push(...(await app.triggerBatch(batch)).map(({ event_id }) => event_id));
  }

  assert.equal((await app.get("/history")).data.length, 3);
  const all = await exported(app);
  assert.deepEqual(
    all.map(({ event_id }) => event_id),
    ids,
  );
  const { timestamp } = all[1007];
  assert.equal((await exported(app, "--since", timestamp)).length, 50);
  assert.equal((await exported(app, "--until", all[6].timestamp)).length, 7);
});

test("a wrong app or cursor is named", async () => {
  assertFails(await client.run(["export", "history", "nobody"]), 4, /no such app/);
  const { body } = await api.request("GET", "/webhooks/apps/hookhaul/history?cursor=evt_1-");
  assert.equal(body.details.field, "cursor");
});
