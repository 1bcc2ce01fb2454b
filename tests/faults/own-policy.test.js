import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "./rig/index.js";

const { api, role } = await startHookhaul({ AUTO_DISABLE_FAILURES: "2" });

async function failing(fields, answer = 503) {
  const app = await api.createApp();
  const receiver = await startReceiver(answer);
  const { id } = await app.addEndpoint(receiver.url, fields);
  return { app, receiver, path: `/endpoints/${id}` };
}

/** The seconds from the first attempt of each of `count` deliveries to its retry. */
async function plannedWaits(app, count) {
  await app.triggerBatch(Array(count).fill({ event_name: "order.created", payload: {} }));
  return eventually(async () => {
    const deliveries = await app.list("/deliveries");
    for (const delivery of deliveries) assert.equal(delivery.attempt_number, 1);
    return deliveries.map(
      (it) => (Date.parse(it.next_retry_at) - Date.parse(it.last_attempt_at)) / 1000,
    );
  });
}

test("an endpoint's own delays are waited in turn, the last repeating, without the sweep", async () => {
  const { app, receiver } = await failing({ retry_delays: ["1300ms", "1s"], max_retries: 4 });
  assert.equal((await app.deliver()).status, "expired");
  const times = receiver.requests.map(({ at }) => at);
  [1300, 1000, 1000].forEach((wait, index) => assert.ok(times[index + 1] - times[index] >= wait));
  assert.equal(await role.metric("hookhaul_sweep_found_total"), 0);
});

test("jitter spreads the waits to both sides, within its share", async () => {
  const { app } = await failing({ retry_delays: ["10h"], retry_jitter: 0.2 });
  const hours = (await plannedWaits(app, 60)).map((seconds) => seconds / 3600);
  const [shortest, longest] = [Math.min(...hours), Math.max(...hours)];
  assert.ok(shortest >= 8 && shortest < 9.5 && longest > 10.5 && longest < 12.1, String(hours));
});

test("Retry-After lengthens an endpoint's own delay to just what was asked", async () => {
  const answer = { status: 429, headers: { "retry-after": "1000" } };
  const { app } = await failing({ retry_delays: ["5s", "1d"] }, answer);
  const [wait] = await plannedWaits(app, 1);
  assert.ok(wait >= 1000 && wait < 1100, String(wait));
});

test("an endpoint's own clock disables it, and no other", async () => {
  const [hasty, usual] = await Promise.all([
    failing({ retry_delays: ["1s"], max_retries: 3, auto_disable_after: "1s" }),
    failing({ retry_delays: ["1s"], max_retries: 3 }),
  ]);
  await Promise.all([hasty.app.trigger(), usual.app.deliver()]);
  await eventually(async () => assert.equal((await hasty.app.get(hasty.path)).is_active, false));
  assert.equal((await usual.app.get(usual.path)).is_active, true);
});
