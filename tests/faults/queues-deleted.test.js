import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  startHookhaul,
  startRoles,
  waitingRetries,
} from "./rig/index.js";
import { consuming, RECOVERY } from "./rig/broker-faults.js";

test("deleted queues are declared again, and nothing that was in them is lost", async (t) => {
  const story = await startRoles(await install({ RETRY_DELAYS: "4s" }));
  const { hookhaul, ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  const retries = await waitingRetries(ingest.api);
  await load.flowing();

  await hookhaul.broker.removeTopology(hookhaul.delays);
  retries.endpoint.answer = 200;
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after the deletion`);

  await consuming(hookhaul.broker);
  const amqp = new Load(ledger, [overAmqp(app, hookhaul.broker)]);
  await amqp.flowing();
  await amqp.stop();
  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(load.refusals, []);
});

test("a delay queue deleted by itself is back for the next retry", async () => {
  const { api, broker } = await startHookhaul({ RETRY_DELAYS: "1m" });
  await broker.withChannel((channel) => channel.deleteQueue(`${broker.prefix}.delay.1m`));
  await waitingRetries(api, 1);
  await eventually(async () => (await broker.queue("delay.1m")).messageCount > 0);
});
