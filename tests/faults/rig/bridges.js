// Endpoints of the other kinds, each with the customer's own program, which hands every event on to a
// receiver. So the ledger checks them like any other.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import amqp from "amqplib";

import { onCleanup, startReceiver } from "../../support/index.js";

async function handOn(url, id, data) {
  const request = { method: "POST", headers: { "webhook-id": id }, body: JSON.stringify({ data }) };
  await (await fetch(url, request)).arrayBuffer();
}

export async function transformed(app, url, fields) {
  const code = "function handler(it) { it.payload = { data: it.payload }; return it; }";
  await app.patch("", { allow_transformations: true });
  return app.addEndpoint(url, { ...fields, transformation: { code } });
}

export async function batched(app, url, fields) {
  const splitter = await startReceiver(async ({ json }) => {
    await Promise.all(json.map(({ id, data }) => handOn(url, id, data)));
    return 200;
  });
  return app.addEndpoint(splitter.url, { ...fields, batch: { max_events: 5, max_wait_ms: 200 } });
}

export async function polled(app, url, fields) {
  const endpoint = await app.addEndpoint(undefined, { ...fields, type: "poll" });
  let [ack, isOver] = [undefined, false];
  onCleanup(() => (isOver = true));
  const poll = async () => {
    const answer = await app.post(`/endpoints/${endpoint.id}/poll`, { ack, wait_seconds: 5 });
    await Promise.all(answer.data.map(({ event_id, payload }) => handOn(url, event_id, payload)));
    ack = answer.cursor;
  };
  void (async () => {
    while (!isOver) await poll().catch(() => sleep(200));
  })();
  return endpoint;
}

/** Through the shared broker, which no fault touches. */
export async function throughAmqp(app, url, fields) {
  const connection = await amqp.connect(process.env.TEST_AMQP_URL);
  onCleanup(() => connection.close());
  const channel = await connection.createChannel();
  const { queue } = await channel.assertQueue(randomUUID(), { exclusive: true });
  const consume = ({ properties, content }) =>
    handOn(url, properties.messageId, JSON.parse(content).data);
  await channel.consume(queue, consume, { noAck: true });
  const theirs = { url: process.env.TEST_AMQP_URL, routing_key: queue };
  return app.addEndpoint(undefined, { ...fields, type: "amqp", amqp: theirs });
}

/** To a stand-in, since moto falls behind this load. */
export async function throughSqs(app, url, fields) {
  const service = await startReceiver(async ({ json: { MessageAttributes, MessageBody } }) => {
    await handOn(url, MessageAttributes["webhook-id"].StringValue, JSON.parse(MessageBody).data);
    return { body: JSON.stringify({ MessageId: randomUUID() }) };
  });
  const login = { region: "eu-west-1", access_key_id: "AKIDEXAMPLE", secret_access_key: "secret" };
  const sqs = { queue_url: `${service.url}/123456789012/mix`, ...login };
  return app.addEndpoint(undefined, { ...fields, type: "sqs", sqs });
}
