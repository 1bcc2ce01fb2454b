import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, Load, overHttp, startRoles, waitingRetries } from "./rig/index.js";

test("retries and a replay go on where a killed scheduler left them", async (t) => {
  const story = await startRoles(await install({ RETRY_DELAYS: "1s" }));
  const { hookhaul, ingest, scheduler, app, ledger } = story;
  const endpoint = await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)]);
  await load.burst(40);
  await load.flowing();
  const retries = await waitingRetries(ingest.api);

  const delivered = await app.list("/deliveries", { status: "delivered" });
  const replayed = delivered.map((delivery) => endpoint.serialOf(delivery.event_id));
  for (const serial of replayed) endpoint.allowRepeat(serial);
  const { task_id: task } = await app.post("/deliveries/replay", {
    delivery_ids: delivered.map((delivery) => delivery.delivery_id),
    rate_per_second: 10,
  });
  const progress = () => app.get(`/deliveries/replay/${task}`);
  await eventually(async () => (await progress()).processed > 0);
  await scheduler.kill();

  // First attempts need no scheduler. Failures wait in their queue for the next one.
  await load.flowing();
  await eventually(async () => (await hookhaul.broker.queue("failures")).messageCount > 0);
  retries.endpoint.answer = 200;
  await hookhaul.startAgain(scheduler);

  await eventually(async () => (await progress()).status === "completed");
  t.diagnostic(await retries.ledger.balance());
  await load.finish(t);
  assert.equal((await progress()).replayed_count, replayed.length);
  for (const serial of replayed) assert.equal(endpoint.arrivals.get(serial).length, 2);
});
