// The operator's forms for keys, privacy and links, in a browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertHas } from "../api/scenes.js";
import { openTab, startBrowser } from "../portal/browser.js";
import { install } from "../support/index.js";

const [{ api }, browser] = await Promise.all([(await install()).start("ingest"), startBrowser()]);
const tab = await openTab(browser, { timezoneId: "Asia/Tokyo" });
await tab.signIn(api);

test("a key is made for support, to expire at a time of the viewer's zone", async () => {
  await tab.follow("API keys");
  await tab.fill({ Name: "helpdesk" });
  await tab.field("Scope").selectOption("support");
  await tab.page.getByLabel("Expires").fill("2099-01-01T09:00");
  await tab.press("Create key");

  const [key] = await api.list("/keys");
  assertHas(key, { scope: "support", expires_at: "2099-01-01T00:00:00Z" });
  await tab.shows(`${key.prefix}…`);
});

test("an app is given redacted paths and a retention, and its link a name", async () => {
  const app = await api.createApp();
  await tab.page.goto(`${api.url}/portal/apps/${app.slug}/settings`);
  await tab.page.getByText("Privacy", { exact: true }).click();
  await tab.fill({ "Keep history for": "90d", "Redacted paths": "card.number\n\n card_* " });
  await tab.press("Save app");
  assert.match(await tab.problemOf("Keep history for"), /from 1s to 30d/);
  assert.match(await tab.problemOf("Redacted paths"), /Number 2 may have/);
  await tab.fill({ "Keep history for": "7d", "Redacted paths": "card.number\n\n items.*.name " });
  await tab.press("Save app");
  assertHas(await app.get(""), { retention: "7d", redact_paths: ["card.number", "items.*.name"] });

  await tab.fill({ "For whom": "ada@acme.example" });
  await tab.press("Make a link");
  const [{ changes }] = await app.list("/audit", { action: "link.created" });
  assert.equal(changes.actor.to, "ada@acme.example");
  tab.assertNoFaults();
});
