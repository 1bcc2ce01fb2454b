import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
import { Page, printedBy, shell } from "./page.js";

const page = new Page("publishing.md");
const hookhaul = await startHookhaul();
const receiver = await startReceiver();
const app = await hookhaul.api.createApp({ app_slug: "acme" });
await app.addEndpoint(receiver.url);
const { key } = await hookhaul.api.post("/keys", { name: "billing", scope: "publish" });
const asPublisher = { HOOKHAUL_API_KEY: key };

const invoice = (number) => ({ where: ({ json }) => json.data.invoice === number });

test("the trigger is answered as shown, and is harmless to repeat", async () => {
  const script = page.sample("Over HTTP");
  const [first, second] = await printedBy(script + script, hookhaul, asPublisher);

  const shown = JSON.parse(page.sample("Over HTTP", "json"));
  const [{ id, text }] = await receiver.received(1, invoice(1042));
  assert.deepEqual(first, { ...shown, event_id: id, delivery_ids: [first.delivery_ids[0]] });
  assert.deepEqual(second, { ...first, duplicate: true });
  assert.match(text, /"amount": 99\.50/);
});

test("the batch is delivered", async () => {
  const [{ data }] = await printedBy(page.sample("Batches"), hookhaul, asPublisher);

  const requests = await receiver.received(2, invoice(1043));
  assert.deepEqual(requests.map(({ id }) => id).sort(), data.map((one) => one.event_id).sort());
});

test("the broadcast is delivered", async () => {
  const [task] = await printedBy(page.sample("To every app"), hookhaul, asPublisher);

  await receiver.received(1, { where: ({ json }) => json.type === "terms.changed" });
  assert.equal(task.total_count, 1);
});

test("a rejected message is listed and redriven", async () => {
  await hookhaul.broker.publish("latecomer.invoice.paid", { invoice: 1045 });
  await eventually(async () => (await hookhaul.broker.queue("ingest.rejected")).messageCount === 1);
  const latecomer = await hookhaul.api.createApp({ app_slug: "latecomer" });
  await latecomer.addEndpoint(receiver.url);

  assert.match(await shell(page.sample("Rejected messages"), hookhaul), /latecomer\.invoice\.paid/);
  await receiver.received(1, invoice(1045));
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
