import assert from "node:assert/strict";
import { test } from "node:test";

import { appWithEndpoint } from "../api/scenes.js";
import { startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink, Visitor } from "./visitor.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);

async function following(tab, app, fields) {
  await tab.page.goto((await makeLink(api, app, fields)).url);
  return tab;
}

test("links and a sign-in share a browser, each with its own rights", async () => {
  const [one, two] = [await api.createApp(), await api.createApp()];
  const first = await following(await openTab(browser), one);
  await first.follow("Settings");
  const reader = await following(await first.beside(), one, { read_only: true });
  const other = await following(await first.beside(), two);
  const operator = await first.beside();
  await operator.page.goto(`${api.url}/portal/sign-in`);
  await operator.fill({ "API key": api.key });
  await operator.press("Sign in");
  await operator.shows("Create app");

  await first.fill({ "Email addresses": "a@example.com" });
  await first.press("Save addresses");
  await first.shows("Saved.");
  await reader.follow("Settings");
  await reader.shows("To: a@example.com");

  await operator.press("Sign out");
  await reader.press("Sign out");
  await reader.shows("This link has ended");
  await other.page.goto(`${api.url}/portal/apps/${two.slug}/signing`);
  await other.confirm("Rotate secret");
  await first.follow("Hookhaul");
  assert.equal(first.page.url(), `${api.url}/portal/apps/${one.slug}`);
  for (const tab of [first, reader, other, operator]) tab.assertNoFaults();
});

test("a link that ends says so: on a live page, after a form, and on signing out", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const watching = await following(await openTab(browser), app);
  const [saving, leaving] = [await watching.beside(), await watching.beside()];
  for (const tab of [saving, leaving, watching])
    await tab.page.goto(`${api.url}/portal/apps/${app.slug}/endpoints/${endpoint.id}`);
  await app.delete("/sessions");

  await watching.page.getByText("This page has stopped updating. This link has ended.").waitFor();
  await watching.follow("Events");
  await saving.press("Send test");
  await leaving.press("Sign out");
  for (const tab of [watching, saving, leaving]) {
    await tab.shows("This link has ended");
    assert.equal(await tab.field("API key").count(), 0);
  }
  await watching.assertAccessible();
});

test("signing in returns to the page that was asked for, and never to another site", async () => {
  const app = await api.createApp();
  const [tab, asked] = [await openTab(browser), `${api.url}/portal/apps/${app.slug}/events?tag=a`];
  await tab.page.goto(asked);
  for (const key of ["mistyped", api.key]) {
    await tab.fill({ "API key": key });
    await tab.press("Sign in");
  }
  assert.equal(tab.page.url(), asked);

  for (const next of ["//127.0.0.1:9/", "http://127.0.0.1:9/", "../keys", "apps?a\nb"]) {
    const { headers } = await new Visitor(api.url).post("sign-in", {
      key: api.key,
      csrf: "",
      next,
    });
    assert.equal(headers.get("location"), "./apps");
  }
});

test("a browser that follows link after link keeps only the newest cookies", async () => {
  const [app, tab] = [await api.createApp(), await openTab(browser)];
  for (let link = 0; link < 25; link++) await tab.page.request.get((await makeLink(api, app)).url);
  assert.equal((await tab.page.context().cookies()).length, 21);
});
