import assert from "node:assert/strict";

import { eventually } from "../../support/index.js";
import { Ledger } from "./ledger.js";
import { Load } from "./load.js";
import { overHttp } from "./publishers.js";

/**
 * An app whose deliveries all await a retry, until its `endpoint.answer` is changed. It gets no
 * new events, whose tickets would bring the retries out too and so hide a lost one.
 */
export async function waitingRetries(api, count = 30) {
  const ledger = new Ledger(await api.createApp());
  const endpoint = await ledger.addEndpoint({ answer: 503, max_retries: 32 });
  const load = new Load(ledger, [overHttp(ledger.app)]);
  await Promise.all([load.burst(count), load.stop()]);
  await eventually(async () => {
    const waiting = await ledger.app.list("/deliveries", { status: "pending" });
    assert.equal(waiting.filter((delivery) => delivery.attempt_number > 0).length, count);
  });
  return { ledger, endpoint };
}
