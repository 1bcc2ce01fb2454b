import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { startReceiver } from "../../support/index.js";

/** Slow enough that some requests are always open, whenever a fault comes. */
export const unhurried = () => sleep(150, 200);

/** Refuses each event the first `times` that it comes. */
export function refusingFirst(times = 1) {
  return (_request, _response, earlier) => (earlier.length < times ? 503 : 200);
}

const directly = (app, url, fields) => app.addEndpoint(url, fields);

/** One endpoint's page of the ledger. Assign `answer` to change what it says. */
export class Account {
  /** From serial number to its requests, each with the `status` it was given. */
  arrivals = new Map();
  #repeatsAllowed = new Map();

  /** `bridge` makes an endpoint of another kind in front of the receiver; see `bridges.js`. */
  static async open(app, answer = unhurried, { bridge = directly, ...fields } = {}) {
    const account = Object.assign(new Account(), { answer, kind: bridge.name });
    account.receiver = await startReceiver((...exchange) => account.#receive(...exchange));
    account.id = (await bridge(app, account.receiver.url, fields)).id;
    return account;
  }

  /** From serial number to event id, for all it has said 200 to. */
  taken() {
    const taken = new Map();
    for (const [serial, requests] of this.arrivals) {
      if (requests.some(({ status }) => status === 200)) taken.set(serial, requests[0].id);
    }
    return taken;
  }

  serialOf(eventId) {
    return this.receiver.requests.find(({ id }) => id === eventId).serial;
  }

  allowRepeat(serial) {
    this.#repeatsAllowed.set(serial, (this.#repeatsAllowed.get(serial) ?? 0) + 1);
  }

  /** Checks what came against what was acknowledged, and gives the number of repeats. */
  audit(acknowledged) {
    let total = 0;
    for (const [serial, requests] of this.arrivals) {
      assert.ok(acknowledged.has(serial), `event ${serial} arrived, but was never acknowledged`);
      const eventId = acknowledged.get(serial) ?? requests[0].id;
      for (const { id } of requests) assert.equal(id, eventId, `event ${serial} has two ids`);

      const repeats = requests.filter(({ status = 200 }) => status === 200).length - 1;
      const allowed = this.#repeatsAllowed.get(serial) ?? 0;
      assert.ok(repeats <= allowed, `event ${serial} had ${repeats} repeats, ${allowed} allowed`);
      total += repeats;
    }
    return total;
  }

  async #receive(request, response) {
    request.serial = request.json.data.serial;
    const earlier = this.arrivals.get(request.serial) ?? [];
    this.arrivals.set(request.serial, [...earlier, request]);
    const { answer } = this;
    const reply = typeof answer === "function" ? await answer(request, response, earlier) : answer;
    request.status = reply?.status ?? reply;
    return reply;
  }
}
