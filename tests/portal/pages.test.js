// What must hold for every page, in a real browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeScene, pagesOf } from "./scene.js";

const MARKUP = `"'></textarea></title></pre><img/data-injected/src=x/onerror=alert(1)>`;
const [{ api }, browser] = await Promise.all([
  startHookhaul({ PORTAL_NAME: MARKUP }),
  startBrowser(),
]);
const scene = await makeScene(api, MARKUP);
const search = new URLSearchParams({
  search: MARKUP,
  event_name: MARKUP,
  name: MARKUP,
  done: MARKUP,
});
const paths = Object.values(pagesOf(scene)).flat();

for (const [look, options] of Object.entries({
  "wide and light": { colorScheme: "light", viewport: { width: 1280, height: 800 } },
  "narrow and dark": { colorScheme: "dark", viewport: { width: 320, height: 740 } },
})) {
  test(`every page keeps markup as text, fits, and is accessible: ${look}`, async () => {
    const tab = await openTab(browser, options);
    const hosts = new Set();
    tab.page.on("request", (request) => hosts.add(new URL(request.url()).origin));
    await tab.signIn(api);

    for (const path of paths) {
      assert.equal(
        (await tab.page.goto(`${api.url}/portal/${path}?${search}`)).status(),
        200,
        path,
      );
      const seen = await tab.page.evaluate(() => {
        for (const details of document.querySelectorAll("details")) details.open = true;
        return {
          injected: document.querySelectorAll("[data-injected]").length,
          overflow: document.documentElement.scrollWidth - innerWidth,
        };
      });
      assert.deepEqual(seen, { injected: 0, overflow: 0 }, path);
      await tab.assertAccessible();
    }

    await tab.page.goto(`${api.url}/portal/apps/${scene.app.slug}/deliveries/${scene.delivery}`);
    await tab.shows(`x-why: ${MARKUP}`);
    assert.deepEqual([...hosts], [api.url]);
    tab.assertNoFaults();
  });
}

test("a first visit loads under 150 KiB", async () => {
  const tab = await openTab(browser);
  await tab.signIn(api);
  await tab.page.goto(`${api.url}/portal/apps/${scene.app.slug}?period=1h`);
  const sizes = await tab.page.evaluate(() =>
    performance
      .getEntries()
      .map((entry) => entry.decodedBodySize)
      .filter(Boolean),
  );
  assert.ok(sizes.length >= 3 && sizes.reduce((a, b) => a + b) < 150 * 1024, String(sizes));
});
