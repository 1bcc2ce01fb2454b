import assert from "node:assert/strict";
import { test } from "node:test";

import { install, Load, overAmqp, overHttp, startRelay, startRoles } from "./rig/index.js";

test("events on their way into a killed ingest arrive once each", async (t) => {
  const hookhaul = await install();
  const database = await startRelay(hookhaul.databaseUrl);
  const { ingest, app, ledger } = await startRoles(hookhaul);
  await ingest.stop();
  const victim = await hookhaul.startAgain(ingest, { DATABASE_URL: database.url });
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)]);
  await load.flowing();

  // It dies holding requests and messages that it has not committed.
  database.silence();
  await load.more(10);
  await victim.kill();
  await hookhaul.startAgain(ingest);

  await load.flowing();
  await load.finish(t);
  assert.ok(load.refusals.length > 0);
});

test("events that it had committed but not announced are found by the sweep", async (t) => {
  const hookhaul = await install();
  const broker = await startRelay(hookhaul.broker.url);
  const { scheduler, app, ledger } = await startRoles(hookhaul);
  const victim = await hookhaul.start("ingest", { AMQP_URL: broker.url });
  await ledger.addEndpoint();

  broker.silence();
  const load = new Load(ledger, [overHttp(app.via(victim.api))]);
  await load.more();
  await load.stop();
  await victim.kill();

  await load.finish(t);
  assert.ok((await scheduler.metric("hookhaul_sweep_found_total")) > 0);
});
