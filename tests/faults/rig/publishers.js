// A publisher is a function of a payload and an idempotency key. It returns once the event is
// acknowledged, with the event's id if it is told one, and throws otherwise.
import { promisify } from "node:util";

import amqp from "amqplib";

import { onCleanup } from "../../support/index.js";

const EVENT_NAME = "order.created";

/** Through each of an app's `replicas` in turn, as a load balancer would. */
export function overHttp(...replicas) {
  let turn = 0;
  return async (payload, key) => {
    const answer = await replicas[turn++ % replicas.length].request("POST", "/trigger", {
      body: { event_name: EVENT_NAME, payload },
      headers: { "idempotency-key": key },
    });
    if (answer.status !== 200) throw Object.assign(new Error(answer.text), { answer });
    return answer.body.event_id;
  };
}

/** With confirms, on one connection, which moves to the next of `urls` when it is lost. */
export function overAmqp(app, broker, urls = [broker.url]) {
  let turn = 0;
  let channel;
  const connect = async () => {
    const connection = await amqp.connect(urls[turn++ % urls.length], { timeout: 10_000 });
    // Every loss also fails the pending publishes, which is where it is reported.
    connection.on("error", () => {});
    onCleanup(() => connection.close().catch(() => {}));
    return (await connection.createConfirmChannel()).on("error", () => {});
  };
  return async (payload, messageId) => {
    const used = (channel ??= connect());
    try {
      const open = await used;
      await promisify(open.publish).call(
        open,
        `${broker.prefix}.ingest`,
        `${app.slug}.${EVENT_NAME}`,
        Buffer.from(JSON.stringify(payload)),
        { persistent: true, messageId },
      );
    } catch (error) {
      if (channel === used) channel = undefined;
      throw error;
    }
  };
}
