import assert from "node:assert/strict";
import { test } from "node:test";

import { install } from "../support/index.js";
import { assertRefusal, refused } from "./refusal.js";
import { LONG_AGO, NOWHERE } from "./scenes.js";

const { api } = await (await install()).start("ingest");
const app = await api.createApp();
const endpoint = await app.addEndpoint(NOWHERE);

test("the framework's own errors are JSON too", async () => {
  await refused(api, "GET /nowhere", undefined, 404);
  await refused(app, "GET /deliveries/not-an-id", undefined, 404);
  await refused(api, "GET /webhooks/apps/%FF", undefined, 404);
  await refused(app, "PUT /trigger", {}, 405);
  await refused(app, "PATCH", "{not json", 400, /JSON|line 1/);
  await refused(app, "PATCH", "[]", 400, /object/);
  await refused(app, "POST /trigger", undefined, 400, /body|event_name/);
  await refused(app, "PATCH", Buffer.from('{"name": "caf\xe9"}', "latin1"), 400, /UTF-8/);
});

test("an unknown field is named, however deep", async () => {
  const subscriptions = [{ event_name: "*", filter: {} }];

  await refused(app, "PATCH", { nmae: "x" }, 400, /nmae/);
  await refused(app, "POST /trigger", { event_name: "a", payload: {}, data: {} }, 400, /data/);
  await refused(app, "POST /endpoints", { url: NOWHERE, subscriptions }, 400, /filter/);
});

test("a body is read with a byte-order mark, CRLF or curl's default content type", async () => {
  const body = '\uFEFF{\r\n  "name": "Café"\r\n}\r\n';
  const headers = { "content-type": "application/x-www-form-urlencoded" };

  const { status, body: edited } = await app.request("PATCH", "", { body, headers });

  assert.deepEqual([status, edited.name], [200, "Café"]);
});

test("a NUL in any text is refused by name, or stored whole", async () => {
  const nul = "a\0b";
  const A = `/webhooks/apps/${app.slug}`;
  const edit = `PATCH ${A}/endpoints/${endpoint.id}`;
  const catalogs = "POST /webhooks/event-catalogs";
  const catalog = (slug, fields) => ({
    slug,
    name: "x",
    events: [{ name: "a", description: "x", ...fields }],
  });

  for (const [route, field, body] of [
    [`PATCH ${A}`, "name", { name: nul }],
    [`PATCH ${A}`, "description", { description: nul }],
    [`PATCH ${A}`, "event_catalog_slug", { event_catalog_slug: nul }],
    [edit, "description", { description: nul }],
    [edit, "event_name", { subscriptions: [{ event_name: nul }] }],
    [edit, "filter_rules", { subscriptions: [{ event_name: "*", filter_rules: { [nul]: nul } }] }],
    [catalogs, "description", catalog("one", { description: nul })],
    [catalogs, "schema", catalog("two", { schema: { const: nul } })],
    ["POST /keys", "name", { name: nul, scope: "read" }],
    [`POST ${A}/trigger`, "event_name", { event_name: nul, payload: {} }],
    [`POST ${A}/deliveries/replay`, "event_name", { start_date: LONG_AGO, event_name: nul }],
    [`GET ${A}/messages?idempotency_key=a%00b`, "idempotency_key"],
    [`GET ${A}/deliveries?event_name=a%00b`, "event_name"],
    ["GET /webhooks/apps?search=a%00b", "search"],
  ]) {
    const response = await api.request(...route.split(" "), { body });
    if (response.status === 200) assert.ok(response.text.includes("a\\u0000b"), route);
    else assertRefusal(response, 400, RegExp(field));
  }
  await app.trigger();
});
