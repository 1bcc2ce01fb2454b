import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "./rig/index.js";

const MINUTE = 60_000;
const { api } = await startHookhaul();

/** The minutes from a first attempt that got this answer to its retry. */
async function minutesWaited(status, retryAfter) {
  const app = await api.createApp();
  const receiver = await startReceiver({ status, headers: { "retry-after": retryAfter } });
  await app.addEndpoint(receiver.url);
  const [id] = (await app.trigger()).delivery_ids;
  await eventually(async () => (await app.attempts(id)).length > 0);
  const delivery = await app.get(`/deliveries/${id}`);
  const wait = Date.parse(delivery.next_retry_at) - Date.parse(delivery.last_attempt_at);
  return Math.round(wait / MINUTE);
}

for (const [title, status, retryAfter, minutes] of [
  ["less than the scheduled wait changes nothing", 429, "1", 1],
  ["exactly one delay picks it", 429, "300", 5],
  ["between two delays picks the longer", 503, "301", 30],
  ["beyond every delay picks the longest", 503, "86400", 120],
  ["too large for any integer picks the longest", 429, "9".repeat(30), 120],
  ["as a date is understood", 429, new Date(Date.now() + 20 * MINUTE).toUTCString(), 30],
  ["with a fraction is understood", 429, "60.5", 5],
  ["with a unit is understood", 429, "4m30s", 5],
  ["given twice is understood", 429, ["240", "240"], 5],
  ["as an ISO date is understood", 429, new Date(Date.now() + 20 * MINUTE).toISOString(), 30],
  ["as a Unix time is understood", 429, String(Math.round((Date.now() + 20 * MINUTE) / 1000)), 30],
  ["in the past changes nothing", 429, new Date(0).toUTCString(), 1],
  ["that means nothing is ignored", 503, "soon", 1],
]) {
  test(`Retry-After ${title}`, async () => {
    assert.equal(await minutesWaited(status, retryAfter), minutes);
  });
}

test("the retry really waits", async () => {
  const app = await (await startHookhaul({ RETRY_DELAYS: "100ms,2s" })).api.createApp();
  const slowDown = { status: 429, headers: { "retry-after": "1" } };
  const receiver = await startReceiver(() => (receiver.requests.length === 1 ? slowDown : 200));
  await app.addEndpoint(receiver.url);

  assert.equal((await app.deliver()).attempt_number, 2);
  const [first, second] = receiver.requests;
  assert.ok(second.at - first.at >= 1950, `it came after ${second.at - first.at} ms`);
});
