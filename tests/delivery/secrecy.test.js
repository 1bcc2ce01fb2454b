import assert from "node:assert/strict";
import { test } from "node:test";

import { outputOf, postgresProgram, startHookhaul } from "../support/index.js";
import { inTurn, subscriber } from "./subscriber.js";

const hookhaul = await startHookhaul({ LOG_LEVEL: "trace", RETRY_DELAYS: "100ms" });
const [PAYLOAD, TOKEN] = ["a-private-payload", "a-private-token"];

const headers = { authorization: `Bearer ${TOKEN}` };
const { app, receiver } = await subscriber(hookhaul.api, inTurn(503, 200), { headers });
await app.deliver("paid", PAYLOAD);
await hookhaul.broker.publish(`${app.slug}.paid`, `"${PAYLOAD}"`);
await hookhaul.broker.publish(`${app.slug}.paid`, `${PAYLOAD} that is not JSON`);
await Promise.all([receiver.received(3), hookhaul.broker.take("ingest.rejected")]);

const signingSecret = app.created.signing_secret.replace("whsec_", "");
const SECRETS = [
  TOKEN,
  signingSecret,
  hookhaul.settings.ADMIN_KEY,
  hookhaul.settings.ENCRYPTION_KEY,
];
const hex = (text, encoding) => Buffer.from(text, encoding).toString("hex");

test("a dump of the database holds no secret or private key in the clear", async () => {
  const dump = await outputOf(postgresProgram("pg_dump"), [hookhaul.databaseUrl]);
  // How the private part of a P-256 key starts in PKCS#8.
  const privateKey = "306b0201010420";

  assert.ok(dump.includes(hex(PAYLOAD)), "the dump shows bytes as hex");
  for (const secret of [...SECRETS, "PRIVATE KEY"]) {
    assert.ok(!dump.includes(secret) && !dump.includes(hex(secret)), secret);
  }
  assert.ok(!dump.includes(hex(signingSecret, "base64")));
  assert.ok(!dump.includes(privateKey));
});

test("the most detailed log is all JSON, and holds no payload or secret", async () => {
  const { role } = hookhaul;
  await role.stop();

  assert.equal(role.logs.length, role.output.trimEnd().split("\n").length);
  for (const secret of [...SECRETS, PAYLOAD, "guest:guest"]) {
    const asList = [...Buffer.from(secret)].join(", ");
    assert.ok(!role.output.includes(secret) && !role.output.includes(asList), secret);
  }
});
