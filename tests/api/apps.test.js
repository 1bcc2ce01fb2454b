import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver, verifyStandard } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, assertHas, column } from "./scenes.js";

const { api } = await startHookhaul();

const secretOf = (bytes) => `whsec_${Buffer.alloc(bytes, 7).toString("base64")}`;

test("apps share the deployment's id, and no secret or key", async () => {
  const [{ created: one }, { created: other }] = [await api.createApp(), await api.createApp()];

  assertHas(one, { signature_schemes: ["standard", "jwt"], validate_payloads: false });
  assert.equal(one.deployment_id, other.deployment_id);
  assert.notEqual(one.signing_secret, other.signing_secret);
  assert.notEqual(one.application_public_key_pem, other.application_public_key_pem);
  const found = await api.list("/webhooks/apps", { search: one.app_slug });
  assert.deepEqual(column(found, "app_slug"), [one.app_slug]);
});

test("an app that moves in keeps its secret, even if pasted with a newline", async () => {
  const receiver = await startReceiver();
  const app = await api.createApp({ signing_secret: `${secretOf(16)}\n` });
  await app.addEndpoint(receiver.url);

  await app.deliver();

  verifyStandard(receiver.requests[0], secretOf(16));
});

test("an edit of the signature schemes shows in the next delivery", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  for (const scheme of ["standard", "jwt"]) {
    await app.patch("", { signature_schemes: [scheme] });
    await app.deliver();

    const { headers } = receiver.requests.at(-1);
    assert.equal("webhook-signature" in headers, scheme === "standard");
    assert.equal("x-wildo-webhook-signature" in headers, scheme === "jwt");
  }
});

test("null clears a field of an app", async () => {
  await api.post("/webhooks/event-catalogs", { slug: "shop", name: "Shop", events: [] });
  const app = await api.createApp({
    description: "Anvils",
    event_catalog_slug: "shop",
    failure_notification_emails: ["ops@acme.test"],
  });

  const cleared = { description: null, event_catalog_slug: null };
  await app.patch("", { ...cleared, failure_notification_emails: null });

  assertHas(await app.get(""), { ...cleared, failure_notification_emails: [], name: app.slug });
  await refused(app, "PATCH", { name: null }, 400, /name/);
});

test("an inactive app refuses triggers until it is active again", async () => {
  const app = await api.createApp();
  await app.trigger();

  await app.patch("", { is_active: false });
  await refused(app, "POST /trigger", { event_name: "a", payload: {} }, 409, /inactive/);

  await app.patch("", { is_active: true });
  await app.trigger();
});

test("edits at the same moment all take effect", async () => {
  const app = await api.createApp();
  const changes = [{ name: "New" }, { description: "New" }, { signature_schemes: ["jwt"] }];

  const [{ signing_secret }] = await Promise.all([
    app.post("/rotate-secret"),
    app.post("/rotate-key"),
    ...changes.map((change) => app.patch("", change)),
  ]);

  assertHas(await app.get(""), Object.assign({ signing_secret }, ...changes));
  assert.equal((await app.get("/jwks.json")).keys.length, 2);
});

test("a bad field is refused by name", async () => {
  for (const [field, value] of [
    ["name", " "],
    ["app_slug", "a.b"],
    ["signing_secret", secretOf(15)],
    ["signing_secret", secretOf(76)],
    ["signature_schemes", []],
    ["signature_schemes", ["rsa"]],
    ["failure_notification_emails", ["not an address"]],
    ["endpoint_defaults", { max_retries: 33 }],
  ]) {
    await refused(api, "POST /webhooks/apps", { name: "x", [field]: value }, 400, RegExp(field));
  }
});
