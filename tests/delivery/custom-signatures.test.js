import assert from "node:assert/strict";
import { createHmac, createPublicKey, verify } from "node:crypto";
import { test } from "node:test";

import { verify as verifyAsGithub } from "@octokit/webhooks-methods";
import { calculateJwkThumbprint } from "jose";
import Stripe from "stripe";

import { refused } from "../api/refusal.js";
import { startHookhaul, startReceiver, verifyJwt, verifyStandard } from "../support/index.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const secret = "whsec_any téxt at all";
const github = { secret, headers: { "X-Hub-Signature-256": "sha256={signature}" } };

async function subscribe(fields, ofApp) {
  const [app, receiver] = [await api.createApp(ofApp), await startReceiver()];
  const endpoint = await app.addEndpoint(receiver.url, fields);
  const next = async () => {
    await app.deliver("order.paid", { buyer: "Zoë {body}" });
    return receiver.requests.at(-1);
  };
  return { app, next, endpoint, path: `/endpoints/${endpoint.id}` };
}

test("Stripe's library verifies Stripe's form, beside the app's signatures", async () => {
  const headers = { "Stripe-Signature": "t={timestamp},v1={signature}" };
  const { app, next } = await subscribe({
    custom_signature: { secret, content: "{timestamp}.{body}", headers },
  });
  const request = await next();

  const check = (key) =>
    Stripe.webhooks.constructEvent(request.body, request.headers["stripe-signature"], key);
  assert.equal(check(secret).type, "order.paid");
  assert.throws(() => check("another"));
  verifyStandard(request, app.created.signing_secret);
  verifyJwt(request, app.created.application_public_key_pem);
});

test("Octokit verifies GitHub's form", async () => {
  const { text, headers } = await (await subscribe({ custom_signature: github })).next();

  assert.equal(await verifyAsGithub(secret, text, headers["x-hub-signature-256"]), true);
  assert.equal(await verifyAsGithub(secret, `${text} `, headers["x-hub-signature-256"]), false);
});

for (const algorithm of ["sha256", "sha1", "sha512"]) {
  test(`Shopify's form, with ${algorithm}`, async () => {
    const headers = {
      "X-Shopify-Hmac-Sha256": "{signature}",
      "X-Shopify-Topic": "{event_name}",
      "X-Shopify-Webhook-Id": "{id}",
    };
    const custom_signature = { secret, algorithm, encoding: "base64", headers };
    const request = await (await subscribe({ custom_signature, body_format: "raw" })).next();

    assert.deepEqual(
      Object.keys(headers).map((name) => request.headers[name.toLowerCase()]),
      [
        createHmac(algorithm, secret).update(request.body).digest("base64"),
        "order.paid",
        request.id,
      ],
    );
  });
}

test("a design that cannot work is refused, with the field and the cause", async () => {
  const { app, path } = await subscribe({ headers: { "X-Own": "1" } });
  for (const [change, cause] of [
    [{ content: "{payload}" }, /custom_signature\.content: .*unknown name `\{payload\}`/],
    [{ content: "{signature}" }, /custom_signature\.content: .*unknown name/],
    [{ content: "{body" }, /content: .*not closed/],
    [{ content: "body" }, /content: must name something/],
    [{ headers: { "X-Sig": "{sig}" } }, /custom_signature\.headers\.X-Sig: .*unknown name/],
    [{ headers: { "X-Sig": "{id}" } }, /headers: must have a value with \{signature\}/],
    [{ headers: { "X-Sig": "{signature}\r\nX: 1" } }, /X-Sig: .*control character/],
    [{ headers: { "Webhook-Signature": "{signature}" } }, /cannot be set/],
    [{ headers: { "x-own": "{signature}" } }, /also set by custom_signature/],
    [{ algorithm: "md5" }, /custom_signature\.algorithm/],
    [{ secret: "" }, /custom_signature\.secret: must not be empty/],
    [{ secret: "********" }, /no stored value/],
  ]) {
    await refused(app, `PATCH ${path}`, { custom_signature: { ...github, ...change } }, 400, cause);
  }
});

test("its secret reads back masked, and the mask keeps it for the same host only", async () => {
  const { app, next, endpoint, path } = await subscribe({ custom_signature: github });
  assert.equal(endpoint.custom_signature.secret, "********");

  await app.patch(path, {
    custom_signature: { ...endpoint.custom_signature, headers: { Sig: "sha256={signature}" } },
  });
  const { text, headers } = await next();
  assert.ok(await verifyAsGithub(secret, text, headers.sig));
  await refused(
    app,
    `PATCH ${path}`,
    { url: "http://localhost:1/" },
    400,
    /custom_signature\.secret: must be given again/,
  );
});

test("an app's default is sealed, inherited, and can be taken off", async () => {
  const { app, path } = await subscribe({}, { endpoint_defaults: { custom_signature: github } });
  assert.equal(app.created.endpoint_defaults.custom_signature.secret, "********");
  await app.put("", app.created);
  const elsewhere = await startReceiver();
  await app.patch(path, { url: elsewhere.url });
  await app.addEndpoint(elsewhere.url);
  await app.trigger();
  for (const { text, headers } of await elsewhere.received(2)) {
    assert.ok(await verifyAsGithub(secret, text, headers["x-hub-signature-256"]));
  }
  assert.equal((await app.patch(path, { custom_signature: null })).custom_signature, null);

  for (const table of ["app_specs", "endpoint_specs", "audit_entries"]) {
    assert.doesNotMatch(JSON.stringify(await hookhaul.query(`SELECT * FROM ${table}`)), /at all/);
  }
});

function verifiesWith(publicKey, { body, headers }) {
  const x = Buffer.from(publicKey.match(/^whpk_(.+)/)[1], "base64").toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  const signed = Buffer.concat([
    Buffer.from(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.`),
    body,
  ]);
  return headers["webhook-signature"]
    .split(" ")
    .some(
      (entry) =>
        entry.startsWith("v1a,") &&
        verify(null, signed, key, Buffer.from(entry.slice(4), "base64")),
    );
}

test("Ed25519 is off until asked for, and then signs beside the secret", async () => {
  const { app, next } = await subscribe();
  assert.equal(app.created.ed25519_public_key, null);
  assert.doesNotMatch((await next()).headers["webhook-signature"], /v1a/);

  const { ed25519_public_key: key } = await app.patch("", {
    signature_schemes: ["standard", "ed25519"],
  });
  const request = await next();
  assert.ok(verifiesWith(key, request));
  assert.ok(!verifiesWith(key, { ...request, body: Buffer.from("{}") }));
  verifyStandard(request, app.created.signing_secret);
  const jwk = (await app.get("/jwks.json")).keys.find(({ kty }) => kty === "OKP");
  assert.equal(`whpk_${Buffer.from(jwk.x, "base64url").toString("base64")}`, key);
  assert.equal(jwk.kid, await calculateJwkThumbprint(jwk));
});

test("a rotated Ed25519 key signs through its overlap, and a leaked one does not", async () => {
  const { app, next } = await subscribe({}, { signature_schemes: ["ed25519"] });
  const keys = [app.created.ed25519_public_key, (await app.post("/rotate-key")).ed25519_public_key];
  const verifying = (request) => keys.map((key) => verifiesWith(key, request));
  assert.deepEqual(verifying(await next()), [true, true]);

  keys.push((await app.post("/rotate-key", { overlap_seconds: 0 })).ed25519_public_key);
  const request = await next();
  assert.deepEqual(verifying(request), [false, false, true]);
  assert.match(request.headers["webhook-signature"], /^v1a,\S+$/);
});
