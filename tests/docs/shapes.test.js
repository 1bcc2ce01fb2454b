import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver } from "../support/index.js";
import { Page, printedBy } from "./page.js";

const hookhaul = await startHookhaul();

test("the transformation makes a chat message, and cancels what is free", async () => {
  const code = new Page("shapes.md").sample("Transformations", "js");
  const app = await hookhaul.api.createApp({ allow_transformations: true });
  const receiver = await startReceiver();
  await app.addEndpoint(receiver.url, { transformation: { code, variables: { TEAM: "sales" } } });

  await app.deliver("invoice.paid", { amount: 0 });
  await app.deliver("invoice.paid", { amount: 5 });
  assert.deepEqual(
    receiver.requests.map(({ json, headers }) => [json.text, headers["x-team"]]),
    [["invoice.paid: 5 EUR", "sales"]],
  );
});

test("the poll gets an event", async () => {
  const app = await hookhaul.api.createApp({ app_slug: "acme" });
  const { poll_token } = await app.addEndpoint(undefined, { type: "poll", uid: "warehouse" });
  const { event_id } = await app.trigger();

  const sample = new Page("destinations.md").sample("Polling");
  const [{ data }] = await printedBy(sample, hookhaul, { POLL_TOKEN: poll_token });
  assert.equal(data[0].event_id, event_id);
});
