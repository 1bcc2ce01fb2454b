import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { raiseMemoryAlarm } from "../faults/rig/broker-faults.js";
import {
  Broker,
  eventually,
  startHookhaul,
  startRabbitmq,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { assertFails, EVERYTHING, handling, numbered, subscribe } from "./scene.js";

const [{ api }, rabbitmq] = await Promise.all([
  startHookhaul({ RETRY_DELAYS: "500ms", ALLOW_NETWORKS: "127.0.0.1/32" }),
  startRabbitmq({ config: { max_message_size: 100_000 } }),
]);
await rabbitmq.ctl("add_vhost", "customer");
await rabbitmq.ctl("set_permissions", "-p", "customer", "guest", ".*", ".*", ".*");
const url = rabbitmq.url.replace("%2f", "customer");

/** An endpoint that publishes to an exchange of its own, whose queue takes `order.*`. */
async function publishing(fields, amqp) {
  const exchange = randomUUID();
  const [broker, queue] = [new Broker(url, exchange), `${exchange}.orders`];
  await broker.withChannel(async (channel) => {
    await channel.assertExchange(exchange, "topic");
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, "order.*");
  });
  const endpoint = { type: "amqp", amqp: { url, exchange, ...amqp }, max_retries: 1, ...fields };
  const take = (count) => broker.take("orders", count);
  return { ...(await subscribe(api, endpoint)), broker, exchange, queue, take };
}

test("a delivery is a persistent message that the usual libraries verify", async () => {
  const { app, take, endpoint } = await publishing({ headers: { "X-Tenant": "7" } });
  const { status, event_id } = await app.deliver("order.paid", { buyer: "Zoë" });
  const [{ content: body, fields, properties }] = await take();

  assert.equal(status, "delivered");
  assert.deepEqual(JSON.parse(body).data, { buyer: "Zoë" });
  const { headers, deliveryMode, messageId, contentType } = properties;
  assert.deepEqual(
    [fields.routingKey, deliveryMode, messageId, contentType, headers["X-Tenant"]],
    ["order.paid", 2, event_id, "application/json", "7"],
  );
  verifyStandard({ body, headers }, app.created.signing_secret);
  verifyJwt({ body, headers }, app.created.application_public_key_pem);
  assert.match(endpoint.amqp.url, /guest:\*{8}@/);
});

test("order, a routing key, a transformation and the test event work", async () => {
  const fields = { ordered: true, ...handling("webhook.payload = webhook.payload.serial") };
  const { app, take, path } = await publishing(fields, { routing_key: "order.any" });
  await app.triggerBatch(numbered(30, () => ({ event_name: "other" })));
  const arrived = (await take(30)).map(({ content }) => Number(content));
  assert.deepEqual(arrived, [...Array(30).keys()]);
  const tried = await app.post(`${path}/test`, { event_name: "a", payload: { serial: 1 } });
  assert.equal(tried.success, true);
});

test("an unroutable message is a failure, and is recovered once a queue is bound", async () => {
  const { app, broker, exchange, queue, take, path } = await publishing({}, { routing_key: "k" });
  const { delivery_id: id } = await assertFails(app, /^unroutable/);
  await broker.withChannel((channel) => channel.bindQueue(queue, exchange, "k"));
  await app.post(`${path}/recover`, { since: "2020-01-01T00:00:00Z" });
  await take();
  assert.equal((await app.finished(id)).status, "delivered");
});

test("an exchange that is gone is a failure", async () => {
  const { app, broker, exchange } = await publishing();
  await app.deliver();
  await broker.withChannel((channel) => channel.deleteExchange(exchange));
  await assertFails(app, /^queue not found/);
});

test("a wrong password is a failure that does not show it", async () => {
  const { app } = await publishing({}, { url: url.replace(":guest", ":mistaken") });
  assert.doesNotMatch(JSON.stringify(await assertFails(app, /^login refused/)), /mistaken/);
});

test("a full queue's refusal is a failure", async () => {
  const { app, broker, exchange } = await publishing({}, { routing_key: "full" });
  await broker.withChannel(async (channel) => {
    await channel.assertQueue("full", { maxLength: 0, overflow: "reject-publish" });
    await channel.bindQueue("full", exchange, "full");
  });
  await assertFails(app, /^queue failed/);
});

test("a message that is too large fails alone", async () => {
  const { app } = await publishing();
  const large = (serial) => (serial === 5 ? { payload: "x".repeat(200_000) } : {});
  await app.triggerBatch(numbered(20, large));
  await app.drained();
  const failed = await app.list("/deliveries", { status: "permanently_failed" });
  assert.deepEqual(
    failed.map(({ error }) => error.split(":")[0]),
    ["message too large"],
  );
});

test("a broker that blocks is a failure, and is tried until it takes the message", async () => {
  const { app, take } = await publishing({ max_retries: 32, timeout_seconds: 1 });
  const endAlarm = await raiseMemoryAlarm(rabbitmq);
  const [id] = (await app.trigger()).delivery_ids;
  await eventually(async () => assert.match((await app.attempts(id))[0].error, /^broker blocked/));
  await endAlarm();
  assert.equal((await app.finished(id)).status, "delivered");
  await take();
});

test("its address passes the guard, and its password stays with its host", async () => {
  const { app, path, endpoint } = await publishing();
  const create = (fields, cause) =>
    refused(
      app,
      "POST /endpoints",
      { type: "amqp", subscriptions: EVERYTHING, ...fields },
      400,
      cause,
    );
  await create({}, /amqp/);
  await create({ amqp: { url: "amqp://127.0.0.2" } }, /amqp.url.*127\.0\.0\.2/);
  await create({ amqp: { url: "https://127.0.0.1" } }, /amqp.url/);
  await create({ amqp: { url }, batch: {} }, /batch/);

  await app.put(path, endpoint);
  assert.equal((await app.deliver()).status, "delivered");
  const moved = { ...endpoint.amqp, url: endpoint.amqp.url.replace(/:\d+\//, ":1/") };
  await refused(app, `PATCH ${path}`, { amqp: moved }, 400, /password.*again/);
});
