import assert from "node:assert/strict";
import { createPublicKey } from "node:crypto";
import { test } from "node:test";

import jwt from "jsonwebtoken";

import { eventually, startHookhaul, verifyJwt, verifyStandard } from "../support/index.js";
import { refused } from "./refusal.js";
import { appWithEndpoint, column } from "./scenes.js";

const { api } = await startHookhaul();

async function nextRequest({ app, receiver }) {
  await app.deliver();
  return receiver.requests.at(-1);
}

/** Waits until deliveries are signed with these secrets and no other. */
function signedWith(scene, secrets) {
  return eventually(async () => {
    const request = await nextRequest(scene);
    assert.equal(request.headers["webhook-signature"].split(" ").length, secrets.length);
    for (const secret of secrets) verifyStandard(request, secret);
  });
}

const rotateSecret = async (app, body, path = "") =>
  (await app.post(`${path}/rotate-secret`, body)).signing_secret;
const keyIds = async (app) => column((await app.get("/jwks.json")).keys, "kid");
const keyIdOf = ({ headers }) =>
  jwt.decode(headers["x-wildo-webhook-signature"], { complete: true }).header.kid;

test("an overlap lapses, and the next rotation gets a fresh one", async () => {
  const scene = await appWithEndpoint(api);

  const second = await rotateSecret(scene.app, { overlap_seconds: 1 });
  await signedWith(scene, [second]);

  const third = await rotateSecret(scene.app);
  await signedWith(scene, [second, third]);
});

test("a short overlap shortens no earlier one, and none at all ends them", async () => {
  const scene = await appWithEndpoint(api);
  const first = scene.app.created.signing_secret;
  await rotateSecret(scene.app);

  const third = await rotateSecret(scene.app, { overlap_seconds: 1 });
  await signedWith(scene, [first, third]);

  const fourth = await rotateSecret(scene.app, { overlap_seconds: 0 });
  await signedWith(scene, [fourth]);
});

test("an edit that sends the present secret back ends no overlap", async () => {
  const scene = await appWithEndpoint(api);
  const second = await rotateSecret(scene.app);

  await scene.app.patch("", { name: "Renamed", signing_secret: second });

  await signedWith(scene, [scene.app.created.signing_secret, second]);

  const path = `/endpoints/${scene.endpoint.id}`;
  const { signing_secret: own } = await scene.app.post(`${path}/rotate-secret`);
  await scene.app.patch(path, { signing_secret: own });
  await signedWith(scene, [scene.app.created.signing_secret, second, own]);
});

test("an endpoint moves to a secret of its own, which the app's rotation leaves alone", async () => {
  const scene = await appWithEndpoint(api);
  const path = `/endpoints/${scene.endpoint.id}`;

  const own = await rotateSecret(scene.app, undefined, path);
  await signedWith(scene, [scene.app.created.signing_secret, own]);

  const next = await rotateSecret(scene.app, { overlap_seconds: 0 }, path);
  await rotateSecret(scene.app);
  await signedWith(scene, [next]);
});

test("a new key signs at once, and both are in the JWKS", async () => {
  const scene = await appWithEndpoint(api);
  const before = await nextRequest(scene);

  const rotated = await scene.app.post("/rotate-key");
  const after = await nextRequest(scene);

  verifyJwt(after, rotated.application_public_key_pem);
  assert.notEqual(keyIdOf(after), keyIdOf(before));
  const { keys } = await scene.app.get("/jwks.json");
  for (const request of [before, after]) {
    const key = keys.find(({ kid }) => kid === keyIdOf(request));
    verifyJwt(request, createPublicKey({ key, format: "jwk" }));
    assert.ok(!("d" in key), "the private part is published");
  }
});

test("a key is published before it signs", async () => {
  const scene = await appWithEndpoint(api);
  const oldKey = scene.app.created.application_public_key_pem;

  const rotated = await scene.app.post("/rotate-key", { activate_in_seconds: 3600 });

  assert.equal(rotated.application_public_key_pem, oldKey);
  assert.equal((await keyIds(scene.app)).length, 2);
  verifyJwt(await nextRequest(scene), oldKey);
});

test("it takes over by itself, and the old key leaves after its overlap", async () => {
  const scene = await appWithEndpoint(api);
  const oldId = keyIdOf(await nextRequest(scene));

  await scene.app.post("/rotate-key", { activate_in_seconds: 1, overlap_seconds: 1 });

  await eventually(async () => !(await keyIds(scene.app)).includes(oldId));
  const request = await nextRequest(scene);
  assert.deepEqual(await keyIds(scene.app), [keyIdOf(request)]);
  verifyJwt(request, (await scene.app.get("")).application_public_key_pem);
});

test("after a leak only the new key is published", async () => {
  const scene = await appWithEndpoint(api);
  await scene.app.post("/rotate-key");

  await scene.app.post("/rotate-key", { overlap_seconds: 0 });

  assert.deepEqual(await keyIds(scene.app), [keyIdOf(await nextRequest(scene))]);
});

test("an impossible overlap is refused", async () => {
  const app = await api.createApp();
  for (const seconds of [-1, 1.5, "1h", 1e18]) {
    await refused(app, "POST /rotate-secret", { overlap_seconds: seconds }, 400, /overlap_seconds/);
    await refused(app, "POST /rotate-key", { activate_in_seconds: seconds }, 400, /activate_in/);
  }
});
