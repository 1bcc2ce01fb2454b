import assert from "node:assert/strict";
import { test } from "node:test";

import { makeLink, Visitor } from "../portal/visitor.js";
import { Api, eventually, install } from "../support/index.js";
import { refused } from "./refusal.js";
import { assertHas, column, FAR_AHEAD, LONG_AGO, tablesHolding } from "./scenes.js";

const hookhaul = await install();
const [first, second] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("ingest")]);
const { api } = first;

const stopsWorking = (holder) =>
  eventually(() => refused(holder, "GET /webhooks/apps", undefined, 401));

test("a key is shown once, and is stored nowhere", async () => {
  const { id, key } = await api.post("/keys", { name: "reports", scope: "read" });

  const listed = await api.list("/keys");
  assertHas(listed[0], { id, name: "reports", scope: "read", app_slug: null });
  assert.ok(!JSON.stringify(listed).includes(key));
  assert.deepEqual(await tablesHolding(hookhaul, key), []);
  assert.deepEqual(await tablesHolding(hookhaul, api.key), []);
  assert.deepEqual((await tablesHolding(hookhaul, "reports")).sort(), [
    "api_keys",
    "audit_entries",
  ]);
});

test("a key works at once on another replica, and stops there when revoked", async () => {
  const { id, key } = await api.post("/keys", { name: "brief", scope: "admin" });
  const holder = new Api(second.url, key);
  await holder.get("/webhooks/apps");

  await api.delete(`/keys/${id}`);

  await stopsWorking(holder);
  assert.ok(!column(await api.list("/keys"), "id").includes(id));
  await refused(api, `DELETE /keys/${id}`, undefined, 404);
});

test("a bound key ends with its app, whoever takes the slug next", async () => {
  const app = await api.createApp();
  const { key } = await api.post("/keys", { name: "own", scope: "admin", app_slug: app.slug });
  const holder = new Api(api.url, key);
  assert.deepEqual(column(await holder.list("/webhooks/apps"), "app_slug"), [app.slug]);

  await app.delete("");
  await api.createApp({ app_slug: app.slug });

  assert.notEqual((await app.via(holder).request("GET", "")).status, 200);
  await stopsWorking(holder);
});

test("a bad key request names its fault", async () => {
  await refused(api, "POST /keys", { name: "x", scope: "root" }, 400, /scope/, /publish/);
  await refused(api, "POST /keys", { scope: "read" }, 400, /name/);
  await refused(api, "POST /keys", { name: "x", scope: "read", app_slug: "nobody" }, 404, /app/);
});

test("changing ADMIN_KEY revokes the old one, and a pasted newline is no part of it", async () => {
  const newKey = "a-new-admin-key-of-enough-length";
  const { url } = await hookhaul.start("ingest", { ADMIN_KEY: `${newKey}\n` });

  await new Api(url, newKey).get("/keys");
  await refused(new Api(url, api.key), "GET /keys", undefined, 401);
});

test("a key shows its prefix, and when it was last used", async () => {
  const { id, key, prefix } = await api.post("/keys", { name: "billing", scope: "support" });
  const listed = async () => (await api.list("/keys")).find((one) => one.id === id);
  assert.ok(key.startsWith(prefix) && prefix.length === 11);
  assertHas(await listed(), { prefix, last_used_at: null, expires_at: null });

  await new Api(second.url, key).get("/webhooks/apps");

  await eventually(async () => Date.parse((await listed()).last_used_at) > Date.now() - 60_000);
});

test("an expired key says so, and takes its links and sign-ins with it", async () => {
  const app = await api.createApp();
  const wanted = { name: "contractor", scope: "admin", expires_at: FAR_AHEAD };
  const { id, key, expires_at: shown } = await api.post("/keys", wanted);
  const holder = new Api(second.url, key);
  const customer = new Api(api.url, (await makeLink(holder, app)).ticket);
  const operator = await Visitor.signingIn(api, key);
  assert.equal(Date.parse(shown), Date.parse(FAR_AHEAD));

  await hookhaul.query("UPDATE api_keys SET expires_at = now() WHERE name = 'contractor'");

  await eventually(() => refused(holder, "GET /keys", undefined, 401, /expired at 20/));
  await refused(app.via(customer), "GET", undefined, 401);
  assert.equal(await operator.isSignedIn(), false);
  assert.ok(column(await api.list("/keys"), "id").includes(id));
  await refused(api, "POST /keys", { ...wanted, expires_at: LONG_AGO }, 400, /expires_at.*future/);
});
