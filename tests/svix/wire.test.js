// What the libraries count on and do not show: pages, errors, repeats, and who may see what.
import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { clientOf, customer, ids, newUid, refusal, SUCCESS, wireOf } from "./scene.js";

const { api } = await startHookhaul();
const [svix, wire] = [clientOf(api), wireOf(api)];
const MESSAGE = { eventType: "invoice.paid", payload: {} };

test("lists go on by `iterator` and back by `prevIterator`", async () => {
  assert.deepEqual(await wire.get("/app"), { data: [], iterator: null, done: true });
  const { app, send } = await customer(api);
  const sent = [];
  while (sent.length < 5) sent.unshift((await send()).id);
  const page = (query) => wire.get(`/app/${app.id}/msg`, { limit: 2, ...query });

  const first = await page();
  const second = await page({ iterator: first.iterator });
  const last = await page({ iterator: second.iterator });
  assert.deepEqual([first, second, last].flatMap(ids), sent);
  assert.deepEqual(
    [first.done, second.done, last.done, last.iterator],
    [false, false, true, sent[4]],
  );
  assert.deepEqual(ids(await page({ iterator: last.prevIterator })), ids(second));
  assert.deepEqual(ids(await page({ after: "2020-01-01T00:00:00" })), sent.slice(3));
  assert.deepEqual((await page({ with_content: false })).data[0].payload, {});
  for (const name of ["event_types", "event_types[]", "event_types[0]"]) {
    assert.deepEqual((await page({ [name]: "other" })).data, []);
  }
  const next = await svix.application.create({ name: "Next" });
  assert.deepEqual(ids(await wire.get("/app")), [app.id, next.id]);
  assert.deepEqual(ids(await wire.get("/app", { order: "descending" })), [next.id, app.id]);
});

test("a page of large payloads is cut short, and the next goes on from there", async () => {
  const { id } = await svix.application.create({ name: "Large" });
  const [sent, payload] = [[], { text: "a".repeat(900_000) }];
  while (sent.length < 12) sent.push((await svix.message.create(id, { ...MESSAGE, payload })).id);
  const first = await svix.message.list(id);
  const rest = await svix.message.list(id, { iterator: first.iterator });
  assert.deepEqual([first.done, rest.done], [false, true]);
  assert.deepEqual([first, rest].flatMap(ids), sent.toReversed());
  const oldest = await svix.message.list(id, { after: new Date(1e12) });
  const newer = await svix.message.list(id, { iterator: oldest.prevIterator });
  assert.deepEqual([newer, oldest].flatMap(ids), sent.toReversed());
});

test("both names of a filter and of a rate are read and written", async () => {
  const { app, receiver } = await customer(api);
  await svix.eventType.update("a.b", { description: "" });
  for (const given of [
    { filterTypes: ["a.b"], rateLimit: 5 },
    { eventTypes: ["a.b"], throttleRate: 5, somethingNew: true },
  ]) {
    const path = `/app/${app.id}/endpoint/${newUid()}`;
    const { status, body } = await wire.request("PUT", path, {
      body: { url: receiver.url, ...given },
    });
    const { filterTypes, eventTypes, rateLimit, throttleRate, version } = body;
    assert.deepEqual(
      [status, filterTypes, eventTypes, rateLimit, throttleRate, version],
      [201, ["a.b"], ["a.b"], 5, 5, 1],
    );
    const cleared = await wire.patch(`/app/${app.id}/endpoint/${body.id}`, { filterTypes: null });
    assert.deepEqual([cleared.eventTypes, cleared.rateLimit], [null, 5]);
  }
});

test("a repeated key gets the first answer, whatever the body", async () => {
  const { app } = await customer(api);
  for (const [path, key, body] of [
    [`/app/${app.id}/msg`, "mine", (n) => ({ eventType: `type.${n}`, payload: { n } })],
    [`/app/${app.id}/msg`, "auto_1", (n) => ({ ...MESSAGE, eventId: "once", payload: { n } })],
    ["/app", "mine", (n) => ({ name: `App ${n}` })],
  ]) {
    const headers = { "idempotency-key": key };
    const post = async (body) => {
      const answer = await wire.request("POST", path, { body, headers });
      return [answer.status, answer.body];
    };
    assert.equal((await post({}))[0], 422);
    const [first, ...repeats] = await Promise.all([1, 2, 3].map((n) => post(body(n))));
    assert.ok(first[0] < 300, JSON.stringify(first));
    assert.deepEqual([...repeats, await post(body(4))], [first, first, first]);
  }
  assert.equal((await svix.message.list(app.id)).data.length, 2);
});

