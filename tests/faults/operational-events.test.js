import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  Gate,
  install,
  startHookhaul,
  startReceiver,
  startRoles,
  verifyStandard,
} from "./rig/index.js";

const OPERATIONS = "/webhooks/apps/hookhaul";
const { api } = await startHookhaul({ RETRY_DELAYS: "100ms" });
const operator = await subscribe(200);

async function subscribe(answer, fields) {
  const receiver = await startReceiver(answer);
  const subscriptions = [{ event_name: "*" }];
  await api.post(`${OPERATIONS}/endpoints`, { url: receiver.url, subscriptions, ...fields });
  return receiver;
}

async function appAnswering(answer) {
  const app = await api.createApp();
  const endpoint = await app.addEndpoint((await startReceiver(answer)).url, { max_retries: 2 });
  return { app, endpoint };
}

async function announced(type, app) {
  const where = ({ json }) => json.type === type && json.data.app_slug === app.slug;
  const [request] = await operator.received(1, { where });
  verifyStandard(request, (await api.get(OPERATIONS)).signing_secret);
  return request.json.data;
}

test("endpoint.disabled is raised once, however many deliveries met the 410", async () => {
  const gate = new Gate(() => 410).shut();
  const { app, endpoint } = await appAnswering(gate.answer);
  await app.triggerBatch(Array(5).fill({ event_name: "order.created", payload: {} }));
  await gate.holding(5);
  gate.open();
  await app.drained();

  assert.equal((await announced("endpoint.disabled", app)).endpoint_id, endpoint.id);
  const raised = await api.list(`${OPERATIONS}/messages`, { event_name: "endpoint.disabled" });
  assert.equal(raised.length, 1);
});

test("delivery.expired names the delivery", async () => {
  const { app, endpoint } = await appAnswering(503);
  const delivery = await app.deliver();
  const data = await announced("delivery.expired", app);
  assert.deepEqual([data.delivery_id, data.endpoint_id], [delivery.delivery_id, endpoint.id]);
});

test("replay.completed names the task", async () => {
  const { app } = await appAnswering(200);
  const delivery = await app.deliver();
  const replay = await app.post("/deliveries/replay", { delivery_ids: [delivery.delivery_id] });
  assert.equal((await announced("replay.completed", app)).task_id, replay.task_id);
});

test("an event raised while no ingest runs comes out when one does", async () => {
  const { hookhaul, ingest, dispatcher, app } = await startRoles(await install());
  const listener = await startReceiver();
  const subscriptions = [{ event_name: "endpoint.disabled" }];
  await ingest.api.post(`${OPERATIONS}/endpoints`, { url: listener.url, subscriptions });
  const gate = new Gate(() => 410).shut();
  await app.addEndpoint((await startReceiver(gate.answer)).url);
  await app.trigger();
  await gate.holding(1);

  await ingest.kill();
  gate.open();
  await dispatcher.stop();
  await Promise.all([hookhaul.startAgain(ingest), hookhaul.startAgain(dispatcher)]);
  const [request] = await listener.received(1);
  assert.equal(request.json.data.app_slug, app.slug);
});

test("failures of the built-in app raise nothing", async () => {
  await subscribe(503, { max_retries: 1 });
  await subscribe(410);
  const before = (await api.list(`${OPERATIONS}/messages`)).length;
  const { app } = await appAnswering(503);
  await app.deliver();
  await eventually(async () => {
    const ended = await api.list(`${OPERATIONS}/deliveries`, { status: "permanently_failed" });
    assert.equal(ended.length, 2);
  });

  // Anything that those two raised would come out before this does.
  const { app: later } = await appAnswering(410);
  await later.deliver();
  await announced("endpoint.disabled", later);
  assert.equal((await api.list(`${OPERATIONS}/messages`)).length, before + 2);
});
