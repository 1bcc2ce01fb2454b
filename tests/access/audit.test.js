import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { appWithEndpoint, assertHas, column, NOWHERE } from "../api/scenes.js";
import { makeLink, Visitor } from "../portal/visitor.js";
import { Api, eventually, startHookhaul } from "../support/index.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;

async function holderOf(fields) {
  const { id, key } = await api.post("/keys", { name: "deploy job", scope: "admin", ...fields });
  return Object.assign(new Api(api.url, key), { id });
}
const actions = async (client, query) => column(await client.list("/audit", query), "action");

test("an entry says who changed what, from what, and when", async () => {
  const [holder, app] = [await holderOf(), await api.createApp()];
  const { id } = await app.addEndpoint(`${NOWHERE}old?token=first`, { headers: { a: "first" } });

  const changed = { url: `${NOWHERE}new?token=second`, headers: { a: "second" } };
  await app.via(holder).patch(`/endpoints/${id}`, changed);

  const [entry] = await app.list("/audit");
  assert.deepEqual(entry, {
    id: entry.id,
    at: entry.at,
    actor: { type: "key", id: holder.id, name: "deploy job" },
    action: "endpoint.updated",
    app_slug: app.slug,
    target_id: id,
    changes: {
      url: { from: `${NOWHERE}old`, to: `${NOWHERE}new` },
      url_query: { from: "set", to: "changed" },
      headers: { from: "set", to: "changed" },
    },
  });
  assert.ok(Math.abs(Date.parse(entry.at) - Date.now()) < 60_000);
});

test("a change whose entry cannot be written is not made", async (t) => {
  const app = await api.createApp();
  const rule = "CONSTRAINT spoilt CHECK (action <> 'app.updated') NOT VALID";
  await hookhaul.query(`ALTER TABLE audit_entries ADD ${rule}`);
  t.after(() => hookhaul.query("ALTER TABLE audit_entries DROP CONSTRAINT spoilt"));

  assert.equal((await app.request("PATCH", "", { body: { name: "Unseen" } })).status, 500);
  assert.equal((await app.get("")).name, app.slug);
});

test("a customer is named as their link's maker named them, in the portal and the API", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const { url, ticket } = await makeLink(api, app, { actor: "ada@acme.example" });
  await (await Visitor.following(url)).post(`apps/${app.slug}/endpoints/${endpoint.id}/disable`);
  await app.via(new Api(api.url, ticket)).delete(`/endpoints/${endpoint.id}`);

  const entries = await app.list("/audit", { actor: "ada@acme.example" });
  assert.deepEqual(column(entries, "action"), [
    "endpoint.deleted",
    "endpoint.updated",
    "link.followed",
  ]);
  const [made] = await app.list("/audit", { action: "link.created" });
  assert.deepEqual(entries[0].actor, {
    type: "link",
    id: made.target_id,
    name: "ada@acme.example",
  });
});

test("each way of seeing a secret is noted, once until the secret changes", async () => {
  const { app, endpoint } = await appWithEndpoint(api, 200, { headers: { "x-token": "a" } });
  const E = `/endpoints/${endpoint.id}`;
  await app.post(`${E}/rotate-secret`);
  const inPortal = (page) => async (holder) =>
    (await Visitor.signingIn(api, holder.key)).get(`apps/${app.slug}${page}`);
  const inSvix = (part) => (holder) =>
    holder.request("GET", `/api/v1/app/${app.slug}/endpoint/${endpoint.id}/${part}`);
  const ways = [
    ["app", (holder) => app.via(holder).get("")],
    ["app", (holder) => holder.get("/webhooks/apps")],
    ["app", inPortal("/signing")],
    ["endpoint", (holder) => app.via(holder).get(E)],
    ["endpoint", (holder) => app.via(holder).get("/endpoints")],
    ["endpoint", inPortal(E)],
    ["endpoint", inSvix("secret")],
    ["endpoint", inSvix("headers")],
  ];
  const reveals = async ({ id }) =>
    (await actions(app, { actor: id })).filter((action) => action.includes("revealed"));

  const reader = await holderOf({ scope: "read" });
  for (const [kind, look] of ways) {
    const holder = await holderOf();
    for (const looker of [holder, holder, reader]) await look(looker);
    assert.deepEqual(await reveals(holder), [`${kind}.secret_revealed`], String(look));
  }
  assert.deepEqual(await reveals(reader), []);

  const holder = await holderOf();
  await app.via(holder).get("");
  await app.post("/rotate-secret");
  await app.via(holder).get("");
  assert.equal((await reveals(holder)).length, 2);
});

test("the log is filtered and paged, and a deleted app's entries stay", async () => {
  const app = await api.createApp();
  const { id } = await app.addEndpoint(NOWHERE);
  await app.delete(`/endpoints/${id}`);
  const ofEndpoint = ["endpoint.deleted", "endpoint.created"];

  assert.deepEqual(await actions(app, { action: "endpoint.*", limit: 1 }), ofEndpoint);
  assert.deepEqual(await actions(api, { target_id: id }), ofEndpoint);
  assert.deepEqual(await actions(app, { until: "2020-01-01" }), []);
  await refused(api, "GET /audit?since=yesterday", undefined, 400, /since/);
  await refused(api, "GET /audit?actor=%00", undefined, 400, /actor/);
  for (const method of ["POST", "PUT", "PATCH", "DELETE"]) {
    await refused(api, `${method} /audit`, undefined, 405);
  }

  await app.delete("");
  const kept = await actions(api, { app_slug: app.slug });
  assert.deepEqual(kept, ["app.deleted", ...ofEndpoint, "app.created"]);
  assert.deepEqual(await actions(await api.createApp({ app_slug: app.slug })), ["app.created"]);
});

test("what the service does by itself is the system's", async () => {
  const { app, endpoint } = await appWithEndpoint(api, 410);
  await app.deliver();
  const [entry] = await app.list("/audit");
  assertHas(entry, { action: "endpoint.disabled", target_id: endpoint.id });
  assert.equal(entry.actor.type, "system");
});

test("entries go after AUDIT_RETENTION", async () => {
  const app = await api.createApp();
  await hookhaul.start("scheduler", { AUDIT_RETENTION: "1s", RETENTION: "10s" });
  await eventually(async () => (await actions(app)).length === 0);
});