test("a broken rule is a 422 that says where", async () => {
  const { app, endpoint, receiver } = await customer(api);
  const [A, { url }] = [`/app/${app.id}`, receiver];
  for (const [method, path, body, where] of [
    ["POST", "/app", "{", ["body"]],
    ["POST", "/app", { name: "" }, ["body", "name"]],
    ["POST", "/app", { name: "a\0" }, ["body", "name"]],
    ["POST", "/app", { name: "a", uid: "app_1" }, ["body", "uid"]],
    ["POST", "/app", { name: "a", rateLimit: 0 }, ["body", "throttleRate"]],
    ["GET", "/app?limit=251", undefined, ["query", "limit"]],
    ["PATCH", A, { name: null }, ["body", "name"]],
    ["POST", `${A}/endpoint`, { url: "nowhere" }, ["body", "url"]],
    ["POST", `${A}/endpoint`, { url, secret: "whsec_AAAA" }, ["body", "secret"]],
    ["POST", `${A}/endpoint`, { url, channels: [] }, ["body", "channels"]],
    ["POST", `${A}/msg`, { eventType: "a b", payload: {} }, ["body", "eventType"]],
    ["POST", `${A}/msg`, { eventType: "a", payload: [] }, ["body", "payload"]],
    ["POST", `${A}/msg`, { ...MESSAGE, eventId: "a b" }, ["body", "eventId"]],
    ["POST", `${A}/msg`, { ...MESSAGE, deliverAt: "2999-01-01T00:00:00Z" }, ["body", "deliverAt"]],
    ["POST", `${A}/endpoint/${endpoint.id}/recover`, { since: new Date(1e12) }, ["body", "since"]],
  ]) {
    const answer = await wire.request(method, path, { body });
    assert.deepEqual([answer.status, answer.body.detail[0].loc], [422, where], answer.text);
  }
});

test("any other error has a code and a detail, and a route that is not served is named", async () => {
  const { app, endpoint } = await customer(api);
  const A = `/api/v1/app/${app.id}`;
  const huge = { ...MESSAGE, payload: { text: "a".repeat(1_060_000) } };
  for (const [method, path, options, status, code] of [
    ["GET", A, { key: "wrong" }, 401, "authentication_failed"],
    ["GET", `${A}/msg?before=never`, {}, 400, "generic_error"],
    ["GET", `${A}/msg?channel=%00`, {}, 400, "generic_error"],
    [
      "GET",
      `${A}/endpoint/${endpoint.id}/stats?since=2020-01-01T00:00:00Z`,
      {},
      400,
      "invalid_range",
    ],
    ["GET", `${A}/msg/%00`, {}, 404, "not_found"],
    ["GET", "/api/v1/nothing", {}, 404, "not_found"],
    ["PUT", "/api/v1/app", {}, 405, "method_not_allowed"],
    ["POST", `${A}/msg`, { body: huge }, 413, "payload_too_large"],
  ]) {
    const answer = await api.request(method, path, options);
    assert.deepEqual([answer.status, answer.body.code], [status, code], `${path}: ${answer.text}`);
    assert.equal(typeof answer.body.detail, "string");
  }
  for (const path of [
    `${A}/integration`,
    `${A}/autoconfig`,
    "/api/v1/stream",
    "/ingest/api/v1/source",
  ]) {
    const { status, body } = await api.request("POST", path);
    const detail = `Hookhaul does not serve POST ${path}`;
    assert.deepEqual([status, body], [501, { code: "not_implemented", detail }]);
  }
});

test("stray slashes change nothing, and health and the list of routes need no token", async () => {
  const app = await clientOf({ ...api, url: `${api.url}/` }).application.create({ name: "A" });
  assert.equal((await wire.get(`/app/${app.id}/`)).id, app.id);
  const open = (method, path) => wire.request(method, path, { key: null });
  assert.equal((await open("HEAD", "/health")).status, 200);
  assert.equal((await open("GET", "/health/ping")).status, 204);
  assert.ok((await open("GET", "/openapi.json")).body.paths["/api/v1/app/{app}/msg"].post);
});

