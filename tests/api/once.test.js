import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { assertRefusal } from "./refusal.js";
import { column, LONG_AGO, NOWHERE, tablesHolding } from "./scenes.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const second = await hookhaul.start("ingest");
const { slug } = await api.createApp();
const A = `/webhooks/apps/${slug}`;

const event = { event_name: "a", payload: {} };
const endpoint = { url: NOWHERE, subscriptions: [{ event_name: "none" }] };

for (const [path, body, list = path, made = 1] of [
  ["/webhooks/apps", { name: "Made" }],
  ["/keys", { name: "made", scope: "read" }],
  ["/webhooks/event-catalogs", { slug: "made", name: "Made", events: [] }],
  [`${A}/endpoints`, endpoint],
  [`${A}/deliveries/replay`, { start_date: LONG_AGO }],
  [`${A}/trigger/batch`, { events: [event, event] }, `${A}/messages`, 2],
]) {
  test(`POST ${path.replace(slug, "A")} acts once under one Idempotency-Key, on any replica`, async () => {
    const before = await api.list(list);
    const post = (client) => client.post(path, body, { "idempotency-key": "once" });
    const answers = await Promise.all([api, second.api, api].map(post));
    answers.push(await post(second.api));

    const essence = (answer) => (answer.data ? column(answer.data, "event_id") : answer);
    for (const answer of answers) assert.deepEqual(essence(answer), essence(answers[0]));
    assert.equal((await api.list(list)).length, before.length + made);
  });
}

test("the same key with another body is a conflict, but a refusal does not spend it", async () => {
  const headers = { "idempotency-key": "second" };
  const post = (body) => api.request("POST", `${A}/endpoints`, { body, headers });

  assertRefusal(await post({ ...endpoint, url: "nonsense" }), 400);
  assert.equal((await post(endpoint)).status, 200);
  assertRefusal(await post({ ...endpoint, description: "Other" }), 409, /already used/);
});

test("a kept answer that holds a secret is stored sealed", async () => {
  const { key } = await api.post("/keys", { name: "k", scope: "read" }, { "idempotency-key": "k" });
  assert.deepEqual(await tablesHolding(hookhaul, key), []);
});
