import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  relayDatabase,
  startRoles,
} from "./rig/index.js";

test("a database that stops answering is given up on, and found again", async (t) => {
  const hookhaul = await install();
  const relay = await relayDatabase(hookhaul);
  const { ingest, app, ledger } = await startRoles(hookhaul);
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)], { perSecond: 10 });
  await load.flowing();

  // As after a failover: the old connections are never closed, and never answer again.
  await ledger.fault(() => relay.silence());
  await eventually(() => load.refusals.some(({ answer }) => answer?.status === 503), {
    what: "a publisher to be refused",
  });
  await eventually(async () => (await ingest.probe("/readyz")).status === 503);
  for (const role of hookhaul.roles) assert.equal((await role.probe("/healthz")).status, 200);

  relay.restore();
  t.diagnostic(`caught up ${await ledger.caughtUp({ timeout: 120_000 })} s after its return`);
  await load.flowing();
  await load.finish(t);
});
