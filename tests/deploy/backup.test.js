// The manual's backup and restore, into a new database beside a broker that holds nothing of it.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";

import {
  eventually,
  install,
  outputOf,
  postgresProgram,
  startHookhaul,
  startReceiver,
  temporaryFolder,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";

const EVENTS = 20;

test("after pg_dump and pg_restore, waiting deliveries go out and finished ones do not", async () => {
  const original = await startHookhaul({ RETRY_DELAYS: "3s" });
  const receiver = await startReceiver();
  const app = await original.api.createApp();
  await app.addEndpoint(receiver.url, { max_retries: 32, headers: { "x-token": "sealed" } });
  const finished = await app.deliver();

  // One delivery waits for a retry, and the rest for a dispatcher that is not there.
  receiver.answer = 503;
  const retried = await app.trigger();
  await eventually(async () => (await app.attempts(retried.delivery_ids[0])).length > 0);
  await original.role.stop();
  const ingest = await original.start("ingest");
  const events = Array.from({ length: EVENTS }, (_, n) => ({
    event_name: "order.paid",
    payload: { n },
  }));
  const waiting = [retried, ...(await app.via(ingest.api).triggerBatch(events))];

  const dump = join(temporaryFolder("backup"), "hookhaul.dump");
  await outputOf(postgresProgram("pg_dump"), [
    "--format=custom",
    `--file=${dump}`,
    original.databaseUrl,
  ]);
  await ingest.stop();

  const { ADMIN_KEY, ENCRYPTION_KEY } = original.settings;
  const restored = await install({ ADMIN_KEY, ENCRYPTION_KEY });
  await outputOf(postgresProgram("pg_restore"), [
    "--no-owner",
    "--single-transaction",
    `--dbname=${restored.databaseUrl}`,
    dump,
  ]);

  const otherKey = {
    ENCRYPTION_KEY: randomBytes(32).toString("base64"),
    METRICS_LISTEN: "127.0.0.1:0",
  };
  const refusal = await restored.run(["dispatcher"], otherKey);
  assert.ok(refusal.code > 0);
  assert.match(refusal.stderr, /ENCRYPTION_KEY/);

  Object.assign(receiver, { answer: 200, requests: [] });
  const restoredApp = app.via((await restored.start("all")).api);
  await receiver.received(waiting.length);
  await restoredApp.drained();
  assert.deepEqual(
    receiver.requests.map(({ id }) => id).sort(),
    waiting.map(({ event_id: id }) => id).sort(),
  );
  for (const request of receiver.requests) {
    verifyStandard(request, app.created.signing_secret);
    verifyJwt(request, app.created.application_public_key_pem);
    assert.equal(request.headers["x-token"], "sealed");
  }
  assert.deepEqual(await restoredApp.get(`/deliveries/${finished.delivery_id}`), finished);
  assert.equal((await restoredApp.deliver()).status, "delivered");
});
