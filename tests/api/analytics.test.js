import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import pg from "pg";

import { eventually, onCleanup, startHookhaul, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";
import { assertHas, column, deliverAll, LONG_AGO, numbered, replayed } from "./scenes.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "100ms" });
// A second scheduler must count nothing twice.
await hookhaul.start("scheduler");
const app = await hookhaul.api.createApp();

const steady = await startReceiver(({ json }) => sleep(json.data.n * 3, 200));
const shaky = await startReceiver(({ json }) => [200, 400, 503][json.data.n % 3]);
const endpoints = [
  await app.addEndpoint(steady.url, {
    subscriptions: [{ event_name: "order.*", filter_rules: { n: { $gte: 5 } } }],
  }),
  await app.addEndpoint(shaky.url, { max_retries: 2 }),
];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function assertNear(actual, expected, share, what) {
  const near = Math.abs(actual - expected) <= expected * share + 0.01;
  assert.ok(near, `${what} is ${actual}, and should be ${expected}`);
}

/** Every delivery, with its attempts. */
async function history(query) {
  const deliveries = await app.list("/deliveries", query);
  for (const delivery of deliveries) delivery.attempts = await app.attempts(delivery.delivery_id);
  return deliveries;
}

function countsOf(deliveries) {
  const delivered = deliveries.filter(({ status }) => status === "delivered").length;
  return {
    total_deliveries: deliveries.length,
    successful_deliveries: delivered,
    failed_deliveries: deliveries.length - delivered,
  };
}

async function assertAgreement(query = {}) {
  const deliveries = await history(query);
  const counts = countsOf(deliveries);
  const attempts = column(deliveries, "attempts").flat();
  const analytics = await eventually(async () => {
    const analytics = await app.get("/analytics", query);
    assertHas(analytics, counts);
    assert.equal(sum(column(analytics.endpoint_performance, "total_attempts")), attempts.length);
    return analytics;
  });

  const rate = (100 * counts.successful_deliveries) / deliveries.length;
  assertNear(analytics.success_rate, rate, 0, "the success rate");
  assert.equal(sum(column(analytics.failure_reasons, "count")), counts.failed_deliveries);

  const times = column(attempts, "response_time_ms").sort((a, b) => a - b);
  assertNear(analytics.avg_response_time_ms, sum(times) / times.length, 0, "the mean");
  for (const percentile of [50, 95, 99]) {
    const exact = times[Math.ceil((times.length * percentile) / 100) - 1];
    assertNear(analytics[`p${percentile}_response_time_ms`], exact, 0.04, `p${percentile}`);
  }

  for (const performance of analytics.endpoint_performance) {
    const own = deliveries.filter(({ endpoint_id: id }) => id === performance.endpoint_id);
    const statuses = column(column(own, "attempts").flat(), "http_status_code");
    assertHas(performance, {
      endpoint_url: endpoints.find(({ id }) => id === performance.endpoint_id).url,
      successful_attempts: statuses.filter((status) => status === 200).length,
      failed_attempts: statuses.filter((status) => status !== 200).length,
    });
  }

  for (const interval of ["minute", "hour", "day", "week", "month"]) {
    const { data } = await app.get("/timeseries", { ...query, interval });
    for (const [field, count] of Object.entries(counts)) {
      assert.equal(sum(column(data, field)), count, `${field} by ${interval}`);
    }
  }
  return analytics;
}

test("an app without traffic has zeros and nulls", async () => {
  assertHas(await app.get("/analytics"), {
    total_events: 0,
    success_rate: 0,
    avg_response_time_ms: null,
    p99_response_time_ms: null,
    top_events: [],
    failure_reasons: [],
  });
});

test("analytics agree with the deliveries and their attempts", async () => {
  await deliverAll(app, numbered(30), "order.created");
  await deliverAll(app, numbered(6), "invoice.paid");
  await Promise.all([1, 2].map(() => app.trigger("invoice.paid", { n: 0 }, "counted-once")));
  await app.drained();

  const analytics = await assertAgreement();

  assertHas(analytics, { total_events: 37, filtered_deliveries: 5 });
  assert.deepEqual(analytics.top_events, [
    { event_name: "order.created", count: 30 },
    { event_name: "invoice.paid", count: 7 },
  ]);
  assert.deepEqual(column(analytics.failure_reasons, "count"), [12, 12]);
  assertHas(await app.get("/stats"), {
    total_deliveries: 62,
    success_rate: analytics.success_rate,
    active_endpoints: 2,
    failed_deliveries_24h: 24,
  });
  for (const { id } of endpoints) await assertAgreement({ endpoint_id: id });
});

test("they still agree after retries that change the outcome", async () => {
  shaky.answer = ({ json }) => [400, 200, 400][json.data.n % 3];
  const some = await app.get("/deliveries", { endpoint_id: endpoints[1].id, limit: 10 });
  for (const { delivery_id: id } of some.data) await app.post(`/deliveries/${id}/retry`);
  await app.drained();

  await assertAgreement();
});

test("and after a replay that includes missed events", async () => {
  const path = `/endpoints/${endpoints[1].id}`;
  await app.patch(path, { is_active: false });
  await deliverAll(app, numbered(3), "invoice.paid");
  await app.patch(path, { is_active: true });
  shaky.answer = 200;

  const everything = { start_date: LONG_AGO, include_missed: true };
  await replayed(app, await app.post("/deliveries/replay", everything));

  const all = { total_events: 40, total_deliveries: 65, success_rate: 100, failure_reasons: [] };
  assertHas(await assertAgreement(), all);
});

test("dates bound the figures, and a quiet interval is a point of zeros", async () => {
  const past = { start_date: "2020-01-01", end_date: "2020-01-03T12:00Z" };

  assertHas(await app.get("/analytics", past), { total_deliveries: 0 });
  assertHas(await app.get("/analytics", { start_date: LONG_AGO }), { total_deliveries: 65 });
  const { data, interval } = await app.get("/timeseries", past);
  assert.equal(interval, "day");
  assert.deepEqual(
    data.map((point) => [point.timestamp.slice(0, 10), point.total_events]),
    ["2020-01-01", "2020-01-02", "2020-01-03"].map((day) => [day, 0]),
  );
  await refused(app, "GET /timeseries?interval=fortnight", undefined, 400, /interval/);
});

test("another app's endpoint shows none of its figures", async () => {
  const other = await hookhaul.api.createApp();
  const query = { endpoint_id: endpoints[0].id };

  assertHas(await other.get("/analytics", query), {
    total_deliveries: 0,
    endpoint_performance: [],
  });
});

test("deliveries do not wait for a lock on the rollups", async () => {
  const locker = new pg.Client(hookhaul.databaseUrl);
  await locker.connect();
  onCleanup(() => locker.end());
  await locker.query("BEGIN; LOCK rollups");

  assert.equal((await app.deliver("invoice.paid", { n: 0 })).status, "delivered");

  await locker.query("COMMIT");
  await assertAgreement();
});
