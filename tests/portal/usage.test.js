import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { eventually, startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink, Visitor } from "./visitor.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const tab = await openTab(browser);
const { page } = tab;
const app = await api.createApp({ app_slug: "acme", name: "=1+1 <b>é</b>" });
await tab.signIn(api);

test("an operator reads what each app used, and downloads it for a spreadsheet", async () => {
  await app.triggerBatch(Array(3).fill({ event_name: "a", payload: "x".repeat(498) }));
  await eventually(async () => (await api.get("/webhooks/usage")).data[0].events === 3);
  await tab.follow("Usage");
  await tab.fill({ "First day": "2020-01-01" });
  await tab.press("Show");
  assert.deepEqual(await page.locator("tbody tr:first-child td").allTextContents(), [
    app.created.name,
    "3",
    "0",
    "0",
    "1,500",
  ]);
  await tab.assertAccessible();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Download CSV").click(),
  ]);
  assert.match(
    readFileSync(await download.path(), "utf8"),
    /^\ufeffapp_slug,.*\nacme,'=1\+1 <b>é<\/b>,3,0,0,1500\n/,
  );

  await tab.fill({ "Last day": "2020-01-01" });
  await tab.press("Show");
  assert.equal(await page.locator("dd").first().textContent(), "0");
  await tab.fill({ "Last day": "2019-12-31" });
  await tab.press("Show");
  assert.match(await tab.problemOf("Last day"), /before the first day/);
});

test("an operator sets a quota, changes it and removes it", async () => {
  const save = async (fields) => {
    await tab.fill(fields);
    await tab.press("Save app");
    return (await app.get("")).quota;
  };
  await page.goto(`${api.url}/portal/apps/acme/settings`);
  await page.getByText("Quota", { exact: true }).click();
  assert.equal(await save({ Burst: "5" }), null);
  assert.match(await tab.problemOf("Events a second"), /needed with a burst/);
  assert.deepEqual(await save({ "Events a second": "10", Burst: "" }), {
    events_per_second: 10,
    burst: 10,
  });
  assert.deepEqual(await save({ "Events a second": "20" }), { events_per_second: 20, burst: 20 });
  assert.equal(await save({ "Events a second": "" }), null);
});

test("a customer sees no usage, and cannot lift the quota", async () => {
  await app.patch("", { quota: { events_per_second: 1 } });
  const customer = await Visitor.following((await makeLink(api, app)).url);
  for (const path of ["usage", "usage.csv"]) assert.equal((await customer.get(path)).status, 403);
  assert.equal((await customer.post("apps/acme/settings", { name: "Mine" })).status, 403);
  assert.deepEqual((await app.get("")).quota, { events_per_second: 1, burst: 1 });
});
