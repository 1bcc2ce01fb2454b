import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";
import {
  appWithEndpoint,
  assertHas,
  awaitingRetry,
  column,
  deliverAll,
  FAR_AHEAD,
  LONG_AGO,
  numbered,
  replayed,
} from "./scenes.js";

const hookhaul = await install({ RETRY_DELAYS: "1h" });
const roles = ["ingest", "dispatcher", "scheduler"];
const [{ api }, , scheduler] = await Promise.all(roles.map((role) => hookhaul.start(role)));

const startReplay = (app, fields) =>
  app.post("/deliveries/replay", { start_date: LONG_AGO, ...fields });
const progress = (app, task) => app.get(`/deliveries/replay/${task.task_id}`);
const underWay = (app, task) => eventually(async () => (await progress(app, task)).processed > 0);

/** The numbers in the payloads that a replay sends. */
async function sentBy({ app, receiver }, fields) {
  const before = receiver.requests.length;
  const task = await replayed(app, await startReplay(app, fields));
  const sent = receiver.requests.slice(before).map(({ json }) => json.data.n);
  assertHas(task, { total_count: sent.length, replayed_count: sent.length, failed_count: 0 });
  return sent;
}

test("a replay takes what it is asked for, oldest first", async () => {
  const scene = await appWithEndpoint(api, undefined, { max_retries: 1, ordered: true });
  const { app } = scene;
  const good = await app.deliver("a", { n: 0 });
  const failed = await app.deliver("b", { n: 1, answer: 400 });
  const expired = await app.deliver("a", { n: 2, answer: 503 });
  const idle = await app.addEndpoint(scene.receiver.url);

  for (const [fields, expected] of [
    [{}, [0, 1, 2]],
    [{ status: "failed" }, [1]],
    [{ status: "permanently_failed" }, [1, 2]],
    [{ event_name: "a", status: "success" }, [0]],
    [{ endpoint_id: idle.id }, []],
    [{ start_date: failed.timestamp, endpoint_id: scene.endpoint.id }, [1, 2]],
    [{ start_date: FAR_AHEAD }, []],
    [{ end_date: new Date(Date.parse(failed.timestamp) - 1) }, [0]],
    [{ delivery_ids: column([expired, good, good], "delivery_id"), status: "failed" }, [0, 2]],
  ]) {
    assert.deepEqual(await sentBy(scene, fields), expected, JSON.stringify(fields));
  }
});

test("it leaves unfinished deliveries alone", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const [id] = (await app.trigger("a", { answer: 503 })).delivery_ids;
  const waiting = await awaitingRetry(app, id);

  for (const fields of [{}, { delivery_ids: [id] }]) {
    const task = await startReplay(app, fields);
    const done = { status: "completed", replayed_count: 0 };
    await eventually(async () => assertHas(await progress(app, task), done));
  }

  assert.deepEqual(await app.get(`/deliveries/${id}`), waiting);
  assert.equal(receiver.requests.length, 1);
});

test("it takes no delivery of another app", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const { delivery_id: id } = await app.deliver();
  const other = await api.createApp();

  const task = await replayed(other, await startReplay(other, { delivery_ids: [id] }));

  assertHas(task, { replayed_count: 0, failed_count: 1 });
  await app.drained();
  assert.equal(receiver.requests.length, 1);
});

test("missed events are sent only if asked for, and then become deliveries", async () => {
  const scene = await appWithEndpoint(api);
  const { app, endpoint } = scene;
  await app.patch(`/endpoints/${endpoint.id}`, { is_active: false });
  const { event_id: id } = await app.trigger("a", { n: 7 });
  await app.patch(`/endpoints/${endpoint.id}`, { is_active: true });
  const missedToo = { include_missed: true, status: "failed" };

  assert.deepEqual(await sentBy(scene, {}), []);
  assert.deepEqual(await sentBy(scene, missedToo), [7]);
  assert.deepEqual(await sentBy(scene, missedToo), []);

  const { deliveries, skipped } = await app.get(`/messages/${id}`);
  assert.deepEqual([column(deliveries, "status"), skipped], [["delivered"], []]);
});

test("it keeps to its pace, takes nothing newer than itself, and announces its end", async () => {
  const operator = await startReceiver();
  await api.post("/webhooks/apps/hookhaul/endpoints", {
    url: operator.url,
    subscriptions: [{ event_name: "replay.completed" }],
  });
  const { app, receiver } = await appWithEndpoint(api);
  await deliverAll(app, numbered(30));

  const started = await startReplay(app, { rate_per_second: 10, end_date: FAR_AHEAD });
  await app.deliver();
  const task = await replayed(app, started);

  assertHas(task, { total_count: 30, processed: 30, replayed_count: 30 });
  assert.equal(receiver.requests.length, 61);
  const took = Date.parse(task.completed_at) - Date.parse(task.started_at);
  assert.ok(took >= 1900, `30 deliveries at 10 a second took ${took} ms`);
  await operator.received(1, { where: ({ json }) => json.data.task_id === task.task_id });
});

test("a cancelled task goes no further", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const [first] = await deliverAll(app, numbered(100));
  const task = await startReplay(app, { rate_per_second: 1 });
  await underWay(app, task);

  await app.post(`/deliveries/replay/${task.task_id}/cancel`);
  const cancelled = await progress(app, task);
  const other = await startReplay(app, { delivery_ids: first.delivery_ids });
  const { replayed_count: others } = await replayed(app, other);

  assert.equal(cancelled.status, "cancelled");
  assert.deepEqual(await progress(app, task), cancelled);
  assert.equal(receiver.requests.length, 100 + cancelled.replayed_count + others);
  await refused(app, `POST /deliveries/replay/${other.task_id}/cancel`, undefined, 409);
});

test("one idempotency key starts one task", async () => {
  const app = await api.createApp();
  const starts = numbered(5).map(() => startReplay(app, { idempotency_key: "once" }));

  const ids = new Set(column(await Promise.all(starts), "task_id"));

  assert.deepEqual(column(await app.list("/deliveries/replay"), "task_id"), [...ids]);
  assert.equal(ids.size, 1);
});

test("a bad request for a replay names its fault", async () => {
  const app = await api.createApp();
  const route = "POST /deliveries/replay";

  await refused(app, route, {}, 400, /start_date/, /delivery_ids/);
  await refused(app, route, { delivery_ids: ["17"] }, 400, /delivery_ids/);
  await refused(app, route, { start_date: FAR_AHEAD, end_date: LONG_AGO }, 400, /end_date/);
  await refused(app, route, { start_date: LONG_AGO, status: "pending" }, 400, /status/);
  await refused(app, route, { start_date: LONG_AGO, rate_per_second: 0 }, 400, /rate_per_second/);
});

test("a task outlives its scheduler, and two that take over send each delivery once", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const events = column(await deliverAll(app, numbered(80)), "event_id");
  const task = await startReplay(app, { rate_per_second: 20 });
  await underWay(app, task);

  await scheduler.kill();
  await Promise.all([hookhaul.start("scheduler"), hookhaul.start("scheduler")]);

  assertHas(await replayed(app, task), { processed: 80, replayed_count: 80 });
  assert.deepEqual(column(receiver.requests.slice(80), "id").sort(), events.sort());
});
