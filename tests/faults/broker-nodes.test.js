import assert from "node:assert/strict";
import { test } from "node:test";

import { install, Load, overAmqp, overHttp, startRelay, startRoles } from "./rig/index.js";

test("the roles move to whichever node in AMQP_URL answers", async (t) => {
  const hookhaul = await install();
  const nodes = [await startRelay(hookhaul.broker.url), await startRelay(hookhaul.broker.url)];
  const [first, second] = nodes;
  hookhaul.settings.AMQP_URL = nodes.map(({ url }) => url).join(",");
  first.stop();
  const { app, ledger } = await startRoles(hookhaul);
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)]);
  await load.flowing();

  await first.start();
  second.stop();
  await load.flowing();

  // A node that vanishes without closing its connections is found out by heartbeats.
  await second.start();
  first.silence();
  await load.more();
  t.diagnostic(`caught up ${await ledger.caughtUp({ timeout: 120_000 })} s after a silent loss`);

  await load.finish(t);
  assert.deepEqual(load.refusals, []);
});
