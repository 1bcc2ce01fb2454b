import assert from "node:assert/strict";
import { test } from "node:test";

import { outputOf, startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const tab = await openTab(browser);
const { page } = tab;
await tab.signIn(api);
await tab.follow("API reference");
const routes = page.locator("details:has(summary .badge)");

test("it has every route, with the scopes that are really let in", async () => {
  const listed = await routes.evaluateAll((all) =>
    all.map((one) =>
      [".badge", "code", ".scopes"].map((part) => one.querySelector(part).textContent),
    ),
  );
  assert.equal(
    listed.length,
    Object.values((await api.get("/openapi.json")).paths).flatMap(Object.keys).length,
  );
  for (const scope of ["publish", "read", "support"]) {
    const { key } = await api.post("/keys", { name: scope, scope });
    for (const [method, path, scopes] of listed) {
      const { status } = await api.request(method, path.replaceAll(/{\w+}/g, "none"), { key });
      assert.equal(
        status !== 403,
        scopes.includes(scope) || scopes.endsWith("none"),
        `${scope}: ${method} ${path}`,
      );
    }
  }
});

test("a page's items are named, and a type is a click away", async () => {
  assert.doesNotMatch(await page.locator("main").textContent(), /list of (object|any)/);
  await page.getByText("Create an endpoint").click();
  await page.getByRole("link", { name: "EndpointInput" }).click();
  await tab.shows("rate_limit_config");
  await tab.assertAccessible();
});

test("a search finds a route, whose sample runs", async () => {
  const app = await api.createApp();
  await tab.fill({ "Find a route": "POST trigger batch" });
  await tab.press("Find");
  assert.equal(await routes.count(), 1);
  const commands = [
    await page.getByText("export HOOKHAUL_URL").innerText(),
    await routes.locator("pre").textContent(),
  ];
  const env = { PATH: process.env.PATH, HOOKHAUL_API_KEY: api.key, APP_SLUG: app.slug };
  assert.match(await outputOf("sh", ["-c", commands.join("\n")], { env }), /"event_id":"evt_/);
  assert.equal((await app.list("/messages")).length, 1);
  tab.assertNoFaults();
});
