import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { freePort, startHookhaul, startReceiver } from "../support/index.js";
import { inTurn, subscriber } from "./subscriber.js";

const DELAYS = [200, 500, 1000, 2000];
const { api, role } = await startHookhaul({ RETRY_DELAYS: "200ms,500ms,1s,2s" });

/** Checks that an event is tried once more than there are `waits`, none of them cut short. */
async function assertExpires(app, waits, status) {
  const delivery = await app.deliver();
  const attempts = await app.attempts(delivery.delivery_id);

  assert.deepEqual([delivery.status, delivery.next_retry_at], ["expired", null]);
  assert.deepEqual(
    attempts.map((attempt) => [attempt.attempt_number, attempt.http_status_code]),
    [0, ...waits].map((_, index) => [index + 1, status]),
  );
  for (const [index, wait] of waits.entries()) {
    const gap = Date.parse(attempts[index + 1].timestamp) - Date.parse(attempts[index].timestamp);
    assert.ok(gap >= wait, `wait ${index + 1} took ${gap} ms, not ${wait}`);
  }
  return attempts;
}

describe("retries", { concurrency: true }, () => {
  for (const status of [503, 408, 429]) {
    test(`${status} gets five attempts on the schedule`, async () => {
      const { app, receiver } = await subscriber(api, status);
      await assertExpires(app, DELAYS, status);
      assert.equal(receiver.requests.length, 5);
    });
  }

  test("a refused connection gets five attempts on the schedule", async () => {
    const app = await api.createApp();
    await app.addEndpoint(`http://127.0.0.1:${await freePort()}`);
    for (const { error } of await assertExpires(app, DELAYS, null)) assert.match(error, /refused/i);
  });

  test("a timeout gets five attempts, each wait starting when the attempt ends", async () => {
    const { app } = await subscriber(api, () => {}, { timeout_seconds: 1 });
    const attempts = await assertExpires(
      app,
      DELAYS.map((delay) => delay + 990),
      null,
    );
    for (const { error } of attempts) assert.match(error, /time/i);
  });

  test("max_retries counts every attempt, and the last wait repeats", async () => {
    const [few, many] = await Promise.all(
      [1, 6].map((n) => subscriber(api, 500, { max_retries: n })),
    );
    await assertExpires(few.app, [], 500);
    await assertExpires(many.app, [...DELAYS, 2000], 500);
  });

  test("400 gets one attempt", async () => {
    const { app, receiver } = await subscriber(api, { status: 400, body: "no such order" });
    const { status, attempt_number: attempts, response_body: body } = await app.deliver();

    assert.deepEqual([status, attempts, body], ["failed", 1, "no such order"]);
    assert.equal(receiver.requests.length, 1);
  });

  test("307 gets one attempt; its Location is recorded and not followed", async () => {
    const elsewhere = await startReceiver();
    const { app } = await subscriber(api, { status: 307, headers: { location: elsewhere.url } });
    const { status, attempt_number: attempts, response_headers: headers } = await app.deliver();

    assert.deepEqual([status, attempts, headers.location], ["failed", 1, elsewhere.url]);
    assert.equal(elsewhere.connections, 0);
  });

  test("400 is retried for an endpoint with retry_on any_failure", async () => {
    const { app } = await subscriber(api, 400, { retry_on: "any_failure" });
    await assertExpires(app, DELAYS, 400);
  });

  test("a success ends the retries", async () => {
    const { app } = await subscriber(api, inTurn(500, 502, 204));
    const delivery = await app.deliver();
    const attempts = await app.attempts(delivery.delivery_id);

    assert.deepEqual([delivery.status, delivery.error], ["delivered", null]);
    assert.deepEqual(
      attempts.map((attempt) => attempt.http_status_code),
      [500, 502, 204],
    );
  });

  test("two failing endpoints of one event each retry on their own", async () => {
    const { app, receiver: quick } = await subscriber(api, inTurn(503, 200));
    const slow = await startReceiver(inTurn(503, 503, 503, 200));
    await app.addEndpoint(slow.url);
    const { delivery_ids: ids } = await app.trigger();

    for (const id of ids) assert.equal((await app.finished(id)).status, "delivered");
    assert.deepEqual([quick.requests.length, slow.requests.length], [2, 4]);
  });
});

test("the delay queues brought all of those back, and the sweep none", async () => {
  assert.ok((await role.metric("hookhaul_retries_scheduled_total")) > 0);
  assert.equal(await role.metric("hookhaul_sweep_found_total"), 0);
});
