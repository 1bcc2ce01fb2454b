// Each limit is met exactly, and then passed by one.
import assert from "node:assert/strict";
import { test } from "node:test";

import { install } from "../support/index.js";
import { refused } from "./refusal.js";
import { NOWHERE, numbered } from "./scenes.js";

const MIB = 1 << 20;

const { api } = await (await install({ MAX_ENDPOINTS_PER_APP: "5" })).start("ingest");
const app = await api.createApp();
const { id } = await app.addEndpoint(NOWHERE);

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const eventOf = (payload) => `{"event_name": "a", "payload": ${payload}}`;
const textOf = (bytes) => `"${"x".repeat(bytes - 2)}"`;
const subscribedTo = (subscriptions) => ({ subscriptions });
const edit = `PATCH /endpoints/${id}`;

/** The limit, the route, a body of a given size, and the refusal. */
const LIMITS = {
  "payload bytes": [MIB, "POST /trigger", (n) => eventOf(textOf(n)), 413, /MAX_PAYLOAD_BYTES/],
  "payload nesting": [100, "POST /trigger", (n) => eventOf(nested(n)), 400, /100/],
  "event name bytes": [
    256,
    "POST /trigger",
    (n) => ({ event_name: "é".padEnd(n - 1, "x"), payload: {} }),
    400,
    /event_name.*256/,
  ],
  "events in a batch": [
    1000,
    "POST /trigger/batch",
    (n) => `{"events": [${Array(n).fill(eventOf("1"))}]}`,
    400,
    /events.*1,?000/,
  ],
  "batch bytes": [
    16 * MIB,
    "POST /trigger/batch",
    (n) => `{"events": [${eventOf("1")}]}`.padEnd(n),
    413,
    /16 MiB|16777216/,
  ],
  "body bytes": [MIB, "PATCH", (n) => "{}".padEnd(n), 413, /1 MiB|1048576/],
  subscriptions: [
    1000,
    edit,
    (count) => subscribedTo(numbered(count).map(({ n }) => ({ event_name: `e${n}` }))),
    400,
    /subscriptions.*1,?000/,
  ],
  "filter bytes": [
    8192,
    edit,
    (n) => subscribedTo([{ event_name: "*", filter_rules: { a: "x".repeat(n - 8) } }]),
    400,
    /filter_rules.*(8 KiB|8192)/,
  ],
  attempts: [32, edit, (n) => ({ max_retries: n }), 400, /max_retries.*32/],
  timeout: [60, edit, (n) => ({ timeout_seconds: n }), 400, /timeout_seconds.*60/],
};

for (const [name, [limit, route, bodyOf, status, cause]] of Object.entries(LIMITS)) {
  test(`${name}: ${limit}`, async () => {
    const [method, path = ""] = route.split(" ");
    const atLimit = await app.request(method, path, { body: bodyOf(limit) });
    assert.equal(atLimit.status, 200, atLimit.text);
    await refused(app, route, bodyOf(limit + 1), status, cause);
  });
}

test("nesting far too deep is refused wherever JSON is free", async () => {
  const deep = `{"a": ${nested(100_000)}}`;
  const filter = `{"subscriptions": [{"event_name": "*", "filter_rules": ${deep}}]}`;
  const definition = `{"name": "a", "description": "", "schema": ${deep}}`;
  const catalog = `{"slug": "deep", "name": "Deep", "events": [${definition}]}`;

  await refused(app, "POST /trigger", eventOf(deep), 400, /nest/);
  await refused(app, `POST /endpoints/${id}/test`, eventOf(deep), 400, /nest/);
  await refused(app, edit, filter, 400, /nest|8 KiB|8192/);
  await refused(api, "POST /webhooks/event-catalogs", catalog, 400, /nest/);
});

test("slug length: 64", async () => {
  await api.createApp({ app_slug: "s".repeat(64) });
  await refused(api, "POST /webhooks/apps", { name: "x", app_slug: "s".repeat(65) }, 400, /64/);
});

test("rows in a page: 500", async () => {
  const { data, limit } = await app.get("/deliveries", { limit: 501 });
  assert.deepEqual([data.length, limit], [500, 500]);
});

test("timeseries points: 2000", async () => {
  const minutes = (count) => {
    const end = new Date(Date.UTC(2026, 0, 1, 0, count - 1, 30)).toISOString();
    return `/timeseries?interval=minute&start_date=2026-01-01&end_date=${end}`;
  };
  assert.equal((await app.get(minutes(2000))).data.length, 2000);
  await refused(app, `GET ${minutes(2001)}`, undefined, 400, /2,?000/);
  await refused(app, `GET ${minutes(4e9)}`, undefined, 400, /2,?000/);
});

test("endpoints in an app, however many are made at once; a deleted one makes room", async () => {
  const crowded = await api.createApp();
  const body = { url: NOWHERE, subscriptions: [{ event_name: "*" }] };
  await Promise.all(numbered(12).map(() => crowded.request("POST", "/endpoints", { body })));

  const endpoints = await crowded.list("/endpoints");
  assert.equal(endpoints.length, 5);
  await refused(crowded, "POST /endpoints", body, 400, /MAX_ENDPOINTS_PER_APP/);
  await crowded.delete(`/endpoints/${endpoints[0].id}`);
  await crowded.post("/endpoints", body);
});
