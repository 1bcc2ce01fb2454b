import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";

import { refused } from "../api/refusal.js";
import {
  outputOf,
  startHookhaul,
  startReceiver,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { assertFails, EVERYTHING, handling, numbered, subscribe } from "./scene.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "500ms", ALLOW_NETWORKS: "127.0.0.1/32" });
const { api } = hookhaul;

test("what the script returns is signed, sent and shown, with its variables masked", async () => {
  const script = `
    webhook.payload = { text: webhook.eventType + " by " + webhook.payload.buyer };
    webhook.method = "PUT";
    webhook.url += "/" + webhook.env.ROOM;
    webhook.headers["X-Token"] = webhook.env.TOKEN`;
  const variables = { ROOM: "sales", TOKEN: "a long secret" };
  const { app, receiver, path } = await subscribe(api, handling(script, variables));
  const delivery = await app.deliver("order.paid", { buyer: "Zoë" });

  const [request] = receiver.requests;
  assert.equal(request.method, "PUT");
  assert.match(request.path, /\/sales$/);
  assert.equal(request.headers["x-token"], "a long secret");
  assert.equal(request.text, '{"text":"order.paid by Zoë"}');
  verifyStandard(request, app.created.signing_secret);
  verifyJwt(request, app.created.application_public_key_pem);

  const [attempt] = await app.attempts(delivery.delivery_id);
  assert.match(attempt.url, /\/sales$/);
  assert.deepEqual(attempt.request, {
    method: "PUT",
    headers: { "Content-Type": "application/json", "X-Token": "********" },
    body: request.text,
  });
  const { key } = await api.post("/keys", { name: "reader", scope: "read" });
  const { body } = await app.request("GET", path, { key });
  assert.equal(body.transformation.variables.TOKEN, "********");
});

test("a string goes as it is under a content type of the script's", async () => {
  const script = `webhook.payload = "<id>" + webhook.payload.id + "</id>";
    webhook.headers["content-type"] = "application/xml"`;
  const { app, receiver } = await subscribe(api, handling(script));
  await app.deliver("order.paid", { id: 7 });
  assert.equal(receiver.requests[0].text, "<id>7</id>");
  assert.equal(receiver.requests[0].headers["content-type"], "application/xml");
});

test("a 64-bit id keeps its digits", async () => {
  const { app, receiver } = await subscribe(api, handling("webhook.payload.seen = true"));
  await app.post("/trigger", '{"event_name": "a", "payload": {"id": 9007199254740993}}');
  assert.equal((await receiver.received())[0].text, '{"id":9007199254740993,"seen":true}');
});

test("a cancelled event fails, counts against nothing, and is not recovered", async () => {
  const { app, receiver, path } = await subscribe(api, handling("webhook.cancel = true"));
  const delivery = await app.deliver();
  assert.deepEqual(
    [delivery.status, delivery.error],
    ["failed", "cancelled by the transformation"],
  );
  assert.equal(receiver.requests.length, 0);
  assert.equal((await app.get(path)).failure_count, 0);
  const recovery = await app.post(`${path}/recover`, { since: "2020-01-01T00:00:00Z" });
  assert.equal(recovery.total_count, 0);
});

test("another server gets none of the endpoint's credentials", async () => {
  const other = await startReceiver();
  const { app, receiver } = await subscribe(api, {
    headers: { Authorization: "Bearer ours" },
    ...handling("webhook.url = webhook.payload.to"),
  });
  await app.deliver("a", { to: other.url });
  await app.deliver("a", { to: `${receiver.url}/elsewhere` });
  assert.equal(other.requests[0].headers.authorization, undefined);
  assert.equal(receiver.requests[0].headers.authorization, "Bearer ours");
});

test("a changed URL passes the guard again", async () => {
  const barred = await startReceiver(200, { host: "127.0.0.2" });
  const { app } = await subscribe(api, handling(`webhook.url = "${barred.url}"`));
  await assertFails(app, /the URL that it made .*127\.0\.0\.2/);
  assert.equal(barred.connections, 0);
});

describe("a bad script fails its own delivery with the cause", () => {
  const SCRIPTS = [
    ["for (;;) {}", /50 ms/],
    ["try { for (;;) {} } catch { for (;;) {} }", /50 ms/],
    ["const all = []; for (;;) all.push(new ArrayBuffer(1 << 23))", /32 MiB/],
    ["(function again() { again(); again(); })()", /line 2: .*stack/],
    ["throw new TypeError('no buyer')", /line 2: TypeError: no buyer/],
    ["throw 7", /it threw 7/],
    ["return 7", /must return the webhook/],
    ["return new Promise(() => {})", /never settles/],
    ["webhook.payload = undefined", /no `payload`/],
    ["webhook.payload.self = webhook.payload", /circular/],
    ["webhook.payload = 'x'.repeat(1e5)", /made a body of 100000 bytes/],
    ["webhook.method = 'DELETE'", /POST, PUT or PATCH/],
    ["webhook.headers.a = 'b\\r\\nc: d'", /line break/],
    ["webhook.headers['Webhook-Signature'] = 'v1,x'", /cannot be set/],
    ["/(a+)+$/.test('a'.repeat(64) + 'b')", /50 ms/],
    ["fetch('http://127.0.0.1')", /fetch is not defined/],
  ];
  for (const [script, cause] of SCRIPTS) {
    test(script, async () => {
      const { app, receiver } = await subscribe(api, handling(script));
      assert.equal((await assertFails(app, cause)).status, "failed");
      assert.equal(receiver.requests.length, 0);
    });
  }
});

test("another app's events pass one whose scripts all overrun", async () => {
  const looping = await subscribe(api, handling("for (;;) {}"));
  const { app } = await subscribe(api, handling("webhook.payload = 1"));
  await looping.app.triggerBatch(numbered(500));
  assert.equal((await app.deliver()).status, "delivered");
  assert.ok((await looping.app.list("/deliveries", { status: "failed" })).length < 500);
  await looping.app.delete(looping.path);
});

test("a child has no setting and no socket, and is replaced when it dies", async () => {
  const { app } = await subscribe(api, handling("webhook.payload = 1"));
  await app.deliver();
  const children = await outputOf("ps", ["--ppid", hookhaul.role.pid, "-o", "pid="]);
  for (const pid of children.trim().split(/\s+/)) {
    assert.doesNotMatch(readFileSync(`/proc/${pid}/environ`, "utf8"), /HOOKHAUL/);
    assert.match(readFileSync(`/proc/${pid}/limits`, "utf8"), /Max open files +0 +0/);
    assert.deepEqual(readdirSync(`/proc/${pid}/fd`), ["0", "1", "2"]);
    process.kill(Number(pid), "SIGKILL");
  }
  const { status, attempt_number } = await app.deliver();
  assert.deepEqual([status, attempt_number], ["delivered", 1]);
});

test("a script is checked when it is saved", async () => {
  const { app, path } = await subscribe(api);
  const saving = (code, cause) =>
    refused(app, `PATCH ${path}`, { transformation: { code } }, 400, /transformation/, cause);
  await saving("function handler(webhook) {\n  return webhook +;\n}", /line 2: SyntaxError/);
  await saving("const other = 1", /function handler/);
  await saving("for (;;) {}", /50 ms/);
  await saving(`//${"x".repeat(70_000)}`, /65,?536/);

  const endpoint = { url: "http://127.0.0.1:1", subscriptions: EVERYTHING, ...handling("") };
  await refused(await api.createApp(), "POST /endpoints", endpoint, 400, /allow_transformations/);
  const both = { ...endpoint, body_format: "cloudevents" };
  await refused(app, "POST /endpoints", both, 400, /cloudevents/);
});

test("an edit, and turning it off, take effect at once", async () => {
  const { app, receiver, path } = await subscribe(api, handling("webhook.payload = 1"));
  await app.deliver();
  const { transformation } = await app.patch(path, handling("webhook.payload = 2"));
  await app.deliver();
  await app.patch(path, { transformation: { ...transformation, enabled: false } });
  await app.deliver("a", 3);
  assert.deepEqual(
    receiver.requests.map(({ json }) => json.data ?? json),
    [1, 2, 3],
  );
});

test("a preview sends nothing", async () => {
  const script = "webhook.cancel = !webhook.payload.n; webhook.payload.n += 1";
  const { app, receiver, endpoint, path } = await subscribe(api, handling(script));
  const route = `${path}/transformation/preview`;
  assert.deepEqual(await app.post(route, { event_name: "a", payload: { n: 1 } }), {
    method: "POST",
    url: endpoint.url,
    headers: { "Content-Type": "application/json" },
    body: '{"n":2}',
  });
  assert.deepEqual(await app.post(route, { event_name: "a", payload: {} }), { cancelled: true });
  const { code } = handling("webhook.no.such").transformation;
  await refused(app, `POST ${route}`, { code, event_name: "a" }, 400, /line 2: TypeError/);
  assert.equal(receiver.connections, 0);
});
