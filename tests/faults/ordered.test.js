import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Gate,
  install,
  Ledger,
  overHttp,
  refusingFirst,
  sentBy,
  startDispatcher,
  startRoles,
} from "./rig/index.js";

/** Triggers `count` events as one batch, and enters them in the ledger. */
async function triggerInOrder(ledger, count) {
  const serials = Array.from({ length: count }, () => (ledger.submitted += 1));
  const events = serials.map((serial) => ({ event_name: "order.created", payload: { serial } }));
  const answers = await ledger.app.triggerBatch(events);
  answers.forEach((answer, index) => ledger.acknowledged.set(serials[index], answer.event_id));
}

function assertInOrder({ receiver }) {
  const serials = receiver.requests.map(({ serial }) => serial);
  assert.deepEqual(
    serials,
    serials.toSorted((a, b) => a - b),
  );
}

const { hookhaul, ingest, dispatcher } = await startRoles(await install({ RETRY_DELAYS: "300ms" }));
const dispatchers = [dispatcher, await startDispatcher(hookhaul)];
const replica = await hookhaul.start("ingest");

test("order holds across ingest replicas, dispatchers and retries", async (t) => {
  const ledger = new Ledger(await ingest.api.createApp());
  const refusing = refusingFirst(2);
  const gate = new Gate();
  const endpoint = await ledger.addEndpoint({
    ordered: true,
    answer: (request, response, earlier) =>
      request.serial % 25 === 0
        ? refusing(request, response, earlier)
        : gate.answer(request, response),
  });

  const publish = overHttp(ledger.app, ledger.app.via(replica.api));
  for (let sent = 0; sent < 60; sent += 1) {
    const serial = (ledger.submitted += 1);
    ledger.acknowledged.set(serial, await publish({ serial }, `serial-${serial}`));
  }
  await triggerInOrder(ledger, 60);

  t.diagnostic(await ledger.balance());
  assertInOrder(endpoint);
  assert.equal(gate.peak, 1);
});

test("a replay joins the back", async () => {
  const ledger = new Ledger(await ingest.api.createApp());
  const gate = new Gate();
  const endpoint = await ledger.addEndpoint({ ordered: true, answer: gate.answer });
  await triggerInOrder(ledger, 1);
  await ledger.balance();
  const [first] = await ledger.app.list("/deliveries");

  gate.shut();
  await triggerInOrder(ledger, 3);
  await gate.holding(1);
  await ledger.app.post(`/deliveries/${first.delivery_id}/retry`);
  await triggerInOrder(ledger, 1);
  gate.open();

  const serials = (await endpoint.receiver.received(6)).map(({ serial }) => serial);
  assert.deepEqual(serials, [1, 2, 3, 4, 1, 5]);
});

test("the head that a killed dispatcher held goes first again", async (t) => {
  const ledger = new Ledger(await ingest.api.createApp());
  const gate = new Gate().shut();
  const endpoint = await ledger.addEndpoint({ ordered: true, answer: gate.answer });
  await triggerInOrder(ledger, 10);
  const [head] = await gate.holding(1);

  await ledger.fault(() => dispatchers.find((one) => sentBy(one)(head)).kill());
  await triggerInOrder(ledger, 10);
  gate.open();

  t.diagnostic(await ledger.balance());
  assertInOrder(endpoint);
  assert.equal(endpoint.arrivals.get(1).length, 2);
});
