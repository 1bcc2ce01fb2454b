// Searches and schemas as people, and their tools, really write them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { refused } from "./refusal.js";
import { column, LONG_AGO, NOWHERE } from "./scenes.js";

const { api } = await startHookhaul();
const CATALOGS = "/webhooks/event-catalogs";

async function appWithCatalog(slug, event) {
  const events = [{ name: "a", description: "A", ...event }];
  const catalog = await api.post(CATALOGS, { slug, name: slug, events });
  return {
    catalog,
    app: await api.createApp({ event_catalog_slug: slug, validate_payloads: true }),
  };
}

test("a search finds text however the payload spells it", async () => {
  const app = await api.createApp({ name: "Müller & Söhne" });
  const payload = String.raw`{"name":"M\u00fcller","path":"a\/b","email":"Alice@example.com"}`;
  const { event_id: id } = await app.post("/trigger", `{"event_name":"a","payload":${payload}}`);
  await app.trigger("a", { name: "Muller" });

  for (const search of [
    "Müller",
    "MÜLLER",
    "a/b",
    "alice@",
    '"path": "a/b"',
    String.raw`M\u00fcller`,
  ]) {
    assert.deepEqual(
      column(
        await app.list("/messages", { payload_contains: search, since: LONG_AGO }),
        "event_id",
      ),
      [id],
      search,
    );
  }
  const found = await api.list("/webhooks/apps", { search: "MÜLLER" });
  assert.deepEqual(column(found, "app_slug"), [app.slug]);
});

test("a pattern may look ahead, and one that would never end is cut short", async () => {
  const email = { type: "string", pattern: String.raw`^(?!\.)(?!.*\.\.)[a-z.]+@[a-z.]+$` };
  const slow = { type: "string", pattern: String.raw`^(?=a)((a+)+)\1b$` };
  const { app } = await appWithCatalog("zod", { schema: { properties: { email, slow } } });
  const event = (payload) => ({ event_name: "a", payload });

  await app.trigger("a", { email: "a.b@example.com" });
  await refused(app, "POST /trigger", event({ email: "a..b@example.com" }), 400, /email/);
  await refused(app, "POST /trigger", event({ slow: "a".repeat(200) }), 400, /slow/);
});

test("a filter may name a path under additionalProperties", async () => {
  const metadata = { type: "object", additionalProperties: { type: "string" } };
  const { app } = await appWithCatalog("open", { schema: { properties: { metadata } } });
  const subscriptions = [{ event_name: "a", filter_rules: { "metadata.region": "eu" } }];
  await app.addEndpoint(NOWHERE, { subscriptions });

  assert.equal((await app.trigger("a", { metadata: { region: "us" } })).delivery_ids.length, 0);
  assert.equal((await app.trigger("a", { metadata: { region: "eu" } })).delivery_ids.length, 1);
});

test("what is allowed but cannot be meant comes with a warning", async () => {
  assert.match((await api.createApp({ validate_payloads: true })).created.warnings[0], /catalog/);

  const schema = { properties: { n: { type: "integer" } } };
  const { catalog } = await appWithCatalog("odd", { schema, example_payload: { n: "one" } });
  assert.match(catalog.warnings[0], /example of `a`/);
  const archive = { event_name: "a", is_archived: true };
  assert.match((await api.post(`${CATALOGS}/odd/archive-event`, archive)).warnings[1], /archived/);
});

test("a catalog can be deleted once no app uses it", async () => {
  const { app } = await appWithCatalog("brief");
  await refused(api, `DELETE ${CATALOGS}/brief`, undefined, 409, /apps use/);

  await app.patch("", { event_catalog_slug: null, validate_payloads: false });
  await api.delete(`${CATALOGS}/brief`);
  await refused(api, `GET ${CATALOGS}/brief`, undefined, 404);
});
