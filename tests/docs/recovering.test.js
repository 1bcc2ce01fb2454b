import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
import { Page, printedBy } from "./page.js";

const page = new Page("recovering.md");
const hookhaul = await startHookhaul();
const receiver = await startReceiver(410);
const app = await hookhaul.api.createApp({ app_slug: "acme" });
const endpoint = await app.addEndpoint(receiver.url);

const failed = await app.trigger("invoice.sent");
await eventually(async () => (await app.get(`/endpoints/${endpoint.id}`)).auto_disabled);
const missed = await app.trigger("invoice.paid", {}, "invoice-1042-paid");

const runSection = (heading) =>
  printedBy(page.sample("Recovering from an outage") + page.sample(heading), hookhaul, {
    ENDPOINT: endpoint.id,
  });

test("two calls say why an event never came", async () => {
  const [{ deliveries, skipped }] = await runSection('"We never got event X"');

  assert.deepEqual(deliveries, []);
  assert.deepEqual(skipped, [{ endpoint_id: endpoint.id, reason: "endpoint_disabled" }]);
});

test("recovering sends what failed and what was missed", async () => {
  receiver.answer = 200;
  const [tested, dryRun, task] = await runSection("After an endpoint was down");

  assert.deepEqual([tested.success, dryRun.total_count, task.total_count], [true, 2, 2]);
  await receiver.received(2, { where: ({ id }) => id === failed.event_id });
  await receiver.received(1, { where: ({ id }) => id === missed.event_id });
  await app.drained();
});

test("the retry and the replay send again", async () => {
  const [, task] = await runSection("Sending again");

  assert.match(task.status, /queued|running|completed/);
  await receiver.received(2, { where: ({ id }) => id === missed.event_id });
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
