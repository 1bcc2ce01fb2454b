import assert from "node:assert/strict";
import { test } from "node:test";

import { appWithEndpoint, assertHas, NOWHERE } from "../api/scenes.js";
import { startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";

const [hookhaul, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const { api } = hookhaul;
const tab = await openTab(browser, { timezoneId: "Asia/Kolkata" });
await tab.signIn(api);
const open = (path, { page } = tab) => page.goto(`${api.url}/portal/${path}`);
const problems = () => tab.page.getByRole("alert").allInnerTexts();

test("every error shows at once beside its field, the first in view, and nothing is saved", async () => {
  const { app, endpoint } = await appWithEndpoint(api, 200, { headers: { "X-Token": "old" } });
  await open(`apps/${app.slug}/endpoints/${endpoint.id}/edit`);
  await tab.page.getByLabel("Header value").first().fill("********Bearer new");
  await tab.fill({
    Description: "Fine",
    Attempts: "many",
    "Timeout in seconds": "61",
    "In this many milliseconds": "500",
  });
  await tab.press("Save");

  assert.deepEqual(await problems(), [
    "Starts with the stars that stand for the stored value; remove them to give a new one.",
    "Must be a whole number.",
    "Must be from 1 to 60.",
    "Is required with a period.",
  ]);
  assert.equal(await tab.problemOf("Timeout in seconds"), "Must be from 1 to 60.");
  const { y } = await tab.page.getByRole("alert").first().boundingBox();
  assert.ok(y > 0 && y < tab.page.viewportSize().height, String(y));
  assert.deepEqual(await app.get(`/endpoints/${endpoint.id}`), endpoint);
});

test("so it does in forms that make something, which then make nothing", async () => {
  const app = await api.createApp();
  await open(`apps/${app.slug}/endpoints/new`);
  await tab.page.getByRole("checkbox", { name: "All events" }).uncheck();
  await tab.fill({ URL: "example", "Event or pattern": "a.paid,b.made" });
  await tab.press("Add endpoint");
  assert.equal((await problems()).length, 2);
  await tab.fill({ URL: NOWHERE });
  await tab.page.getByLabel("Event or pattern").first().fill("a*b");
  await tab.press("Add endpoint");
  assert.deepEqual(await problems(), [
    "Event: may have “*” only alone or after its last dot, as in “invoice.*”.",
  ]);
  assert.deepEqual(await app.list("/endpoints"), []);

  await open("new-app");
  await tab.fill({ Slug: app.slug });
  await tab.press("Create app");
  assert.deepEqual(await problems(), ["Is required.", `“${app.slug}” is already in use.`]);
  await tab.fill({ Slug: "free" });
  await tab.press("Create app");
  assert.equal((await api.request("GET", "/webhooks/apps/free")).status, 404);
});

test("what was changed elsewhere meanwhile is not overwritten", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  await open(`apps/${app.slug}/endpoints/${endpoint.id}/edit`);
  const theirs = await app.patch(`/endpoints/${endpoint.id}`, {
    description: "Theirs",
    headers: { "X-Theirs": "1" },
  });
  await tab.fill({ Description: "Mine", "Header name": "X-Mine", "Header value": "2" });
  await tab.press("Save");
  assert.match(await tab.problemOf("Description"), /changed elsewhere/);
  assert.equal((await problems()).length, 2);
  assert.deepEqual(await app.get(`/endpoints/${endpoint.id}`), theirs);
});

test("a login in the URL says that it replaces the stored Authorization", async () => {
  const headers = { Authorization: "Bearer old" };
  const { app, endpoint, receiver } = await appWithEndpoint(api, 200, { headers });
  await open(`apps/${app.slug}/endpoints/${endpoint.id}/edit`);
  await tab.fill({ URL: receiver.url.replace("//", "//a:b@") });
  await tab.press("Save");
  await tab.shows("is now its Authorization header");
  await app.deliver();
  assertHas(receiver.requests[0].headers, { authorization: "Basic YTpi" });
});

test("a button that comes too late leads to a page that says so", async () => {
  const { id } = await api.post("/keys", { name: "late", scope: "read" });
  await open("keys");
  await api.delete(`/keys/${id}`);
  await tab.confirm("Revoke");
  await tab.shows("it is already gone");
  await tab.shows("Create a key");

  const { app, endpoint } = await appWithEndpoint(api);
  await open(`apps/${app.slug}/endpoints/${endpoint.id}`);
  await app.delete(`/endpoints/${endpoint.id}`);
  await tab.confirm("Delete");
  await tab.shows("it is already gone");
  await tab.shows("No endpoints yet");

  await tab.follow("Events");
  await tab.fill({ Search: `evt_${"0".repeat(32)}` });
  await tab.press("Filter");
  assert.match(await tab.problemOf("Search"), /Nothing here has that id/);
});

test("Tab stays in an open question", async () => {
  await open(`apps/${(await api.createApp()).slug}/signing`);
  await tab.page.getByRole("button", { name: "Rotate secret…" }).click();
  for (const key of [...Array(4).fill("Tab"), ...Array(4).fill("Shift+Tab")]) {
    await tab.page.keyboard.press(key);
    assert.equal(await tab.page.locator("dialog[open] :focus").count(), 1);
  }
});

test("times are shown and typed in the viewer's zone, and a period takes in its last minute", async () => {
  const app = await api.createApp();
  const { timestamp } = await app.get(`/messages/${(await app.trigger("a.paid")).event_id}`);
  const local = new Date(Date.parse(timestamp) + 5.5 * 3_600_000).toISOString();
  await open(`apps/${app.slug}/events`);
  await tab.fill({ From: local.slice(0, 16), To: local.slice(0, 16) });
  await tab.press("Filter");
  await tab.shows(local.slice(11, 19));
  assert.equal(new URL(tab.page.url()).searchParams.get("since"), timestamp.slice(0, 16));
  assert.equal(await tab.field("To").inputValue(), local.slice(0, 16));
  tab.assertNoFaults();
});
