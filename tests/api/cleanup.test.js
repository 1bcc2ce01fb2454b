import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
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
  tablesHolding,
} from "./scenes.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "1h" });
const { api } = hookhaul;

const cleanUp = async (app, fields) =>
  (await app.post("/deliveries/cleanup", { before: FAR_AHEAD, ...fields })).deleted;
const names = async (app) => column(await app.list("/deliveries"), "event_name");
const now = async () => (await hookhaul.query("SELECT to_json(now()) AS now"))[0].now;

test("cleanup takes the finished deliveries within its bounds", async () => {
  const { app } = await appWithEndpoint(api);
  await app.deliver("old");
  const after = await now();
  await app.deliver("delivered");
  await app.deliver("failed", { answer: 400 });
  await awaitingRetry(app, (await app.trigger("waiting", { answer: 503 })).delivery_ids[0]);
  const before = await now();
  await app.deliver("new");
  await eventually(async () => assertHas(await app.get("/stats"), { success_rate: 75 }));
  const stats = await app.get("/stats");

  assert.equal(await cleanUp(app, { dry_run: true }), 4);
  assert.equal(await cleanUp(app, { after, before, status: "failed" }), 1);
  assert.deepEqual(await names(app), ["new", "waiting", "delivered", "old"]);
  assert.equal(await cleanUp(app, { after, before }), 1);
  assert.deepEqual(await names(app), ["new", "waiting", "old"]);
  assert.equal(await cleanUp(app), 2);
  assert.deepEqual(await names(app), ["waiting"]);
  assert.deepEqual(await app.get("/stats"), stats);
});

test("an event goes with the last delivery that needs it, and the attempts with theirs", async () => {
  const { app } = await appWithEndpoint(api, { body: "an-answer-to-forget" });
  await app.addEndpoint((await startReceiver(400)).url);
  const [{ event_id: id }] = await deliverAll(app, [{ note: "a-payload-to-forget" }]);

  await cleanUp(app, { status: "delivered" });
  assert.deepEqual(await tablesHolding(hookhaul, "an-answer-to-forget"), []);
  assertHas(await app.get(`/messages/${id}`), {
    payload: { note: "a-payload-to-forget" },
    skipped: [],
  });

  await cleanUp(app);
  assert.deepEqual(await tablesHolding(hookhaul, "a-payload-to-forget"), []);
  await refused(app, `GET /messages/${id}`, undefined, 404);
});

test("two cleaners at once both finish, and spare a delivery retried a moment ago", async () => {
  const { app } = await appWithEndpoint(api);
  const [{ delivery_ids: ids }] = await deliverAll(app, numbered(1000));
  const before = await now();
  await app.post(`/deliveries/${ids[0]}/retry`);

  const [one, other] = await Promise.all([cleanUp(app, { before }), cleanUp(app, { before })]);

  assert.equal(one + other, 999);
  assertHas(await app.finished(ids[0]), { attempt_number: 2, payload: { n: 0 } });
  assert.equal(await cleanUp(app, { before }), 0);
  assert.equal((await app.attempts(ids[0])).length, 2);
});

test("a retry that races a cleanup either finds nothing or is sent whole", async () => {
  const { app, receiver } = await appWithEndpoint(api);
  const ids = column(await deliverAll(app, numbered(60)), "delivery_ids").flat();
  const before = await now();

  const retry = async (id) => (await app.request("POST", `/deliveries/${id}/retry`)).status;
  const early = ids.slice(0, 10).map(retry);
  const cleaning = cleanUp(app, { before });
  const statuses = await Promise.all([...early, ...ids.slice(10).map(retry)]);
  const deleted = await cleaning;
  await app.drained();

  const count = (status) => statuses.filter((seen) => seen === status).length;
  assert.deepEqual([count(404), count(200)], [deleted, 60 - deleted]);
  assert.equal(receiver.requests.length, 60 + count(200));
});

test("a bad request for a cleanup names its fault", async () => {
  const app = await api.createApp();
  const route = "POST /deliveries/cleanup";

  await refused(app, route, {}, 400, /before/);
  await refused(app, route, { before: LONG_AGO, after: FAR_AHEAD }, 400, /before/);
  await refused(app, route, { before: FAR_AHEAD, status: "pending" }, 400, /status/);
});
