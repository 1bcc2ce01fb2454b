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

test("HTTP ingest accepts while the broker restarts, and all arrives afterwards", async (t) => {
  const rabbitmq = await startRabbitmq();
  const story = await startRoles(await install({ RETRY_DELAYS: "2s" }, { rabbitmq }));
  const { hookhaul, ingest, dispatcher, app, ledger } = story;
  await ledger.addEndpoint();
  const http = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  const amqp = new Load(ledger, [overAmqp(app, hookhaul.broker)], { perSecond: 10 });
  await http.flowing();
  const retries = await waitingRetries(ingest.api);

  await rabbitmq.stop();
  retries.endpoint.answer = 200;
  await http.more();
  await eventually(async () => (await dispatcher.probe("/readyz")).status === 503);
  assert.equal((await dispatcher.probe("/healthz")).status, 200);
  assert.equal((await ingest.probe("/readyz")).status, 200);

  await rabbitmq.start();
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after its return`);
  await consuming(hookhaul.broker);
  await dispatcher.ready();

  await amqp.stop();
  await http.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(http.refusals, []);
});
