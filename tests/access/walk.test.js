// Every route of both APIs and of the portal, as every kind of caller. Whoever is let in sees no more
// than their due and leaves an audit entry for each write; whoever is not changes nothing.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { assertRefusal, refused } from "../api/refusal.js";
import { FAR_AHEAD, LONG_AGO } from "../api/scenes.js";
import { Visitor } from "../portal/visitor.js";
import { eventually, install, repository, startReceiver } from "../support/index.js";
import { NATIVE } from "./native-routes.js";
import { ENTRANCES, PORTAL } from "./portal-routes.js";
import { SVIX } from "./svix-routes.js";
import { CARD, CREDENTIAL, echo, NOTE, OPERATIONS, Tenant } from "./tenant.js";

// With no scheduler a replay task stays queued, so that cancelling it succeeds.
const hookhaul = await install();
const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
const receiver = await startReceiver(echo);
const [own, other] = [new Tenant(api, receiver), new Tenant(api, receiver)];
for (const part of ["sent", "poller", "unusedEndpoint", "operational"]) await own.get(part);
const [ownSlug, otherSlug] = [await own.get("app"), await other.get("app")];

const SCOPES = ["admin", "publish", "read", "support"];
const CALLERS = [
  ...SCOPES.map((role) => ({ role })),
  ...[...SCOPES, "customer", "viewer"].map((role) => ({ role, boundTo: own })),
  ...["admin", "publish", "customer"].map((role) => ({ role, boundTo: other })),
];
const nameOf = ({ role, boundTo }) =>
  role + (boundTo ? ` of ${boundTo === own ? "the" : "another"} app` : "");

/** What a caller must never be shown. */
const SECRETS = /whsec_\w{16}|hh_[0-9a-f]{48}|hhp_\w{16}/;
const HIDDEN = [
  { what: "a redacted value", pattern: RegExp(CARD), from: ({ role }) => role !== "admin" },
  { what: "a payload", pattern: RegExp(NOTE), from: ({ role }) => role === "support" },
  ...[SECRETS, RegExp(CREDENTIAL)].map((pattern) => ({
    what: "a secret",
    pattern,
    from: ({ role }) => role !== "admin" && role !== "customer",
  })),
  { what: "another app", pattern: RegExp(ownSlug), from: ({ boundTo }) => boundTo === other },
  { what: "the operators' endpoint", pattern: RegExp(OPERATIONS), from: ({ boundTo }) => boundTo },
];
const shownToSomeone = new Set();

function assertShowsNoMoreThanIsDue(text, caller) {
  for (const hidden of HIDDEN.filter(({ pattern }) => pattern.test(text))) {
    assert.ok(!hidden.from(caller), `${nameOf(caller)} saw ${hidden.what}: ${text.slice(0, 3000)}`);
    shownToSomeone.add(hidden);
  }
}

/** The statuses that may refuse the caller, or none if they are let in. */
function refusals({ role, boundTo }, route, { roles, unbound, inApp }) {
  const isForeign = boundTo === other && (inApp || route.includes("{app}"));
  const seemsAbsent = unbound && boundTo && /operational-webhook|^GET .*event-type/.test(route);
  return [
    ...(!roles.includes(role) || (unbound && boundTo) ? [403] : []),
    ...(isForeign || seemsAbsent ? [404] : []),
  ];
}

async function prepare(route, { body, query }, tenant) {
  const [method, path] = (await tenant.fill(route)).split(" ");
  const filled = body && JSON.parse(await tenant.fill(JSON.stringify(body)));
  return { method, path: query ? `${path}?${query}` : path, body: filled };
}

const throughApi = {
  callers: CALLERS,
  async send({ method, path, body }, holders, { role, boundTo }) {
    const { token } = await holders.holder(role, Boolean(boundTo));
    return api.request(method, path, { body, key: token });
  },
  async assertStrangersAreRefused({ method, path, body }) {
    for (const key of [null, "not-a-key-that-anyone-was-given", "0".repeat(64)]) {
      assert.equal((await api.request(method, path, { body, key })).status, 401);
    }
  },
};

const throughPortal = {
  // A key that may only publish cannot sign in.
  callers: CALLERS.filter(({ role }) => role !== "publish"),
  async send({ method, path, body }, holders, { role, boundTo }) {
    const { visitor, csrf } = await holders.session(role, Boolean(boundTo));
    if (method === "GET") return visitor.get(path.slice(1));
    const answer = await visitor.post(path.slice(1), { ...body, csrf });
    // A form's result is on the page that it leads to.
    const next = answer.headers.get("location")?.replace(/^[./]+/, "");
    return next?.includes("shown=") ? visitor.get(next) : answer;
  },
  async assertStrangersAreRefused({ method, path }) {
    const stranger = new Visitor(api.url, "hookhaul_session=made-up");
    const { status, headers } = await stranger.get(path.slice(1), { method });
    if (method === "GET") assert.match(headers.get("location"), /sign-in/);
    else assert.equal(status, 401);
  },
};

/** It differs after any write. */
const state = () =>
  eventually(async () => {
    const [{ broadcasting, ...counts }] = await hookhaul.query(
      `SELECT EXISTS (SELECT FROM broadcasts WHERE completed_at IS NULL) AS broadcasting,
              (SELECT count(*) FROM audit_entries) AS entries, (SELECT sum(config_version) FROM apps) AS versions,
              (SELECT count(*) FROM events WHERE app_id = (SELECT id FROM apps WHERE slug = $1)) AS events,
              (SELECT count(*) FROM api_keys) + (SELECT count(*) FROM sessions) + (SELECT count(*) FROM replays) AS others`,
      [ownSlug],
    );
    return !broadcasting && counts;
  });