test("a key or a link's token that is bound to one app sees no other, on any route", async () => {
  const [own, other] = [await customer(api), await customer(api)];
  const message = await other.send();
  await other.reaches(message, SUCCESS);
  const [attempt] = (await svix.messageAttempt.listByMsg(other.app.id, message.id)).data;
  const task = await svix.endpoint.recover(other.app.id, other.endpoint.id, { since: new Date() });
  const { key } = await api.post("/keys", { name: "Bound", scope: "admin", app_slug: own.app.uid });
  const { token } = await svix.authentication.appPortalAccess(own.app.id, {});
  const theirs = {
    endpoint: other.endpoint.id,
    msg: message.id,
    attempt: attempt.id,
    task: task.id,
  };
  const body = { ...MESSAGE, name: "a", headers: {}, since: new Date(), after: new Date() };

  const routes = Object.entries((await wire.get("/openapi.json")).paths);
  const aimed = routes.filter(([path]) => /{(app|task)}|operational.*{|v1\/import/.test(path));
  assert.ok(aimed.length > 35);
  for (const [template, methods] of aimed) {
    const isNested = /{(endpoint|msg)}/.test(template);
    for (const app of [other.app.id, other.app.uid, ...(isNested ? [own.app.id] : [])]) {
      const path = template.replace(/{(\w+)}/g, (_, name) => ({ ...theirs, app })[name] ?? "a");
      for (const method of Object.keys(methods).map((name) => name.toUpperCase())) {
        // In one's own app, that makes a new endpoint.
        if (method === "PUT" && path.endsWith(`${own.app.id}/endpoint/${theirs.endpoint}`))
          continue;
        for (const held of [key, token]) {
          const answer = await api.request(method, path, {
            key: held,
            ...(method !== "GET" && { body }),
          });
          assert.ok([403, 404].includes(answer.status), `${method} ${path}: ${answer.text}`);
        }
      }
    }
  }
  assert.deepEqual(ids(await clientOf(api, key).application.list()), [own.app.id]);
  assert.deepEqual(ids(await clientOf(api, key).backgroundTask.list()), []);
  assert.equal((await other.native.request("GET", "", { key })).status, 404);
});

test("a link opens the portal, and its token works until it is ended", async () => {
  const { app, endpoint } = await customer(api);
  const link = async (grant) => {
    const { url, token } = await svix.authentication.appPortalAccess(app.id, grant);
    return Object.assign(clientOf(api, token), { url });
  };
  await svix.eventType.create({ name: "beta.thing", description: "", featureFlags: ["beta"] });
  const [full, viewer] = [
    await link({ featureFlags: ["beta"] }),
    await link({ capabilities: ["ViewBase"], sessionId: "s1" }),
  ];
  assert.ok(new URL(full.url).pathname.startsWith("/portal"), full.url);
  await full.endpoint.patch(app.id, endpoint.id, { description: "Mine" });
  await full.eventType.get("beta.thing");
  await refusal(full.message.create(app.id, MESSAGE), 403, "insufficient access");
  await refusal(viewer.eventType.get("beta.thing"), 404, "not_found");
  await refusal(viewer.endpoint.getSecret(app.id, endpoint.id), 403, "insufficient access");

  await svix.authentication.expireAll(app.id, { sessionIds: ["s1"] });
  await refusal(viewer.application.get(app.id), 401, "authentication_failed");
  await full.authentication.logout();
  await refusal(full.application.get(app.id), 401, "authentication_failed");
});

test("a key that may not see payloads, or all of one, sees no more here", async () => {
  const { app, native, send, reaches } = await customer(api, {}, { body: "the-answer" });
  await native.patch("", { redact_paths: ["card"] });
  const message = await send({ payload: { card: "4242-4242", total: 7 } });
  await reaches(message, SUCCESS);
  const holder = async (scope) =>
    clientOf(api, (await api.post("/keys", { name: scope, scope })).key);
  const [reader, support] = [await holder("read"), await holder("support")];
  assert.deepEqual((await reader.message.get(app.id, message.id)).payload, {
    card: "[redacted]",
    total: 7,
  });
  const seen = await support.messageAttempt.listByMsg(app.id, message.id, { withMsg: true });
  assert.equal(seen.data.length, 1);
  assert.doesNotMatch(JSON.stringify(seen), /4242-|total|the-answer/);
  await support.messageAttempt.resend(app.id, message.id, seen.data[0].endpointId);
});
