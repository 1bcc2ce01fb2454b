import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, Load, overHttp, startRoles, waitingRetries } from "./rig/index.js";
import { purgeTickets, RECOVERY } from "./rig/broker-faults.js";

test("purging the queues loses no retry", async (t) => {
  const story = await startRoles(await install({ RETRY_DELAYS: "4s" }));
  const { hookhaul, ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  const retries = await waitingRetries(ingest.api);
  await load.more(10);
  await eventually(async () => (await hookhaul.broker.queue("delay.4s")).messageCount > 0);

  await purgeTickets(hookhaul);
  retries.endpoint.answer = 200;
  t.diagnostic(`caught up ${await retries.ledger.caughtUp(RECOVERY)} s after the purge`);

  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(load.refusals, []);
});
