import assert from "node:assert/strict";
import { describe, test } from "node:test";

import pg from "pg";

import {
  appWithEndpoint,
  assertHas,
  awaitingRetry,
  column,
  deliverAll,
  numbered,
  tablesHolding,
} from "../api/scenes.js";
import { eventually, install, startHookhaul } from "../support/index.js";

const READY = "SELECT * FROM partitions WHERE state = 'ready'";
const PLAN = "SELECT plan_partition(now() - interval '1 minute', now() + interval '1 hour')";
const count = async (hookhaul, from) => (await hookhaul.query(`SELECT FROM ${from}`)).length;

/** Waits until what is triggered now, and for some seconds, falls into a partition. */
function partitioned(hookhaul) {
  const covered = (time) =>
    count(hookhaul, `(${READY}) p WHERE ${time} BETWEEN starts_at AND ends_at`);
  return eventually(async () => (await covered("now()")) * (await covered("now() + '1 s'")) > 0);
}

const emptied = (app) => eventually(async () => assert.deepEqual(await app.list("/messages"), []));

describe("partitions", { concurrency: true }, () => {
  test("history goes with its partition, and stragglers outlive it alone", async () => {
    const hookhaul = await startHookhaul({ RETENTION: "30s", RETRY_DELAYS: "1h" });
    await hookhaul.start("scheduler");
    const { app, receiver } = await appWithEndpoint(hookhaul.api);
    await partitioned(hookhaul);
    const [waiting, scheduled, ...others] = await app.triggerBatch([
      { event_name: "waiting", payload: { answer: 503 } },
      { event_name: "scheduled", payload: {}, deliver_at: new Date(Date.now() + 3_600_000) },
      { event_name: "other", payload: { note: "a-neighbour", answer: 400 } },
      ...numbered(300).map((payload) => ({ event_name: "other", payload })),
    ]);
    await awaitingRetry(app, waiting.delivery_ids[0]);
    await eventually(async () => (await count(hookhaul, "finished")) === others.length);
    // On a slow machine some end after their partition does, which would make them stragglers too.
    await hookhaul.query("UPDATE finished SET finished_at = finished_at - interval '30 s'");
    assert.deepEqual(await tablesHolding(hookhaul, "a-neighbour"), ["events"]);
    assert.equal(await count(hookhaul, "events_rest"), 0);

    await eventually(
      async () => {
        assert.deepEqual(column(await app.list("/messages"), "event_name").sort(), [
          "scheduled",
          "waiting",
        ]);
      },
      { timeout: 120_000 },
    );

    assert.deepEqual(await tablesHolding(hookhaul, "a-neighbour"), []);
    for (const role of hookhaul.roles) {
      assert.equal(await role.metric("hookhaul_retention_deleted_rows_total"), 0);
    }
    const kept = await count(hookhaul, `(${READY}) p`);
    assert.ok(kept >= 8 && kept <= 16, `${kept} partitions`);
    assertHas(await app.get(`/deliveries/${scheduled.delivery_ids[0]}`), {
      hold_reason: "scheduled",
    });
    assertHas((await app.attempts(waiting.delivery_ids[0]))[0], { http_status_code: 503 });
    receiver.answer = 200;
    await app.post(`/deliveries/${waiting.delivery_ids[0]}/retry`);
    assertHas(await app.finished(waiting.delivery_ids[0]), {
      status: "delivered",
      payload: { answer: 503 },
    });
  });

  test("a delivery that is sent again is kept from its new end", async () => {
    const hookhaul = await startHookhaul({ RETENTION: "20s" });
    const { app } = await appWithEndpoint(hookhaul.api);
    await partitioned(hookhaul);
    const [again, once] = await deliverAll(app, numbered(2));
    await eventually(async () => {
      const [{ timestamp }] = await app.list("/messages");
      return Date.now() - Date.parse(timestamp) > 15_000;
    });
    await app.post(`/deliveries/${again.delivery_ids[0]}/retry`);

    await eventually(
      async () => (await app.request("GET", `/messages/${once.event_id}`)).status === 404,
    );
    assert.equal((await app.attempts(again.delivery_ids[0])).length, 2);
    assertHas(await app.get(`/messages/${again.event_id}`), { payload: { n: 0 } });
    await emptied(app);
  });

  test("with no scheduler for longer than the partitions reach, triggers still succeed", async () => {
    const hookhaul = await install({ RETENTION: "5s" });
    const [{ api }, , scheduler] = await Promise.all(
      ["ingest", "dispatcher", "scheduler"].map((role) => hookhaul.start(role)),
    );
    const { app } = await appWithEndpoint(api);
    await partitioned(hookhaul);
    await scheduler.stop();
    await eventually(
      async () => (await count(hookhaul, `(${READY}) p WHERE ends_at > now()`)) === 0,
    );

    assertHas(await app.deliver(), { status: "delivered" });
    assert.equal(await count(hookhaul, "events_rest"), 1);

    await hookhaul.startAgain(scheduler);
    await partitioned(hookhaul);
    await emptied(app);
  });

  test("a trigger that meets a partition half made succeeds, as after a clock's jump", async () => {
    const hookhaul = await install();
    const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
    const { app } = await appWithEndpoint(api);
    await hookhaul.query(PLAN);
    assertHas(await app.deliver(), { status: "delivered" });

    // Now the span holds a row already.
    await hookhaul.query(PLAN);
    await hookhaul.start("scheduler");
    await eventually(async () => (await count(hookhaul, `(${READY}) p`)) > 0);
    assertHas(await app.deliver(), { status: "delivered" });
    assert.equal((await app.list("/deliveries")).length, 2);
  });

  test("a trigger that waits for its own partition to be attached goes into it", async () => {
    const hookhaul = await install();
    const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
    const { app } = await appWithEndpoint(api);
    await hookhaul.query(PLAN);
    for (const table of ["events", "finished", "attempts"]) {
      await hookhaul.query(`ALTER TABLE ${table}_rest VALIDATE CONSTRAINT fence`);
    }
    const scheduler = new pg.Client(hookhaul.databaseUrl);
    await scheduler.connect();
    await scheduler.query("BEGIN; SELECT attach_partition()");

    const delivering = app.deliver();
    const accepting = `pg_stat_activity WHERE datname = current_database()
      AND wait_event_type = 'Lock' AND query LIKE '%INSERT INTO events%'`;
    await eventually(async () => (await count(hookhaul, accepting)) > 0);
    await scheduler.query("COMMIT");
    await scheduler.end();

    assertHas(await delivering, { status: "delivered" });
    assert.equal(await count(hookhaul, "events_rest"), 0);
  });

  test("an answer that meets a partition half made is recorded, and not sent again", async () => {
    const hookhaul = await install();
    const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
    const { app, receiver } = await appWithEndpoint(api, () =>
      hookhaul.query(PLAN).then(() => 200),
    );

    assertHas(await app.deliver(), { status: "delivered", attempt_number: 1 });
    assert.equal(receiver.requests.length, 1);
  });

  test("a retention of years can be cut to seconds, and raised again", async () => {
    const hookhaul = await install({ RETENTION: "3650d" });
    const [{ api }, , first] = await Promise.all(
      ["ingest", "dispatcher", "scheduler"].map((role) => hookhaul.start(role)),
    );
    const { app } = await appWithEndpoint(api);
    await partitioned(hookhaul);
    await deliverAll(app, numbered(50));
    await first.stop();

    const second = await hookhaul.startAgain(first, { RETENTION: "2s" });
    await emptied(app);
    await second.stop();

    await hookhaul.startAgain(first, { RETENTION: "30d" });
    await eventually(async () => (await count(hookhaul, `(${READY}) p`)) > 0);
    await deliverAll(app, numbered(50));
    assert.equal((await app.list("/deliveries", { status: "delivered" })).length, 50);
  });
});
