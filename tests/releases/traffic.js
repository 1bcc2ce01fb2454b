// An installation's users during an upgrade: publishers whose events are entered in a ledger, and
// callers who keep trying every ingest that is meant to be up, with no balancer to hide one that fails.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import {
  eventually,
  Gate,
  Ledger,
  Load,
  onCleanup,
  overAmqp,
  overHttp,
  refusingFirst,
  unhurried,
} from "../faults/rig/index.js";

const LONGEST_FAILURE_MS = 2000;
const PAUSE_MS = 200;
const MAX_CONCURRENCY = 8;

export class Traffic {
  /** Every caller there has been. */
  #callers = [];
  #ingests = [];
  #turn = 0;
  #limited = new Gate(unhurried);

  /** The installation needs short `RETRY_DELAYS`. */
  static async start(hookhaul, ingest) {
    const traffic = new Traffic();
    const app = await ingest.api.createApp();
    const ledger = new Ledger(app);
    const account = await ledger.addEndpoint();
    await ledger.addEndpoint({ answer: refusingFirst() });
    await ledger.addEndpoint({ answer: traffic.#limited.answer, max_concurrency: MAX_CONCURRENCY });
    Object.assign(traffic, { ledger, account, spare: await ingest.api.createApp() });
    traffic.admit(ingest);
    const http = (...event) => overHttp(app.via(traffic.#nextIngest().api))(...event);
    traffic.load = new Load(ledger, [http, http, overAmqp(app, hookhaul.broker)], {
      perSecond: 10,
    });
    return traffic;
  }

  admit(ingest) {
    this.#ingests.push(ingest);
    const [app, spare] = [this.ledger.app.via(ingest.api), this.spare.via(ingest.api)];
    const calls = {
      trigger: () => spare.trigger(),
      lists: async () => {
        for (const list of ["/messages", "/endpoints"]) await app.get(list, { limit: 5 });
        const [delivery] = (await app.get("/deliveries", { limit: 5, status: "delivered" })).data;
        if (delivery) await app.attempts(delivery.delivery_id);
      },
      edits: async (n) => {
        await app.patch("", { description: `edit ${n}` });
        await app.patch(`/endpoints/${this.account.id}`, { description: `edit ${n}` });
      },
    };
    for (const [name, call] of Object.entries(calls))
      this.#callers.push(new Caller(ingest, name, call));
  }

  /** Before an ingest is stopped. Its callers must have succeeded last. */
  async dismiss(ingest) {
    this.#ingests = this.#ingests.filter((other) => other !== ingest);
    if (this.#ingests.length > 0) this.ledger.app = this.ledger.app.via(this.#ingests[0].api);
    await Promise.all(this.#callersOf(ingest).map((caller) => caller.stop()));
  }

  /** Waits until more events have gone all the way, and every caller has succeeded some more. */
  async flowing() {
    const callers = this.#ingests.flatMap((ingest) => this.#callersOf(ingest));
    await Promise.all([this.load.burst(20), ...callers.map((caller) => caller.succeeding())]);
    await this.ledger.caughtUp();
  }

  /** Requires nothing lost or doubled, no limit passed, and no call that failed for long. */
  async finish(t) {
    await this.load.finish(t);
    assert.ok(this.#limited.peak <= MAX_CONCURRENCY, `${this.#limited.peak} were open at once`);
    await Promise.all(this.#callers.map((caller) => caller.stop()));
    for (const { name, longestFailure, lastError } of this.#callers) {
      assert.ok(
        longestFailure <= LONGEST_FAILURE_MS,
        `${name} failed for ${longestFailure} ms: ${lastError}`,
      );
    }
    const most = (figure) => Math.max(...this.#callers.map((caller) => caller[figure]));
    t.diagnostic(
      `calls failed for ${most("longestFailure")} ms at most; the slowest took ${most("slowest")} ms`,
    );
  }

  #callersOf(ingest) {
    return this.#callers.filter((caller) => caller.ingest === ingest);
  }

  #nextIngest() {
    return this.#ingests[this.#turn++ % this.#ingests.length];
  }
}

/** Makes one kind of call over and over. */
class Caller {
  successes = 0;
  /** In milliseconds, from the start of the first call to the end of the last of a run that failed. */
  longestFailure = 0;
  slowest = 0;
  #stopped = false;
  #running;

  constructor(ingest, kind, call) {
    Object.assign(this, { ingest, name: `${kind} at ${ingest.name}` });
    this.#running = this.#run(call);
    onCleanup(() => (this.#stopped = true));
  }

  succeeding() {
    const goal = this.successes + 3;
    return eventually(() => assert.ok(this.successes >= goal, this.lastError), { what: this.name });
  }

  async stop() {
    if (!this.#stopped) await this.succeeding();
    this.#stopped = true;
    await this.#running;
  }

  async #run(call) {
    let failingSince;
    while (!this.#stopped) {
      const started = Date.now();
      try {
        await call(this.successes);
        this.successes += 1;
        failingSince = undefined;
      } catch (error) {
        this.lastError = error.message;
        this.longestFailure = Math.max(
          this.longestFailure,
          Date.now() - (failingSince ??= started),
        );
      }
      this.slowest = Math.max(this.slowest, Date.now() - started);
      await sleep(PAUSE_MS);
    }
  }
}
