import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver, verifyStandard } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const events = [
  { name: "invoice.paid", description: "Paid in full", example_payload: { amount: 42 } },
  { name: "invoice.voided", description: "Withdrawn" },
];
await api.post("/webhooks/event-catalogs", { slug: "billing", name: "Billing", events });

async function arrive() {
  const app = await api.createApp({ event_catalog_slug: "billing" });
  const tab = await openTab(browser);
  await tab.page.goto((await makeLink(api, app)).url);
  return { app, tab };
}

test("a customer adds an endpoint, sees it fail, mends it and recovers", async (t) => {
  const { app, tab } = await arrive();
  const receiver = await startReceiver(({ path }) =>
    path === "/new" ? 200 : { status: 410, body: "moved to /new" },
  );

  await t.test("the link leaves the address bar, and the empty app says what to do", async () => {
    assert.equal(tab.page.url(), `${api.url}/portal/apps/${app.slug}`);
    await tab.shows("No endpoints yet");
    await tab.assertAccessible();
    await tab.follow("Add endpoint");
  });

  await t.test("an error stands beside its field, and what was typed is kept", async () => {
    await tab.fill({ URL: "example.com/old", Description: "Accounting" });
    await tab.page.getByRole("checkbox", { name: "invoice.paid" }).check();
    await tab.press("Add endpoint");
    assert.match(await tab.problemOf("URL"), /not a URL/);
    assert.equal(await tab.field("URL").inputValue(), "example.com/old");
    await tab.assertAccessible();

    await tab.fill({ URL: `${receiver.url}/old` });
    await tab.press("Add endpoint");
    const [{ description, subscriptions }] = await app.list("/endpoints");
    assert.deepEqual(
      [description, subscriptions.map((one) => one.event_name)],
      ["Accounting", ["invoice.paid"]],
    );
  });

  await t.test("a test shows the answer", async () => {
    await tab.press("Send test");
    await tab.shows("The test failed. 410 Gone.");
    await tab.shows("moved to /new");
    assert.deepEqual(receiver.requests[0].json.data, { amount: 42 });
  });

  await t.test("a failure appears by itself, and says why", async () => {
    await app.trigger("invoice.paid", { amount: 1 });
    await tab.page.locator("#recent").getByText("410 Gone").waitFor();
    await tab.follow("invoice.paid");
    await tab.shows("That kind of failure is not retried");
    await tab.shows("moved to /new");
  });

  await t.test("an event says why it was skipped, and the endpoint what it has cost", async () => {
    await tab.follow("Events");
    await tab.fill({ Search: (await app.trigger("invoice.paid", { amount: 2 })).event_id });
    await tab.press("Filter");
    await tab.shows("It was disabled. Recover it to send this event.");
    await tab.follow(`${receiver.url}/old`);
    await tab.shows(/was disabled .* after 1 failed attempt/);
    await tab.shows("Failed or missed: 2 events");
    await tab.assertAccessible();
  });

  await t.test("after mending the URL, one button delivers both", async () => {
    await tab.follow("Edit");
    await tab.fill({ URL: `${receiver.url}/new` });
    await tab.press("Save");
    await tab.press("Recover");
    await tab.page.locator("#recent").getByText("Delivered").nth(1).waitFor();

    await tab.page.getByText("Reveal the secret").click();
    const secret = await tab.page.getByText("whsec_").innerText();
    const arrived = receiver.requests.filter(({ path }) => path === "/new");
    assert.deepEqual(arrived.map(({ json }) => json.data.amount).sort(), [1, 2]);
    for (const request of arrived) verifyStandard(request, secret);
  });

  tab.assertNoFaults();
});

