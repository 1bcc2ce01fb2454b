// Faults and an operator's chores in a seeded order, under load. MIX_SEED and MIX_SECONDS choose the run.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { eventually } from "../../support/index.js";
import { refusingFirst } from "./account.js";
import { batched, polled, throughAmqp, throughSqs, transformed } from "./bridges.js";
import { Load } from "./load.js";
import { chores } from "./mix-chores.js";
import { faults } from "./mix-faults.js";
import { overAmqp } from "./publishers.js";
import { Random } from "./random.js";

export const { MIX_SEED = "1", MIX_SECONDS = "30" } = process.env;

export class Mix {
  /** Those that the chores may edit, disable and replay. */
  endpoints = [];
  #ordered;
  /** From a serial number to the last one that was acknowledged before it was first sent. */
  #follows = new Map();
  #lastAcknowledged;
  #random = { faults: new Random(`faults ${MIX_SEED}`), chores: new Random(`chores ${MIX_SEED}`) };

  /** `scene` holds what faults and chores act on: hookhaul, postgres, rabbitmq, relay, app and ledger. */
  constructor(scene) {
    Object.assign(this, scene);
  }

  /** Adds HTTP endpoints, and starts publishing with `publish` and over AMQP. */
  async start(publish) {
    for (const fields of [{}, { answer: refusingFirst() }, { max_concurrency: 10 }]) {
      this.endpoints.push(await this.#addEndpoint(fields));
    }
    this.#ordered = await this.#addEndpoint({ ordered: true, answer: 200 });
    const { ledger, app, hookhaul } = this;
    this.http = new Load(ledger, [this.#notingOrder(publish)], { perSecond: 10 });
    this.amqp = new Load(ledger, [overAmqp(app, hookhaul.broker)], { perSecond: 5 });
    await this.http.flowing();
  }

  async addOtherKinds() {
    for (const bridge of [transformed, batched, throughAmqp, throughSqs]) {
      this.endpoints.push(await this.#addEndpoint({ bridge }));
    }
    // The chores leave it alone, since it takes no headers.
    await this.#addEndpoint({ bridge: polled });
  }

  async run(t, seconds) {
    const done = await Promise.all([
      this.#perform(faults, this.#random.faults, seconds),
      this.#perform(chores, this.#random.chores, seconds),
    ]);
    for (const counts of done) t.diagnostic(JSON.stringify(counts));
  }

  /** Stops, and requires that nothing is missing, repeated without cause or out of order. */
  async finish(t) {
    await Promise.all([this.http.stop(), this.amqp.stop()]);
    await eventually(async () => {
      const tasks = await this.app.list("/deliveries/replay");
      assert.ok(tasks.every(({ status }) => status === "completed"));
    });
    await this.http.finish(t);
    const firstCame = (serial) => this.#ordered.arrivals.get(serial)[0].at;
    for (const [later, earlier] of this.#follows) {
      assert.ok(!earlier || firstCame(earlier) < firstCame(later), `${later} passed ${earlier}`);
    }
  }

  #addEndpoint(fields) {
    return this.ledger.addEndpoint({ max_retries: 32, ...fields });
  }

  #notingOrder(publish) {
    return async (payload, key) => {
      const { serial } = payload;
      if (!this.#follows.has(serial)) this.#follows.set(serial, this.#lastAcknowledged);
      const eventId = await publish(payload, key);
      this.#lastAcknowledged = serial;
      return eventId;
    };
  }

  /** Takes steps in the seed's order until the time is up, and counts them by name. */
  async #perform(steps, random, seconds) {
    const deadline = performance.now() + seconds * 1000;
    const counts = {};
    for (const name of random.rounds(Object.keys(steps))) {
      if (performance.now() > deadline) return counts;
      console.log(`${new Date().toISOString()} ${name}`);
      await steps[name]({ ...this, random });
      counts[name] = (counts[name] ?? 0) + 1;
      await sleep(random.between(500, 3000));
    }
  }
}
