import assert from "node:assert/strict";
import { test } from "node:test";

import { install, startHookhaul, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, assertHas, column, NOWHERE, tablesHolding } from "./scenes.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
// With the guard on, and no dispatcher to dial what is saved.
const guarded = await (await install({ ALLOW_NETWORKS: undefined })).start("ingest");

const subscriptions = [{ event_name: "*" }];

test("an endpoint has the stated defaults, or else its app's", async () => {
  const app = await api.createApp();
  const plain = await app.addEndpoint(NOWHERE);
  assertHas(plain, {
    max_retries: 5,
    timeout_seconds: 30,
    retry_on: "transient",
    body_format: "envelope",
    headers: {},
    ordered: false,
    max_concurrency: null,
    signing_secret: null,
  });

  const defaults = { body_format: "raw", retry_on: "any_failure", max_retries: 9 };
  await app.patch("", { endpoint_defaults: defaults });

  assertHas(await app.addEndpoint(NOWHERE, { max_retries: 2 }), { ...defaults, max_retries: 2 });
  assert.deepEqual(await app.get(`/endpoints/${plain.id}`), plain);
});

test("an edit keeps what it leaves out, and null clears", async () => {
  const app = await api.createApp();
  const fields = { description: "Shop", max_concurrency: 3, headers: { a: "b" }, ordered: true };
  const subscriptions = [{ event_name: "b" }, { event_name: "a" }];
  const created = await app.addEndpoint(NOWHERE, { ...fields, subscriptions });
  assert.deepEqual(column(created.subscriptions, "event_name"), ["a", "b"]);

  const cleared = { description: null, max_concurrency: null };
  const edited = await app.patch(`/endpoints/${created.id}`, { ...cleared, headers: null });

  assert.deepEqual(edited, { ...created, ...cleared, headers: {}, updated_at: edited.updated_at });
  await refused(app, `PATCH /endpoints/${created.id}`, { url: null }, 400, /url/);
});

test("header values read back masked, and a mask sent back keeps the value", async () => {
  const headers = { "X-Token": "a-token-worth-hiding", "X-Old": "dropped" };
  const { app, endpoint, receiver } = await appWithEndpoint(api, 200, { headers });
  assert.doesNotMatch(JSON.stringify(endpoint), /worth-hiding/);
  const [name, mask] = Object.entries(endpoint.headers).find(([name]) => /token/i.test(name));

  await app.patch(`/endpoints/${endpoint.id}`, { headers: { [name]: mask, "X-New": "added" } });
  await app.deliver();

  const sent = { "x-token": "a-token-worth-hiding", "x-new": "added", "x-old": undefined };
  assertHas(receiver.requests[0].headers, sent);
});

test("headers that sign, frame or break the request are refused", async () => {
  const app = await api.createApp();
  for (const headers of [
    { "X-Wildo-Webhook-Signature": "x" },
    { Host: "x" },
    { "bad name": "x" },
    { "x-a": "a\0b" },
  ]) {
    await refused(app, "POST /endpoints", { url: NOWHERE, subscriptions, headers }, 400, /headers/);
  }
});

test("credentials in a URL become a sealed header, which survives a round trip", async () => {
  const receiver = await startReceiver();
  const app = await api.createApp();
  const endpoint = await app.addEndpoint(`http://u:p%40ss-word@127.0.0.1:${receiver.port}/`);
  assert.equal(endpoint.url, `${receiver.url}/`);

  await app.patch(`/endpoints/${endpoint.id}`, { url: endpoint.url, headers: endpoint.headers });
  await app.deliver();

  const credentials = btoa("u:p@ss-word");
  assert.equal(receiver.requests[0].headers.authorization, `Basic ${credentials}`);
  for (const secret of ["ss-word", credentials]) {
    assert.ok(!(JSON.stringify(endpoint) + hookhaul.role.output).includes(secret));
    assert.deepEqual(await tablesHolding(hookhaul, secret), []);
  }
});

test("a URL is saved as its writer meant it", async () => {
  const app = await guarded.api.createApp();
  for (const [written, saved] of Object.entries({
    " https://hooks.test/a \n": "https://hooks.test/a",
    "HTTPS://Hooks.test/A": "https://hooks.test/A",
    "https://bücher.test/": "https://xn--bcher-kva.test/",
    "https://hooks.test/?sp=%2Fa&sig=x%2By": "https://hooks.test/?sp=%2Fa&sig=x%2By",
  })) {
    assert.equal((await app.addEndpoint(written)).url, saved);
  }
  for (const url of ["", "hooks.test/a", "ftp://hooks.test/", "https://"]) {
    await refused(app, "POST /endpoints", { url, subscriptions }, 400, /url/);
  }
});

test("an edit of the URL passes the guard too", async () => {
  const app = await guarded.api.createApp();
  const { id } = await app.addEndpoint("https://hooks.test/");

  await refused(app, `PATCH /endpoints/${id}`, { url: NOWHERE }, 400, /ALLOW_NETWORKS/);
});

test("a bad field is refused by name", async () => {
  const app = await api.createApp();
  for (const [field, value] of [
    ["max_retries", 0],
    ["timeout_seconds", "30"],
    ["retry_on", "always"],
    ["body_format", "xml"],
    ["max_concurrency", 0],
    ["rate_limit_config", { duration_ms: 0, max_requests: 1 }],
    ["rate_limit_config", { duration_ms: 1000 }],
    ["signing_secret", "whsec_c2hvcnQ="],
    ["subscriptions", undefined],
    ["max_retry", 3],
  ]) {
    const body = { url: NOWHERE, subscriptions, [field]: value };
    const { details } = await refused(app, "POST /endpoints", body, 400, RegExp(field));
    assert.match(details.field, RegExp(`^${field}`));
  }
});