async function writesOf({ name }) {
  const entries = await api.list("/audit", { actor: name });
  return entries.filter(({ action }) => !/revealed|followed|signed_in/.test(action)).length;
}

for (const { role, boundTo } of CALLERS) {
  await (boundTo ?? own)[role === "publish" ? "holder" : "session"](role, Boolean(boundTo));
}

async function walk(front, route, row) {
  const request = await prepare(route, row, own);
  if (!row.roles) {
    const { status } = await api.request(request.method, request.path, { key: null });
    return assert.ok(status < 300, `answered ${status}`);
  }
  const isLetIn = (caller) => refusals(caller, route, row).length === 0;

  const before = await state();
  await front.assertStrangersAreRefused(request);
  for (const caller of front.callers.filter((caller) => !isLetIn(caller))) {
    const { status, text } = await front.send(request, caller.boundTo ?? own, caller);
    assert.ok(refusals(caller, route, row).includes(status), `${nameOf(caller)} got ${status}`);
    assertShowsNoMoreThanIsDue(text.replaceAll(ownSlug, ""), caller);
  }
  if (/\{app\}.*\{/.test(route)) {
    const borrowed = { ...request, path: request.path.replace(ownSlug, otherSlug) };
    // A PUT of an endpoint that the app lacks makes one.
    if (request.method !== "PUT") {
      const { status } = await front.send(borrowed, own, { role: "admin" });
      assert.equal(status, 404, "under another app's slug");
    }
  }
  assert.deepEqual(await state(), before, "a refused request changed something");

  for (const caller of front.callers.filter(isLetIn)) {
    const destroys = row.destroys || ["PUT", "DELETE"].includes(request.method);
    const tenant = destroys ? new Tenant(api, receiver) : own;
    const holders = caller.boundTo === other && !destroys ? other : tenant;
    const holder = await holders.holder(caller.role, Boolean(caller.boundTo));
    const isWrite = request.method !== "GET" && !row.reads;
    const [prepared, writes] = [
      await prepare(route, row, tenant),
      isWrite && (await writesOf(holder)),
    ];

    const { status, text } = await front.send(prepared, holders, caller);

    assert.ok(status < 400, `${nameOf(caller)} got ${status}: ${text.slice(-3000)}`);
    assertShowsNoMoreThanIsDue(text, caller);
    if (isWrite) assert.ok((await writesOf(holder)) > writes, `${nameOf(caller)} left no entry`);
  }
}

const unnamed = (routes) => routes.map((route) => route.replace(/\{\w+\}/g, "{}")).sort();

for (const [table, document] of [
  [NATIVE, "/openapi.json"],
  [SVIX, "/api/v1/openapi.json"],
]) {
  test(`every route in ${document} is classified`, async () => {
    const documented = Object.entries((await api.get(document)).paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    assert.deepEqual(unnamed(Object.keys(table)), unnamed(documented));
  });
  for (const [route, row] of Object.entries(table)) test(route, () => walk(throughApi, route, row));
}

test("every route in the portal's source is classified", () => {
  const folder = join(repository, "ingest/portal/src");
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".rs"));
  const routed = files.flatMap((file) => {
    const calls = readFileSync(join(folder, file), "utf8").split(".route(").slice(1);
    return calls.flatMap((call) => {
      const [, path, handlers] = call.match(/"(.*?)"\)?,(.*?)(?:\n\}|$)/s);
      const whole = file.startsWith("customer") ? `/apps/{app}${path}`.replace(/\/$/, "") : path;
      const methods = [...handlers.matchAll(/\b(get|post|put|patch|delete)\(/g)];
      assert.ok(methods.length > 0, `${path} in ${file} has no method that this test knows`);
      return methods.map(([, method]) => `${method.toUpperCase()} ${whole}`);
    });
  });
  assert.deepEqual(unnamed([...Object.keys(PORTAL), ...ENTRANCES]), unnamed(routed));
});
for (const [route, row] of Object.entries(PORTAL)) {
  test(`the portal's ${route}`, () => walk(throughPortal, route, row));
}

test("all that was hidden from some was shown to others", () => {
  assert.deepEqual(
    HIDDEN.filter((hidden) => !shownToSomeone.has(hidden)),
    [],
  );
});

test("no entry of all those holds a secret or a payload", async () => {
  const entries = JSON.stringify(await hookhaul.query("SELECT * FROM audit_entries"));
  assert.match(entries, /"oauth2":\{"from":null,"to":"set"\}/);
  for (const pattern of [SECRETS, /[0-9a-f]{64}|PRIVATE KEY/, CREDENTIAL, CARD, NOTE, api.key]) {
    assert.doesNotMatch(entries, RegExp(pattern));
  }
});

test("another app's ids in a query or a body reach nothing", async () => {
  const [client, endpoint] = [await other.get("client"), await own.get("endpoint")];

  assert.deepEqual(await client.list("/deliveries", { endpoint_id: endpoint }), []);
  assert.deepEqual(await client.list("/deliveries", { event_id: await own.get("event") }), []);
  const ofEndpoint = { start_date: LONG_AGO, endpoint_id: endpoint };
  await refused(client, "POST /deliveries/replay", ofEndpoint, 404);
  const body = { url: receiver.url, subscriptions: [{ event_name: "*" }] };
  assertRefusal(await client.request("PUT", `/endpoints/${endpoint}`, { body }), 404);
  const misaddressed = { app_slug: ownSlug, event_name: "a", payload: {} };
  await refused(client, "POST /trigger", misaddressed, 400, /app_slug/);
  await client.post("/deliveries/cleanup", { before: FAR_AHEAD });

  await api.get(await own.fill("/webhooks/apps/{app}/deliveries/{delivery}"));
});
