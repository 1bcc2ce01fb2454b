import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startReceiver } from "../support/index.js";
import { assertRefusal, refused } from "./refusal.js";
import { ROUTES } from "./routes.js";
import { FAR_AHEAD, LONG_AGO } from "./scenes.js";

const SCOPES = ["admin", "publish", "read"];

// With no scheduler a replay task stays queued, so that cancelling it succeeds.
const hookhaul = await install();
const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
const receiver = await startReceiver();
const events = [{ name: "ping", description: "Ping" }];
await api.post("/webhooks/event-catalogs", { slug: "shared", name: "Shared", events });
const ping = { event_name: "ping", payload: {} };
const { task_id: broadcast } = await api.post("/webhooks/broadcast", ping);

const makeKey = (scope, slug) => api.post("/keys", { name: "test", scope, app_slug: slug });

/** An app with one of everything that a path can name. */
async function makeTenant() {
  const client = await api.createApp({ event_catalog_slug: "shared" });
  const ownSecret = `whsec_${Buffer.alloc(24, 1).toString("base64")}`;
  const endpoint = await client.addEndpoint(receiver.url, { signing_secret: ownSecret });
  const delivery = await client.deliver();
  await client.post("/trigger", { ...ping, tags: ["tagged"] });
  await api.post("/webhooks/event-catalogs", { slug: client.slug, name: "Unused", events });
  const task = await client.post("/deliveries/replay", { start_date: LONG_AGO });
  return {
    client,
    url: receiver.url,
    catalog: "shared",
    unusedCatalog: client.slug,
    broadcast,
    app: client.slug,
    endpoint: endpoint.id,
    event: delivery.event_id,
    delivery: delivery.delivery_id,
    task: task.task_id,
    key: (await makeKey("read", client.slug)).id,
  };
}

function call(route, things, key) {
  const [method, path] = route.replace(/\{(\w+)\}/g, (_, name) => things[name]).split(" ");
  const { body, query = "" } = ROUTES[route];
  return api.request(method, path + query, {
    key,
    body: typeof body === "function" ? body(things) : body,
  });
}

async function stateOf({ client }) {
  const unfinished = "SELECT FROM broadcasts WHERE completed_at IS NULL";
  await eventually(async () => (await hookhaul.query(unfinished)).length === 0);
  await client.drained();
  const paths = ["", "/catalog", "/endpoints", "/messages", "/deliveries", "/deliveries/replay"];
  return Promise.all(paths.map((path) => client.get(path)));
}

const [own, other] = [await makeTenant(), await makeTenant()];
const callers = [];
for (const scope of SCOPES) {
  for (const boundTo of [undefined, own, other]) {
    callers.push({ scope, boundTo, key: (await makeKey(scope, boundTo?.app)).key });
  }
}

function statusFor({ scope, boundTo }, route) {
  const { open, scopes, unboundOnly, namesAppInBody } = ROUTES[route];
  if (open) return 200;
  if (!scopes.includes(scope) || (unboundOnly && boundTo)) return 403;
  return boundTo === other && (namesAppInBody || /\{(app|endpoint)\}/.test(route)) ? 404 : 200;
}

test("the table has exactly the routes of the OpenAPI document", async () => {
  const { paths } = await api.get("/openapi.json");
  const documented = Object.entries(paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const unnamed = (routes) => routes.map((route) => route.replace(/\{\w+\}/g, "{}")).sort();
  assert.deepEqual(unnamed(Object.keys(ROUTES)), unnamed(documented));
});

for (const [route, { open }] of Object.entries(ROUTES)) {
  test(route, async () => {
    const before = await stateOf(own);
    for (const key of [null, "not-a-key-that-anyone-was-given"]) {
      const response = await call(route, own, key);
      if (open) assert.equal(response.status, 200);
      else assertRefusal(response, 401);
    }
    for (const caller of callers.filter((caller) => statusFor(caller, route) !== 200)) {
      assertRefusal(await call(route, own, caller.key), statusFor(caller, route));
    }
    if (/\{app\}.*\{/.test(route)) {
      assertRefusal(await call(route, { ...own, app: other.app }, api.key), 404);
    }
    assert.deepEqual(await stateOf(own), before, "a refused request changed something");

    for (const { scope, boundTo, key } of callers.filter((c) => statusFor(c, route) === 200)) {
      const isRead = route.startsWith("GET");
      const things = isRead ? own : await makeTenant();
      const usable = isRead || !boundTo ? key : (await makeKey(scope, things.app)).key;
      const { status, text } = await call(route, things, usable);

      assert.equal(status, 200, `${scope}: ${text}`);
      if (route === "GET /openapi.json") continue;
      if (scope !== "admin") assert.doesNotMatch(text, /whsec_/);
      if (boundTo === other) assert.ok(!text.includes(own.app), text);
    }
  });
}

test("another app's ids in a query or a body reach nothing", async () => {
  const before = await stateOf(own);
  const { client } = other;

  assert.deepEqual(await client.list("/deliveries", { endpoint_id: own.endpoint }), []);
  assert.deepEqual(await client.list("/deliveries", { event_id: own.event }), []);
  const ofEndpoint = { start_date: LONG_AGO, endpoint_id: own.endpoint };
  await refused(client, "POST /deliveries/replay", ofEndpoint, 404);
  const misaddressed = { app_slug: own.app, event_name: "a", payload: {} };
  await refused(client, "POST /trigger", misaddressed, 400, /app_slug/);
  await client.post("/deliveries/cleanup", { before: FAR_AHEAD });

  assert.deepEqual(await stateOf(own), before);
});
