// Data stays with whom it was meant for, and goes when the manual says.
import assert from "node:assert/strict";
import { test } from "node:test";

import { makeLink, Visitor } from "../portal/visitor.js";
import { Api, eventually, startHookhaul, startReceiver, verifyStandard } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, column, FAR_AHEAD, NOWHERE, tablesHolding } from "./scenes.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;

test("credentials do not follow an endpoint to another host", async () => {
  const [app, own, other] = [await api.createApp(), await startReceiver(), await startReceiver()];
  const inUrl = await app.addEndpoint(own.url.replace("//", "//user:hunter2@"));
  const inHeader = await app.addEndpoint(own.url, { headers: { "X-Token": "hunter2" } });

  for (const { id, headers } of [inUrl, inHeader]) {
    await refused(app, `PATCH /endpoints/${id}`, { url: other.url }, 400, /again/);
    await refused(app, `PATCH /endpoints/${id}`, { url: other.url, headers }, 400, /again/);
    await app.patch(`/endpoints/${id}`, { url: `${own.url}/moved` });
  }
  await app.patch(`/endpoints/${inHeader.id}`, { url: other.url, headers: { "X-Token": "new" } });
  await app.trigger();
  assert.equal((await other.received())[0].headers["x-token"], "new");
  assert.equal((await own.received())[0].headers.authorization, `Basic ${btoa("user:hunter2")}`);
});

test("an app's secret that has leaked signs nowhere, an endpoint's overlap included", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api);
  const leaked = app.created.signing_secret;
  const own = await app.post(`/endpoints/${endpoint.id}/rotate-secret`, { overlap_seconds: 3600 });
  await app.deliver();
  verifyStandard(receiver.requests[0], leaked);

  await app.post("/rotate-secret", { overlap_seconds: 0 });
  await app.deliver();
  assert.throws(() => verifyStandard(receiver.requests[1], leaked));
  verifyStandard(receiver.requests[1], own.signing_secret);
});

test("a cleanup takes events that matched nothing", async () => {
  const app = await api.createApp();
  await app.trigger("unheard", { note: "matched-nothing" });
  await app.post("/deliveries/cleanup", { before: FAR_AHEAD });
  assert.deepEqual(await tablesHolding(hookhaul, "matched-nothing"), []);
});

test("an erased event's key and tags go, and so does the token in a deleted endpoint's URL", async () => {
  const app = await api.createApp();
  const event = { event_name: "a", payload: {}, tags: ["alice-1"], ordering_key: "alice-2" };
  const { event_id: id } = await app.post("/trigger", event, { "idempotency-key": "alice-3" });
  await app.delete(`/messages/${id}`);
  assert.deepEqual(await tablesHolding(hookhaul, "alice-"), []);

  const endpoint = await app.addEndpoint(`${NOWHERE}?token=url-secret`);
  await app.delete(`/endpoints/${endpoint.id}`);
  assert.deepEqual(await tablesHolding(hookhaul, "url-secret"), []);
});

test("a token in a URL's query shows neither to a read-only link nor in endpoint.disabled", async () => {
  const [app, receiver] = [await api.createApp(), await startReceiver(410)];
  const { id } = await app.addEndpoint(`${receiver.url}/in?token=query-secret`);
  const { delivery_id: delivery, event_id: event } = await app.deliver();

  const reader = await Visitor.following((await makeLink(api, app, { read_only: true })).url);
  const pages = ["", "/endpoints", `/endpoints/${id}`, "/deliveries", `/deliveries/${delivery}`];
  for (const page of [...pages, `/events/${event}`]) {
    const { status, text } = await reader.get(`apps/${app.slug}${page}`);
    assert.equal(status, 200);
    assert.doesNotMatch(text, /query-secret/, page);
  }
  const OPERATIONAL = "/webhooks/apps/hookhaul/messages";
  const { event_id: notice } = await eventually(
    async () => (await api.list(OPERATIONAL, { event_name: "endpoint.disabled" }))[0] ?? false,
  );
  const told = JSON.stringify((await api.get(`${OPERATIONAL}/${notice}`)).payload);
  assert.ok(told.includes(`${receiver.url}/in`) && !told.includes("query-secret"), told);
});

test("a key that is bound to an app sees and attaches only that app's catalog", async () => {
  for (const slug of ["ours", "theirs"]) {
    await api.post("/webhooks/event-catalogs", { slug, name: slug, events: [] });
  }
  const app = await api.createApp({ event_catalog_slug: "ours" });
  const { key } = await api.post("/keys", { name: "b", scope: "admin", app_slug: app.slug });
  const bound = new Api(api.url, key);

  assert.deepEqual(column(await bound.list("/webhooks/event-catalogs"), "slug"), ["ours"]);
  await refused(bound, "GET /webhooks/event-catalogs/theirs", undefined, 404);
  const attached = await app
    .via(bound)
    .request("PATCH", "", { body: { event_catalog_slug: "theirs" } });
  assert.notEqual(attached.status, 200);
  assert.equal((await app.get("")).event_catalog_slug, "ours");
});

test("an endpoint whose stored document cannot be read fails alone", async () => {
  const [bad, good] = [await appWithEndpoint(api), await appWithEndpoint(api)];
  const sibling = await bad.app.addEndpoint(`${good.receiver.url}/sibling`);
  await hookhaul.query(
    `UPDATE endpoint_specs SET spec = jsonb_set(spec, '{retry_on}', '"a keyword to come"')
     WHERE endpoint_id = $1`,
    [bad.endpoint.id.replace("ep_", "")],
  );
  await bad.app.trigger();
  await good.app.trigger();

  await good.receiver.received(2);
  await hookhaul.role.logged(/a keyword to come|retry_on/);
  await bad.app.get(`/endpoints/${sibling.id}`);
  assert.equal((await hookhaul.role.probe("/healthz")).status, 200);
  assert.equal(bad.receiver.requests.length, 0);
});
