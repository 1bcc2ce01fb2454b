import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { install, startReceiver, verifyJwt, verifyStandard } from "../support/index.js";
import { assertHas } from "./scenes.js";

const [OLD, NEW] = [randomBytes(32).toString("base64"), randomBytes(32).toString("base64")];
const BOTH = { ENCRYPTION_KEY: `${NEW},${OLD}` };
const ONLY_NEW = { ENCRYPTION_KEY: NEW };

const hookhaul = await install({ ENCRYPTION_KEY: OLD });
const receiver = await startReceiver();
const before = await hookhaul.start("ingest");
const app = await before.api.createApp();
const secret = `whsec_${randomBytes(32).toString("base64")}`;
const headers = { "x-token": "a-header-worth-hiding" };
await app.addEndpoint(receiver.url, { signing_secret: secret, headers });
await Promise.all(Array.from({ length: 250 }, () => before.api.createApp()));
await (await before.api.createApp()).delete("");
await before.stop();

test("without the old key neither a role nor reseal starts, and both say why", async () => {
  for (const command of ["dispatcher", "reseal"]) {
    const { code, stderr } = await hookhaul.run([command], {
      ...ONLY_NEW,
      METRICS_LISTEN: "127.0.0.1:0",
    });
    assert.equal(code, 1);
    assert.match(stderr, /ENCRYPTION_KEY/);
  }
});

test("after a reseal beside edits, the old key can be dropped", async () => {
  const during = await hookhaul.start("ingest", BOTH);
  const [rotated, ...reseals] = await Promise.all([
    app.via(during.api).post("/rotate-secret"),
    hookhaul.run(["reseal"], BOTH),
    hookhaul.run(["reseal"], BOTH),
  ]);
  for (const { code, stderr } of reseals) assert.equal(code, 0, stderr);
  await during.stop();

  const after = app.via((await hookhaul.start("all", ONLY_NEW)).api);
  await after.trigger();
  const [request] = await receiver.received();
  verifyStandard(request, secret);
  verifyJwt(request, app.created.application_public_key_pem);
  assertHas(request.headers, headers);
  assert.equal((await after.get("")).signing_secret, rotated.signing_secret);
});
