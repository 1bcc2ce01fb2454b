// What publishers were promised, beside what receivers got. Each event's payload is its serial
// number, so the two sides are matched without taking Hookhaul's word for anything.
import assert from "node:assert/strict";

import { eventually } from "../../support/index.js";
import { Account } from "./account.js";

export class Ledger {
  /** Serial numbers run from 1 to this. */
  submitted = 0;
  /** From serial number to event id, which AMQP publishers are not told. */
  acknowledged = new Map();
  #accounts = [];

  constructor(app) {
    this.app = app;
  }

  /** An endpoint that is owed every later event. `answer` is as for a receiver; the rest are its fields. */
  async addEndpoint({ answer, ...fields } = {}) {
    const account = await Account.open(this.app, answer, fields);
    this.#accounts.push(Object.assign(account, { owedAfter: this.submitted }));
    return account;
  }

  /** Runs `inject`, and lets each delivery that is under way at that moment arrive once more. */
  async fault(inject) {
    const taken = this.#accounts.map((account) => account.taken());
    const unfinished = await eventually(() => this.#unfinished());
    const result = await inject();
    this.#accounts.forEach((account, index) => {
      for (let serial = 1; serial <= this.submitted; serial += 1) {
        const eventId = taken[index].get(serial);
        if (!eventId || unfinished.has(`${account.id} ${eventId}`)) account.allowRepeat(serial);
      }
    });
    return result;
  }

  /** Waits until every endpoint has taken all that is acknowledged by now. Gives the seconds. */
  async caughtUp(options) {
    const started = performance.now();
    const owed = [...this.acknowledged.keys()];
    const nothingMissing = () => {
      for (const account of this.#accounts) {
        const taken = account.taken();
        const missing = owed.filter((serial) => serial > account.owedAfter && !taken.has(serial));
        assert.ok(
          missing.length === 0,
          `${account.kind} lacks ${missing.length}, first ${missing[0]}`,
        );
      }
    };
    await eventually(nothingMissing, { what: "every acknowledged event to arrive", ...options });
    return Math.round((performance.now() - started) / 100) / 10;
  }

  /** Requires nothing missing, unfinished, doubled or repeated without cause. Gives a summary. */
  async balance() {
    await this.caughtUp();
    await this.app.drained();
    assert.deepEqual(await this.app.list("/deliveries", { status: "permanently_failed" }), []);
    let repeats = 0;
    for (const account of this.#accounts) repeats += account.audit(this.acknowledged);
    const { size } = this.acknowledged;
    return `${size} events to ${this.#accounts.length} endpoints, none missing, ${repeats} repeats`;
  }

  async #unfinished() {
    const pairs = new Set();
    // A delivery moves both ways between the two lists.
    for (const status of ["delivering", "pending", "delivering"]) {
      for (const delivery of await this.app.list("/deliveries", { status })) {
        pairs.add(`${delivery.endpoint_id} ${delivery.event_id}`);
      }
    }
    return pairs;
  }
}
