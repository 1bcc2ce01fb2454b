import assert from "node:assert/strict";

import amqp from "amqplib";

import { eventually } from "./eventually.js";
import { publishFrames } from "./raw-amqp.js";

/** Those of the ladder that a test has the time to use. */
const SHORT_RUNGS = ["250ms", "500ms", "1s", "2s", "5s", "10s"];

/** One installation's side of the broker. Queues are named without the prefix. */
export class Broker {
  constructor(url, prefix) {
    Object.assign(this, { url, prefix });
  }

  /** Runs `use` with a confirm channel on a connection of its own, so that restarts don't matter. */
  async withChannel(use) {
    const connection = await amqp.connect(this.url, { timeout: 30_000 });
    // The pending call fails too, which is where these errors are reported.
    connection.on("error", () => {});
    try {
      const channel = await connection.createConfirmChannel();
      return await use(channel.on("error", () => {}));
    } finally {
      await connection.close().catch(() => {});
    }
  }

  /** A string or bytes go as they are, anything else as JSON. `properties` are amqplib's. */
  publish(routingKey, body, properties) {
    return this.publishAll([{ routingKey, body, ...properties }]);
  }

  /** Publishes `{ routingKey, body, ...properties }` in order, and waits for the confirms. */
  publishAll(messages) {
    return this.withChannel((channel) => {
      for (const { routingKey, body, ...properties } of messages) {
        const verbatim = typeof body === "string" || body instanceof Uint8Array;
        const content = Buffer.from(verbatim ? body : JSON.stringify(body));
        const options = { persistent: true, ...properties };
        channel.publish(`${this.prefix}.ingest`, routingKey, content, options);
      }
      return channel.waitForConfirms();
    });
  }

  /** The same for messages whose routing key and properties are any bytes; see `raw-amqp.js`. */
  publishRaw(messages) {
    return this.withChannel(async (channel) => {
      const exchange = `${this.prefix}.ingest`;
      for (const message of messages) {
        channel.connection.stream.write(publishFrames(channel.ch, exchange, message));
        // Stands in for the entry that `publish` would have made to await the confirm.
        channel.pushConfirmCallback();
      }
      await channel.waitForConfirms();
    });
  }

  /** Waits until a queue has just `count` messages that nobody holds. */
  holds(name, count) {
    const what = `${count} messages in ${name}`;
    return eventually(async () => assert.equal((await this.queue(name)).messageCount, count), {
      what,
    });
  }

  /** `{ messageCount, consumerCount }`; fails if there is no such queue. */
  queue(name) {
    return this.withChannel((channel) => channel.checkQueue(`${this.prefix}.${name}`));
  }

  /** Waits for `count` messages in a queue, and takes them out. */
  take(name, count = 1) {
    return this.withChannel(async (channel) => {
      const messages = [];
      while (messages.length < count) {
        const what = `message ${messages.length + 1} of ${count} in ${name}`;
        const next = () => channel.get(`${this.prefix}.${name}`, { noAck: true });
        messages.push(await eventually(next, { what }));
      }
      return messages;
    });
  }

  /** Removes the ingest exchange, the fixed queues, and the queues of these delays. */
  removeTopology(delays) {
    const queues = ["ingest", "ingest.rejected", "deliveries", "failures"];
    const used = new Set([...delays, ...SHORT_RUNGS]);
    return this.withChannel(async (channel) => {
      for (const name of [...[...used].map((delay) => `delay.${delay}`), ...queues]) {
        await channel.deleteQueue(`${this.prefix}.${name}`);
      }
      await channel.deleteExchange(`${this.prefix}.ingest`);
    });
  }
}
