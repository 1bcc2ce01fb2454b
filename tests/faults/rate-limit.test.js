import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overHttp,
  sentBy,
  startDispatcher,
  startReceiver,
  startRelay,
  startRoles,
} from "./rig/index.js";

const LIMIT = { max_requests: 10, duration_ms: 1000 };

/** By the recorded starts, since a busy receiver notices its requests in bunches. */
async function assertLimitKept(app) {
  const deliveries = await app.list("/deliveries");
  for (const delivery of deliveries) assert.equal(delivery.attempt_number, 1);
  const starts = deliveries.map((delivery) => Date.parse(delivery.last_attempt_at));
  starts.sort((a, b) => a - b);
  const spans = starts.slice(LIMIT.max_requests).map((start, index) => start - starts[index]);
  assert.ok(Math.min(...spans) >= LIMIT.duration_ms, `${Math.min(...spans)} ms saw one too many`);
}

test("a rate limit holds across two dispatchers, and across the death of one", async (t) => {
  const { hookhaul, dispatcher, app, ledger } = await startRoles(await install());
  const both = [dispatcher, await startDispatcher(hookhaul)];
  const endpoint = await ledger.addEndpoint({ rate_limit_config: LIMIT });
  const load = new Load(ledger, [overHttp(app)], { perSecond: 5 });
  for (const one of both) await endpoint.receiver.received(1, { where: sentBy(one) });

  await load.burst(80);
  await endpoint.receiver.received(endpoint.receiver.requests.length + 40);
  await ledger.fault(() => dispatcher.kill());
  await load.finish(t);

  await assertLimitKept(app);
});

test("a new dispatcher knows what the last one used up", async () => {
  const { hookhaul, dispatcher, app } = await startRoles(await install());
  const receiver = await startReceiver();
  const hourly = { max_requests: 3, duration_ms: 3_600_000 };
  const { id } = await app.addEndpoint(receiver.url, { rate_limit_config: hourly });
  for (let sent = 0; sent < hourly.max_requests; sent += 1) await app.deliver();
  await dispatcher.kill();
  await hookhaul.startAgain(dispatcher);

  const [held] = (await app.trigger()).delivery_ids;
  const witness = await app.addEndpoint((await startReceiver()).url);
  await app.trigger();
  await eventually(async () => {
    const [delivery] = await app.list("/deliveries", { endpoint_id: witness.id });
    assert.equal(delivery.status, "delivered");
  });
  assert.equal(receiver.requests.length, hourly.max_requests);

  await app.patch(`/endpoints/${id}`, { rate_limit_config: null });
  assert.equal((await app.finished(held)).status, "delivered");
});

test("a slow database lowers the rate, but does not stop it", async (t) => {
  const hookhaul = await install();
  const { dispatcher, app, ledger } = await startRoles(hookhaul);
  const relay = Object.assign(await startRelay(hookhaul.databaseUrl), { latency: 15 });
  await dispatcher.stop();
  await hookhaul.startAgain(dispatcher, { DATABASE_URL: relay.url });
  await ledger.addEndpoint({ rate_limit_config: LIMIT });
  const load = new Load(ledger, [overHttp(app)]);
  await Promise.all([load.burst(25), load.stop()]);
  await load.finish(t);
  await assertLimitKept(app);
});
