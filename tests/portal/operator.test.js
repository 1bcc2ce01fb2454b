import assert from "node:assert/strict";
import { test } from "node:test";

import { Api, startHookhaul, startReceiver } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { Visitor } from "./visitor.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const tab = await openTab(browser);
const { page } = tab;

test("a wrong key is refused, and the right one signs in", async () => {
  await tab.signIn({ url: api.url, key: "not-the-key" });
  assert.match(await tab.problemOf("API key"), /wrong or has been revoked/);
  await tab.assertAccessible();
  await tab.signIn(api);
  await tab.shows("Create app");
});

test("an operator describes an event, and creates an app that has it", async () => {
  await tab.follow("Catalogs");
  await tab.fill({ Name: "Billing", Slug: "billing" });
  await tab.press("Create catalog");
  await tab.follow("Add event");
  await tab.fill({ Name: "invoice.paid", Description: "Paid", Schema: '{"type": ' });
  await tab.press("Save event");
  assert.match(await tab.problemOf("Schema"), /not valid JSON/);
  await tab.fill({ Schema: '{"type": "object"}' });
  await tab.press("Save event");
  await page.getByText("invoice.paid").first().click();
  await tab.follow("Edit");
  await tab.fill({ Description: "Paid in full" });
  await tab.press("Save event");

  await tab.follow("Apps");
  await tab.follow("Create app");
  await tab.fill({ Name: "Zebra", Slug: "zebra" });
  await tab.field("Event catalog").selectOption("billing");
  await tab.press("Create app");

  const { events } = await api.get("/webhooks/apps/zebra/events");
  assert.deepEqual(
    events.map(({ description, schema }) => [description, schema]),
    [["Paid in full", { type: "object" }]],
  );
});

test("a link made in the portal lets a customer in, until it is ended", async () => {
  await tab.follow("Settings");
  await tab.press("Make a link");
  const customer = await Visitor.following(await page.getByText("ticket=").innerText());
  assert.equal((await customer.get("apps/zebra")).status, 200);
  await tab.confirm("End all links");
  assert.equal(await customer.isSignedIn(), false);
});

test("a key is shown once, works, and is revoked", async () => {
  await tab.follow("API keys");
  await tab.fill({ Name: "Billing service", "Only for this app": "zebra" });
  await tab.press("Create key");
  const publisher = new Api(api.url, await page.locator("pre", { hasText: /^hh_/ }).innerText());
  await publisher.post("/webhooks/apps/zebra/trigger", { event_name: "a", payload: {} });

  await tab.follow("API keys");
  assert.ok(!(await page.content()).includes(publisher.key));
  await tab.confirm("Revoke");
  assert.deepEqual(await api.list("/keys"), []);
});

test("the app in trouble comes first, and search finds another", async () => {
  await api.createApp({ name: "Aardvark" });
  const troubled = await api.createApp({ name: "Mole" });
  const { url } = await troubled.addEndpoint((await startReceiver(400)).url);
  await troubled.deliver();
  const names = () => page.locator("main > .table td:first-child").allInnerTexts();

  await tab.follow("Apps");
  await tab.shows(url);
  assert.deepEqual(await names(), ["Mole", "Aardvark", "Hookhaul", "Zebra"]);
  await tab.fill({ Search: "ZEB" });
  await tab.press("Search");
  assert.deepEqual(await names(), ["Zebra"]);
});

test("an operator erases an event, and deletes the app", async () => {
  await tab.follow("Zebra");
  await tab.follow("Events");
  await tab.follow("a");
  await tab.confirm("Erase");
  await tab.shows("It has been erased.");
  await tab.follow("Settings");
  await tab.confirm("Delete app");
  assert.equal((await api.request("GET", "/webhooks/apps/zebra")).status, 404);
});

test("signing out ends the session itself", async () => {
  const [{ name, value }] = await page.context().cookies();
  await tab.press("Sign out");
  assert.deepEqual(await page.context().cookies(), []);
  assert.equal(await new Visitor(api.url, `${name}=${value}`).isSignedIn(), false);
  tab.assertNoFaults();
});
