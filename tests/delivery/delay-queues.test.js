import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul } from "../support/index.js";
import { inTurn, subscriber } from "./subscriber.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const defaults = await startHookhaul();

/** Waits until a new delivery's retry is parked in `queue`, and gives that delivery. */
async function parkedIn(queue, { api, broker }) {
  const { app } = await subscriber(api, 503);
  const { delivery_ids: ids } = await app.trigger();
  await eventually(async () => assert.equal((await broker.queue(queue)).messageCount, 1));
  const delivery = await app.get(`/deliveries/${ids[0]}`);
  const wait = Date.parse(delivery.next_retry_at) - Date.parse(delivery.last_attempt_at);
  return { ...delivery, wait };
}

const TTLS = { "1m": MINUTE, "5m": 5 * MINUTE, "30m": 30 * MINUTE, "2h": 2 * HOUR };
for (const [delay, ttl] of Object.entries(TTLS)) {
  test(`the default settings declare a queue that holds a retry for ${delay}`, async () => {
    const { broker } = defaults;
    await broker.queue(`delay.${delay}`);

    // AMQP tells a queue's arguments only by refusing to declare it with different ones.
    const declare = (milliseconds) =>
      broker.withChannel((channel) =>
        channel.assertQueue(`${broker.prefix}.delay.${delay}`, {
          messageTtl: milliseconds,
          deadLetterExchange: "",
          deadLetterRoutingKey: `${broker.prefix}.deliveries`,
          arguments: {
            "x-queue-type": "quorum",
            "x-dead-letter-strategy": "at-least-once",
            "x-overflow": "reject-publish",
          },
        }),
      );
    await declare(ttl);
    await assert.rejects(declare(ttl + 1), new RegExp(`'x-message-ttl'.* current is '${ttl}'`));
  });
}

test("a first failure waits in the first queue, and the delivery says until when", async () => {
  const { status, attempt_number: attempts, wait } = await parkedIn("delay.1m", defaults);

  assert.deepEqual([status, attempts], ["pending", 1]);
  assert.ok(MINUTE <= wait && wait < 5 * MINUTE, `${wait} ms`);
});

for (const failures of [2, 3, 4]) {
  test(`failure ${failures} waits in queue ${failures}`, async () => {
    const delays = ["10ms", "20ms", "30ms", "40ms"].with(failures - 1, "1h");
    const hookhaul = await startHookhaul({ RETRY_DELAYS: delays.join() });
    const { attempt_number: attempts, wait } = await parkedIn("delay.1h", hookhaul);

    assert.equal(attempts, failures);
    assert.ok(HOUR <= wait && wait < HOUR + 5 * MINUTE, `${wait} ms`);
  });
}

test("a wait with no queue of its own hops down the ladder, and is not early", async () => {
  const hookhaul = await startHookhaul({ RETRY_DELAYS: "1h" });
  const { broker, role } = hookhaul;
  const { app, endpoint, receiver } = await subscriber(hookhaul.api, inTurn(503, 200));
  await app.trigger();
  await broker.holds("delay.1h", 1);
  await assert.rejects(broker.queue("delay.1s"), /404/);

  // Its first rung is over after 2 s, and the ticket must find the rest of the way itself.
  const [{ due_at: due }] = await hookhaul.query(
    "UPDATE work SET due_at = date_trunc('second', now()) + interval '5 s' RETURNING due_at",
  );
  const tickets = [{ endpoint: endpoint.id, due_at: due.getTime() * 1000 }];
  const message = JSON.stringify({ version: 1, tickets, delay_ms: 2000, leg: "first" });
  await broker.withChannel((channel) => {
    channel.sendToQueue(`${broker.prefix}.failures`, Buffer.from(message));
    return channel.waitForConfirms();
  });

  await receiver.received(2);
  assert.ok(Date.now() >= due.getTime());
  assert.equal(await role.metric("hookhaul_sweep_found_total"), 0);
  assert.equal(await role.metric("hookhaul_retries_scheduled_total"), 2);
});
