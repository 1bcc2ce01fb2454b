import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { eventually, onCleanup } from "../../support/index.js";

const MOST_UNANSWERED = 100;
const RESEND_PAUSE_MS = 250;

/**
 * A steady stream of events, entered in a ledger. Like a careful publisher, it sends each one
 * again under the same idempotency key until it is acknowledged.
 */
export class Load {
  /** The error of every try that was not acknowledged. */
  refusals = [];
  #unanswered = 0;
  #abandoned = false;
  #timer;

  /** Events go to the `publishers` in turn. */
  constructor(ledger, publishers, { perSecond = 20 } = {}) {
    Object.assign(this, { ledger, publishers, perSecond });
    this.start();
    onCleanup(() => {
      clearInterval(this.#timer);
      this.#abandoned = true;
    });
  }

  /** Only needed after `stop`. */
  start() {
    this.#timer = setInterval(() => {
      if (this.#unanswered < MOST_UNANSWERED) this.#submit();
    }, 1000 / this.perSecond);
  }

  /** Submits `count` events at once, on top of the stream. */
  burst(count) {
    return Promise.all(Array.from({ length: count }, () => this.#submit()));
  }

  /** Waits until `count` more events have been acknowledged. */
  more(count = 20) {
    const goal = this.ledger.acknowledged.size + count;
    return eventually(() => this.ledger.acknowledged.size >= goal, {
      what: `${count} more events to be acknowledged`,
    });
  }

  /** Waits until more events have gone all the way through. */
  async flowing() {
    await this.more();
    await this.ledger.caughtUp();
  }

  /** Submits no more, and waits until all are acknowledged. */
  async stop() {
    clearInterval(this.#timer);
    const answered = () => assert.equal(this.#unanswered, 0, this.refusals.at(-1)?.message);
    await eventually(answered, { what: "the last events to be acknowledged" });
  }

  /** Stops, and balances the ledger. Any refusal must have been one that invites a retry. */
  async finish(t) {
    await this.stop();
    for (const { answer } of this.refusals.filter((refusal) => refusal.answer)) {
      assert.equal(answer.status, 503, answer.text);
      assert.match(answer.headers.get("retry-after"), /^\d+$/);
    }
    t.diagnostic(`${await this.ledger.balance()}, ${this.refusals.length} refusals`);
  }

  async #submit() {
    const serial = (this.ledger.submitted += 1);
    const publish = this.publishers[serial % this.publishers.length];
    this.#unanswered += 1;
    while (!this.#abandoned) {
      try {
        this.ledger.acknowledged.set(serial, await publish({ serial }, `serial-${serial}`));
        break;
      } catch (error) {
        this.refusals.push(error);
        await sleep(RESEND_PAUSE_MS);
      }
    }
    this.#unanswered -= 1;
  }
}
