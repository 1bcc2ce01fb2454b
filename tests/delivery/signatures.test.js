import assert from "node:assert/strict";
import { createPublicKey, randomBytes } from "node:crypto";
import { test } from "node:test";

import jwt from "jsonwebtoken";

import { startHookhaul, startReceiver, verifyJwt, verifyStandard } from "../support/index.js";
import { inTurn, subscriber } from "./subscriber.js";

const JWT_HEADER = "x-wildo-webhook-signature";
const { api } = await startHookhaul({ RETRY_DELAYS: "2s" });

async function signedRequest() {
  const { app, endpoint, receiver } = await subscriber(api);
  const event = await app.trigger("invoice.paid", { amount: 100 });
  const [request] = await receiver.received();
  const { signing_secret: secret, application_public_key_pem: publicKey } = app.created;
  return { app, endpoint, event, request, secret, publicKey };
}

test("the request is a POST of the envelope", async () => {
  const before = Date.now();
  const { request } = await signedRequest();

  assert.equal(request.method, "POST");
  assert.equal(request.headers["content-type"], "application/json");
  assert.match(request.headers["user-agent"], /^Hookhaul\/\d+\.\d+\.\d+/);
  const { timestamp } = request.json;
  assert.equal(
    request.text,
    `{"type":"invoice.paid","timestamp":"${timestamp}","data":{"amount":100}}`,
  );
  assert.match(timestamp, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/);
  assert.ok(before <= Date.parse(timestamp) && Date.parse(timestamp) <= Date.now());
});

test("standardwebhooks accepts it, with the event's id", async () => {
  const { request, secret, event } = await signedRequest();

  verifyStandard(request, secret);
  assert.equal(request.id, event.event_id);
  assert.doesNotMatch(request.id, /\./);
});

test("jsonwebtoken accepts it, with the delivery's id", async () => {
  const { request, publicKey, event, endpoint } = await signedRequest();

  const { iat, bodyHash, ...claims } = verifyJwt(request, publicKey);
  assert.match(bodyHash, /^[0-9a-f]{64}$/);
  assert.deepEqual(claims, {
    iss: "wildo-application",
    aud: "WEBHOOK",
    exp: iat + 6 * 3600,
    jti: event.delivery_ids[0],
    sub: endpoint.id,
    eventName: "invoice.paid",
    bodyHashAlg: "sha256",
  });
});

test("the JWKS needs no API key, and holds the public key that the token names", async () => {
  const { app, request } = await signedRequest();

  const { keys } = (await app.request("GET", "/jwks.json", { key: null })).body;
  const { kid } = jwt.decode(request.headers[JWT_HEADER], { complete: true }).header;
  assert.deepEqual(
    keys.map((key) => key.kid),
    [kid],
  );
  assert.equal(keys[0].d, undefined);
  verifyJwt(request, createPublicKey({ key: keys[0], format: "jwk" }));
});

test("a changed byte fails both checks", async () => {
  const { request, secret, publicKey } = await signedRequest();
  const forged = { ...request, body: Buffer.from(request.text.replace(":100}", ":900}")) };

  assert.throws(() => verifyStandard(forged, secret), /No matching signature/);
  assert.throws(() => verifyJwt(forged, publicKey), /body hash differs/);
});

test("another app's keys fail both checks", async () => {
  const { request } = await signedRequest();
  const { created: other } = await api.createApp();

  assert.throws(() => verifyStandard(request, other.signing_secret), /No matching signature/);
  assert.throws(() => verifyJwt(request, other.application_public_key_pem), /invalid signature/);
});

test("a retry has the same ids and body, and a fresh timestamp and token", async () => {
  const { app, receiver } = await subscriber(api, inTurn(503, 200));
  await app.trigger();
  const [first, second] = await receiver.received(2);

  verifyStandard(second, app.created.signing_secret);
  const [earlier, later] = [first, second].map((request) =>
    verifyJwt(request, app.created.application_public_key_pem),
  );
  assert.deepEqual([second.id, later.jti, second.text], [first.id, earlier.jti, first.text]);
  assert.ok(
    Number(second.headers["webhook-timestamp"]) > Number(first.headers["webhook-timestamp"]),
  );
  assert.ok(later.iat > earlier.iat);
});

test("an endpoint with a secret of its own is signed with that alone", async () => {
  const secret = `whsec_${randomBytes(24).toString("base64")}`;
  const { app, receiver } = await subscriber(api, 200, { signing_secret: secret });
  await app.trigger();
  const [request] = await receiver.received();

  verifyStandard(request, secret);
  assert.throws(() => verifyStandard(request, app.created.signing_secret), /No matching signature/);
});

for (const [scheme, present, absent] of [
  ["standard", "webhook-signature", JWT_HEADER],
  ["jwt", JWT_HEADER, "webhook-signature"],
]) {
  test(`an app that names only ${scheme} gets only that signature`, async () => {
    const receiver = await startReceiver();
    const app = await api.createApp({ signature_schemes: [scheme] });
    await app.addEndpoint(receiver.url);
    await app.trigger();
    const [{ headers }] = await receiver.received();

    assert.ok(headers[present]);
    assert.equal(headers[absent], undefined);
  });
}

test("the token's header, issuer and audience follow the settings", async () => {
  const [header, issuer, audience] = ["x-acme-signature", 'Acme "Labs"', "hooks"];
  const acme = await startHookhaul({
    JWT_HEADER: header,
    JWT_ISSUER: issuer,
    JWT_AUDIENCE: audience,
  });
  const { app, receiver } = await subscriber(acme.api);
  await app.trigger();
  const [request] = await receiver.received();

  verifyJwt(request, app.created.application_public_key_pem, { header, issuer, audience });
  assert.equal(request.headers[JWT_HEADER], undefined);
});
