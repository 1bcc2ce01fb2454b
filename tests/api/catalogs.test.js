import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { install, startReceiver, temporaryFolder } from "../support/index.js";
import { refused } from "./refusal.js";
import { column, NOWHERE } from "./scenes.js";

const CATALOGS = "/webhooks/event-catalogs";

const hookhaul = await install();
const { api } = await hookhaul.start("ingest");

const catalogOf = (schema) => ({
  slug: randomUUID(),
  name: "Shop",
  events: [{ name: "order.created", description: "An order", schema }],
});
const ORDER = {
  type: "object",
  required: ["lines"],
  properties: {
    lines: { type: "array", items: { $ref: "#/$defs/line" } },
    customer: { type: "object", properties: { country: { type: "string" } } },
  },
  $defs: { line: { type: "object", properties: { count: { type: "integer", minimum: 1 } } } },
};
const good = { event_name: "order.created", payload: { lines: [{ count: 1 }] } };
const bad = { event_name: "order.created", payload: { lines: [{ count: 1 }, { count: 0 }] } };

async function validatingApp() {
  const { slug } = await api.post(CATALOGS, catalogOf(ORDER));
  return api.createApp({ event_catalog_slug: slug, validate_payloads: true });
}

test("a payload against its schema is refused with the pointer, until checks are off", async () => {
  const app = await validatingApp();

  await app.post("/trigger", good);
  await refused(app, "POST /trigger", bad, 400, /\/lines\/1\/count/);
  await refused(app, "POST /trigger", { ...good, event_name: "unlisted" }, 400, /catalog/);
  await refused(app, "POST /trigger/batch", { events: [good, bad] }, 400, /events\[1\]/);
  assert.equal((await app.list("/messages")).length, 1);

  await app.patch("", { validate_payloads: false });
  await app.post("/trigger", bad);
  await app.trigger("unlisted");
});

test("over AMQP it is rejected, with the same pointer", async () => {
  const app = await validatingApp();
  await hookhaul.broker.publish(`${app.slug}.${bad.event_name}`, bad.payload);

  const [{ properties }] = await hookhaul.broker.take("ingest.rejected");
  assert.match(properties.headers["x-hookhaul-error"], /\/lines\/1\/count/);
});

test("the next trigger sees an edit of the catalog", async () => {
  const app = await validatingApp();
  const catalog = `${CATALOGS}/${app.created.event_catalog_slug}`;
  const shipped = { event_name: "order.shipped", payload: {} };
  await refused(app, "POST /trigger", shipped, 400);

  await api.post(`${catalog}/append-events`, {
    events: [{ name: "order.shipped", description: "" }],
  });

  await app.post("/trigger", shipped);
});

test("an archived event leaves the app's list, and can be restored", async () => {
  const app = await validatingApp();
  const archive = `${CATALOGS}/${app.created.event_catalog_slug}/archive-event`;
  const names = async () => column((await app.get("/events")).events, "event_name");

  await api.post(archive, { event_name: "order.created", is_archived: true });
  assert.deepEqual(await names(), []);
  await api.post(archive, { event_name: "order.created", is_archived: false });
  assert.deepEqual(await names(), ["order.created"]);
  await refused(api, `POST ${archive}`, { event_name: "unlisted", is_archived: true }, 404);
});

test("a $ref is fetched from no server and no file", async () => {
  const server = await startReceiver({ body: "{}" });
  const file = join(temporaryFolder(), "schema.json");
  writeFileSync(file, "{}");

  for (const schema of [
    { $ref: `${server.url}/schema.json` },
    { $id: `${server.url}/`, properties: { a: { $ref: "schema.json" } } },
    { $schema: `${server.url}/schema.json` },
    { $ref: pathToFileURL(file).href },
  ]) {
    await refused(api, `POST ${CATALOGS}`, catalogOf(schema), 400, /schema/);
  }
  assert.equal(server.connections, 0);
});

test("a schema that refers to itself for ever harms nothing", async () => {
  const { slug } = await api.post(CATALOGS, catalogOf({ allOf: [{ $ref: "#" }] }));
  const app = await api.createApp({ event_catalog_slug: slug, validate_payloads: true });

  await app.post("/trigger", good);
});

test("a bad catalog names its fault", async () => {
  const catalog = catalogOf(ORDER);
  const { slug, events } = catalog;
  const create = `POST ${CATALOGS}`;

  await refused(api, create, catalogOf({ type: "thing" }), 400, /schema/);
  await refused(api, create, { ...catalog, events: [...events, ...events] }, 400, /order\.created/);
  await refused(api, create, { ...catalog, slug: "a/b" }, 400, /slug/);
  await api.post(CATALOGS, catalog);
  await refused(api, create, catalog, 409, /slug/);
  const unknown = { name: "x", event_catalog_slug: `not-${slug}` };
  await refused(api, "POST /webhooks/apps", unknown, 404, /catalog/);
});

test("a filter's paths must be in the event's schema", async () => {
  const app = await validatingApp();
  const filteredBy = (path) => ({
    url: NOWHERE,
    subscriptions: [{ event_name: "order.created", filter_rules: { $or: [{ [path]: "DE" }] } }],
  });

  await app.post("/endpoints", filteredBy("customer.country"));
  await refused(app, "POST /endpoints", filteredBy("customer.county"), 400, /customer\.county/);
});
