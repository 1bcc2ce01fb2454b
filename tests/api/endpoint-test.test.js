import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startHookhaul, verifyJwt, verifyStandard } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, assertHas } from "./scenes.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "100ms" });

const probe = ({ app, endpoint }, body = { event_name: "ping" }) =>
  app.post(`/endpoints/${endpoint.id}/test`, body);

test("a test is a signed attempt that says it is synthetic, disabled endpoint or not", async () => {
  const headers = { "x-tenant": "acme" };
  const scene = await appWithEndpoint(api, { status: 201, body: "hello" }, { headers });
  await scene.app.patch(`/endpoints/${scene.endpoint.id}`, { is_active: false });

  const result = await probe(scene, '{"event_name": "ping", "payload": {"n":  1.0}}');

  assertHas(result, { success: true, status_code: 201, response_body: "hello", error: null });
  const [request] = scene.receiver.requests;
  verifyStandard(request, scene.app.created.signing_secret);
  const claims = verifyJwt(request, scene.app.created.application_public_key_pem);
  assertHas(claims, { synthetic: true, sub: scene.endpoint.id, eventName: "ping" });
  assertHas(request.headers, headers);
  assert.match(request.id, /^test_/);
  assert.ok(request.text.endsWith('"data":{"n":  1.0}}'), request.text);
});

test("a failed test is not retried, and leaves health, history and analytics alone", async () => {
  const scene = await appWithEndpoint(api);
  const { app, endpoint, receiver } = scene;

  for (const answer of [503, 410]) {
    const result = await probe(scene, { event_name: "ping", payload: { answer } });
    assertHas(result, { success: false, status_code: answer });
  }
  assert.deepEqual(await app.get(`/endpoints/${endpoint.id}`), endpoint);

  await app.deliver();
  const analytics = await eventually(async () => {
    const analytics = await app.get("/analytics");
    return analytics.successful_deliveries === 1 && analytics;
  });
  assertHas(analytics, { total_events: 1, total_deliveries: 1, failed_deliveries: 0 });
  assert.equal(analytics.endpoint_performance[0].total_attempts, 1);
  assert.equal((await app.list("/messages")).length, 1);
  assert.equal(receiver.requests.length, 3);
});

test("a receiver that is silent or gone is the test's answer, not an error", async () => {
  const scene = await appWithEndpoint(api, () => {}, { timeout_seconds: 1 });

  const silent = await probe(scene);
  assertHas(silent, { success: false, status_code: 0, response_body: null });
  assert.match(silent.error, /time/i);

  scene.receiver.close();
  assert.match((await probe(scene)).error, /refused/i);
});

test("with no dispatcher the answer is 503, and the test is never sent late", async () => {
  const hookhaul = await install();
  const { app, endpoint, receiver } = await appWithEndpoint((await hookhaul.start("ingest")).api);

  const route = `POST /endpoints/${endpoint.id}/test`;
  await refused(app, route, { event_name: "ping" }, 503, /dispatcher/);

  await hookhaul.start("dispatcher");
  await app.deliver();
  assert.equal(receiver.requests.length, 1);
});
