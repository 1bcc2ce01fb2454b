import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { appWithEndpoint } from "../api/scenes.js";
import { startHookhaul, temporaryFolder } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

function fileOf(content) {
  const path = join(temporaryFolder(), "logo");
  writeFileSync(path, content);
  return path;
}

const LOGO = `\ufeff<?xml version="1.0"?>\r\n<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 96 24">
  <script>alert(1)</script><rect width="96" height="24" style="fill: gold"/></svg>`;
const [hookhaul, browser] = await Promise.all([
  startHookhaul({ PORTAL_LOGO_FILE: fileOf(LOGO), PORTAL_ACCENT: "#FD0" }),
  startBrowser(),
]);
const { api } = hookhaul;
const { app } = await appWithEndpoint(api);
const styleOf = (locator, name) => locator.evaluate((it, name) => getComputedStyle(it)[name], name);

for (const [theme, system, background] of [
  ["light", "dark", "rgb(247, 248, 250)"],
  ["dark", "light", "rgb(14, 16, 21)"],
]) {
  test(`a ${theme} link wins over the system, and even a yellow accent stays readable`, async () => {
    const tab = await openTab(browser, { colorScheme: system });
    const { page } = tab;
    await page.goto((await makeLink(api, app, { theme })).url);
    await tab.follow("Endpoints");
    assert.equal(await styleOf(page.locator("body"), "backgroundColor"), background);
    assert.equal(await styleOf(page.locator(".primary"), "backgroundColor"), "rgb(255, 221, 0)");
    await tab.assertAccessible();

    const logo = page.locator(".brand img");
    assert.equal((await logo.boundingBox()).width, 96);
    tab.assertNoFaults();
    const served = await fetch(await logo.evaluate(({ src }) => src));
    assert.match(served.headers.get("content-security-policy"), /default-src 'none'.*sandbox/);
  });
}

test("what is no logo, colour or theme is refused with the cause", async () => {
  for (const [settings, cause] of [
    [{ PORTAL_LOGO_FILE: fileOf("%PDF-1.7") }, /PORTAL_LOGO_FILE: .* is not a PNG/],
    [{ PORTAL_LOGO_FILE: fileOf(LOGO.padEnd(300_000)) }, /256 KiB at most/],
    [{ PORTAL_LOGO_FILE: join(temporaryFolder(), "none") }, /cannot read/],
    [{ PORTAL_ACCENT: "red; }" }, /PORTAL_ACCENT: expected a colour such as/],
  ]) {
    assert.match((await hookhaul.run(["ingest"], settings)).stderr, cause);
  }
  await assert.rejects(makeLink(api, app, { theme: "blue" }), /theme: unknown variant/);
});
