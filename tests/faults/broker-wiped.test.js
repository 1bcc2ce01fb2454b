import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  startRabbitmq,
  startRoles,
  waitingRetries,
} from "./rig/index.js";
import { consuming, RECOVERY } from "./rig/broker-faults.js";

test("a broker killed and wiped while retries wait loses none of them", async (t) => {
  const rabbitmq = await startRabbitmq();
  const story = await startRoles(await install({ RETRY_DELAYS: "4s" }, { rabbitmq }));
  const { hookhaul, ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  await load.flowing();
  const retries = await waitingRetries(ingest.api, 200);
  await eventually(async () => (await hookhaul.broker.queue("delay.4s")).messageCount > 0);

  await rabbitmq.wipe();
  retries.endpoint.answer = 200;
  await load.more();
  await rabbitmq.start();
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after its return`);

  await consuming(hookhaul.broker);
  const amqp = new Load(ledger, [overAmqp(app, hookhaul.broker)]);
  await amqp.flowing();
  await amqp.stop();
  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(load.refusals, []);
});
