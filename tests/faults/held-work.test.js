import assert from "node:assert/strict";
import { test } from "node:test";

import pg from "pg";

import { purgeTickets } from "./rig/broker-faults.js";
import { eventually, Gate, install, startReceiver, startRoles } from "./rig/index.js";

const limitOf = (duration_ms, max_requests = 1) => ({
  rate_limit_config: { max_requests, duration_ms },
});

/** An endpoint that has used up its limit, with a second delivery behind it. */
async function heldDelivery(duration) {
  const story = await startRoles(await install());
  const { id } = await story.app.addEndpoint((await startReceiver()).url, limitOf(duration));
  await story.app.deliver();
  const [held] = (await story.app.trigger()).delivery_ids;
  return { ...story, held, path: `/endpoints/${id}` };
}

test("tickets for a held endpoint neither write nor lock its ledger", async () => {
  const { hookhaul, app, path } = await heldDelivery(3_600_000);
  const ledger = () => hookhaul.query("SELECT xmin::text, xmax::text FROM limit_ledgers");
  const before = await ledger();
  const witness = await startReceiver();
  await app.addEndpoint(witness.url);
  for (let round = 1; round <= 5; round += 1) {
    await app.patch(path, { description: `round ${round}` });
    await app.trigger();
    await witness.received(round);
  }
  assert.deepEqual(await ledger(), before);
});

test("held work starts although the dispatcher that kept its timer was killed", async () => {
  const { hookhaul, dispatcher, app, held } = await heldDelivery(8000);
  await dispatcher.kill();
  await purgeTickets(hookhaul);
  await hookhaul.startAgain(dispatcher);
  assert.equal((await app.finished(held)).status, "delivered");
});

test("a raised limit is noticed although its ticket is lost, behind many held endpoints", async () => {
  const { hookhaul, dispatcher, scheduler, app, held, path } = await heldDelivery(3_600_000);
  await Promise.all([dispatcher.kill(), scheduler.kill()]);
  // Its id is after theirs, and going round them all takes minutes.
  await hookhaul.query(`
    INSERT INTO work (id, app_id, endpoint_id, event_id, due_at, payload_bytes, event_name)
    SELECT id, id, id, id, now() + interval '1 day', 2, 'later'
    FROM (SELECT lpad(to_hex(step), 32, '0')::uuid AS id FROM generate_series(1, 10000) AS step) AS others`);
  await hookhaul.query("UPDATE work SET due_at = due_at - interval '1 min'");
  const again = await hookhaul.startAgain(scheduler);
  const beat = () =>
    again.metric("hookhaul_scheduler_heartbeat_timestamp_seconds", { task: "sweep" });
  const first = await beat();
  await eventually(async () => (await beat()) > first);

  await app.patch(path, limitOf(3_600_000, 2));
  await eventually(async () => (await hookhaul.broker.queue("deliveries")).messageCount > 0);
  await purgeTickets(hookhaul);
  await hookhaul.startAgain(dispatcher);
  assert.equal((await app.finished(held)).status, "delivered");
});

test("a claim that was too slow to start does not use up the hour", async (t) => {
  const { hookhaul, app } = await startRoles(await install());
  await app.addEndpoint((await startReceiver()).url, limitOf(3_600_000));
  const obstacle = new pg.Client(hookhaul.databaseUrl);
  await obstacle.connect();
  t.after(() => obstacle.end());
  await obstacle.query("BEGIN; LOCK limit_ledgers IN EXCLUSIVE MODE");
  const [id] = (await app.trigger()).delivery_ids;
  const late = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'
                  AND query LIKE '%claim_limited%' AND query_start < now() - interval '1.5 s'`;
  await eventually(async () => (await hookhaul.query(late)).length > 0);
  await obstacle.query("ROLLBACK");
  assert.equal((await app.finished(id)).status, "delivered");
});

test("raising max_concurrency starts more while the first request still hangs", async () => {
  const { app } = await startRoles(await install());
  const gate = new Gate().shut();
  const fields = { max_concurrency: 1, timeout_seconds: 60 };
  const { id } = await app.addEndpoint((await startReceiver(gate.answer)).url, fields);
  for (let sent = 0; sent < 4; sent += 1) await app.trigger();
  await gate.holding(1);
  await app.patch(`/endpoints/${id}`, { max_concurrency: 3 });
  await gate.holding(3);
  gate.open();
  await app.drained();
  assert.equal(gate.peak, 3);
});

test("what an ordered endpoint took is not sent again, although it was never recorded", async (t) => {
  const { hookhaul, dispatcher, app } = await startRoles(await install());
  const gate = new Gate().shut();
  const receiver = await startReceiver((request, response) =>
    request.json.data.serial === 4 ? gate.answer(request, response) : 200,
  );
  await app.addEndpoint(receiver.url, { ordered: true });
  const obstacle = new pg.Client(hookhaul.databaseUrl);
  await obstacle.connect();
  t.after(() => obstacle.end());
  await obstacle.query("BEGIN; LOCK finished IN EXCLUSIVE MODE");

  const events = [1, 2, 3, 4, 5].map((serial) => ({ event_name: "step", payload: { serial } }));
  const answers = await app.triggerBatch(events);
  await gate.holding(1);
  await dispatcher.kill();
  await obstacle.query("ROLLBACK");
  gate.open();
  await hookhaul.startAgain(dispatcher);

  for (const { delivery_ids } of answers) {
    const { status, attempt_number, http_status_code } = await app.finished(delivery_ids[0]);
    assert.deepEqual([status, attempt_number, http_status_code], ["delivered", 1, 200]);
  }
  const serials = receiver.requests.map(({ json }) => json.data.serial);
  assert.deepEqual(serials, [1, 2, 3, 4, 4, 5]);
});
