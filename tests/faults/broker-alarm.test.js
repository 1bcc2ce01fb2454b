import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  Gate,
  install,
  Load,
  overHttp,
  startRabbitmq,
  startReceiver,
  startRoles,
  waitingRetries,
} from "./rig/index.js";
import { raiseMemoryAlarm, RECOVERY } from "./rig/broker-faults.js";

test("a memory alarm that blocks publishers holds up neither accepting nor recording", async (t) => {
  const rabbitmq = await startRabbitmq();
  const story = await startRoles(await install({ RETRY_DELAYS: "2s" }, { rabbitmq }));
  const { ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  await load.flowing();
  const retries = await waitingRetries(ingest.api);
  const gate = new Gate(() => 503).shut();
  const other = await ingest.api.createApp();
  await other.addEndpoint((await startReceiver(gate.answer)).url, { timeout_seconds: 60 });
  const [inFlight] = (await other.trigger()).delivery_ids;
  await gate.holding(1);

  const clearAlarm = await raiseMemoryAlarm(rabbitmq);
  await eventually(async () => /blocked/.test(await rabbitmq.ctl("list_connections", "state")));
  gate.open();
  await eventually(async () => (await other.attempts(inFlight)).length > 0);
  await load.more(100);

  await clearAlarm();
  retries.endpoint.answer = 200;
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after the alarm cleared`);

  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(load.refusals, []);
});
