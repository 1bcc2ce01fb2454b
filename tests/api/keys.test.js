import assert from "node:assert/strict";
import { test } from "node:test";

import { Api, eventually, install } from "../support/index.js";
import { refused } from "./refusal.js";
import { assertHas, column, tablesHolding } from "./scenes.js";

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