test("the form holds every setting, and saving it again changes none", async () => {
  const { app, tab } = await arrive();
  const receiver = await startReceiver();
  await tab.follow("Add endpoint");
  await tab.page.getByText("Headers, retries and limits").click();
  await tab.fill({
    URL: receiver.url,
    "Event or pattern": "invoice.*",
    Filter: '{"n": {"$gt": 1}}',
  });
  await tab.page.getByRole("button", { name: "Another event" }).click();
  await tab.fill({ "Event or pattern": "refund.made", Filter: '{"n": {"$over": 1}}' });
  await tab.fill({
    "Header name": "X-Token",
    "Header value": "s3cret",
    Attempts: "9",
    "Most requests": "70",
  });
  await tab.page.getByRole("checkbox", { name: "Deliver in order" }).check();
  await tab.press("Add endpoint");
  await tab.shows(/Filter: .*\$over/);
  await tab.page.locator("[name=filter][aria-invalid]").clear();
  await tab.press("Add endpoint");

  const [made] = await app.list("/endpoints");
  assert.deepEqual(made.subscriptions, [
    { event_name: "invoice.*", filter_rules: { n: { $gt: 1 } } },
    { event_name: "refund.made", filter_rules: {} },
  ]);
  assert.deepEqual(
    [made.max_retries, made.rate_limit_config, made.ordered],
    [9, { max_requests: 70, duration_ms: 1000 }, true],
  );

  await tab.follow("Edit");
  assert.doesNotMatch(await tab.page.content(), /s3cret/);
  await tab.press("Save");
  const [saved] = await app.list("/endpoints");
  assert.deepEqual(saved, { ...made, updated_at: saved.updated_at });
  await app.deliver("refund.made");
  assert.equal(receiver.requests[0].headers["x-token"], "s3cret");
  tab.assertNoFaults();
});

test("a customer finds a delivery that waits, retries it, replays, and cancels", async () => {
  const { app, tab } = await arrive();
  const receiver = await startReceiver(({ json }) => (json.type === "late" ? 503 : 200));
  await app.addEndpoint(receiver.url);
  await app.triggerBatch(Array(200).fill({ event_name: "bulk", payload: {} }));
  await app.trigger("late");
  await receiver.received(201);

  await tab.follow("Deliveries");
  await tab.fill({ Event: "bulk" });
  await tab.press("Filter");
  await tab.follow("Older");
  assert.match(tab.page.url(), /event_name=bulk.*cursor=/);
  await tab.shows("200 deliveries");

  await tab.follow("Deliveries");
  await tab.follow("late");
  await tab.shows(/503 Service Unavailable\. The next is due in/);
  receiver.answer = 200;
  await tab.press("Retry now");
  await tab.shows("The endpoint answered 200 OK");

  await tab.follow("Replays");
  await tab.follow("New replay");
  await tab.field("Which deliveries").selectOption("");
  await tab.fill({ "Deliveries a second": "1" });
  await tab.press("Start replay");
  await tab.shows(/^([3-9]|\d\d) of 201/);
  await tab.confirm("Stop replay");
  assert.equal((await app.list("/deliveries/replay"))[0].status, "cancelled");
  tab.assertNoFaults();
});

test("nothing is destroyed without a yes, and the keyboard is enough", async () => {
  const { app, tab } = await arrive();
  const { url } = await app.addEndpoint((await startReceiver()).url);
  await tab.follow("Endpoints");
  await tab.follow(url);
  const keys = async (...names) => {
    for (const name of names) await tab.page.keyboard.press(name);
  };

  await keys("Tab", "Enter", "Tab", "Tab", "Tab", "Enter");
  await tab.shows("Delete this endpoint?");
  await tab.assertAccessible();
  await keys("Escape");
  assert.equal((await app.list("/endpoints")).length, 1);

  await keys("Enter", "Tab", "Enter");
  await tab.shows("No endpoints yet");
});

test("a customer rotates the secret and sets who is told", async () => {
  const { app, tab } = await arrive();
  await tab.follow("Signing");
  await tab.confirm("Rotate secret");
  await tab.confirm("Rotate key");
  await tab.follow("Settings");
  await tab.fill({ "Email addresses": "a@example.com, nobody" });
  await tab.press("Save addresses");
  assert.equal(await tab.problemOf("Email addresses"), "“nobody” is not an email address.");
  await tab.fill({ "Email addresses": "a@example.com,\n b@example.com\n" });
  await tab.press("Save addresses");

  const changed = await app.get("");
  assert.notEqual(changed.signing_secret, app.created.signing_secret);
  assert.equal((await app.get("/jwks.json")).keys.length, 2);
  assert.deepEqual(changed.failure_notification_emails, ["a@example.com", "b@example.com"]);
});
