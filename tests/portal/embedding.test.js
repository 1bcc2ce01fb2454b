import assert from "node:assert/strict";
import { request } from "node:http";
import { test } from "node:test";

import { startHookhaul, startReceiver } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

// To a browser, localhost and 127.0.0.1 are different sites, and both count as secure.
const [host, stranger] = [await startReceiver(), await startReceiver()];
const siteOf = ({ port }) => `http://localhost:${port}`;
const settings = { PORTAL_FRAME_ANCESTORS: siteOf(host), PUBLIC_URL: "https://portal.example.com" };
const [{ api }, browser] = await Promise.all([startHookhaul(settings), startBrowser()]);
const app = await api.createApp();
const linkAt = async (base, to = app) =>
  (await makeLink(api, to)).url.replace(settings.PUBLIC_URL, base);

async function frameIn(site) {
  const body = `<iframe width="1000" height="900" src="${await linkAt(api.url)}"></iframe>`;
  site.answer = { headers: { "content-type": "text/html" }, body };
  const tab = await openTab(browser);
  await tab.page.goto(siteOf(site));
  return { tab, frame: tab.page.frameLocator("iframe") };
}

test("a site that is allowed to can embed the portal, forms and all", async () => {
  const { tab, frame } = await frameIn(host);
  await frame.getByRole("link", { name: "Add endpoint" }).click();
  await frame.getByLabel("URL", { exact: true }).fill(host.url);
  await frame.getByRole("button", { name: "Add endpoint" }).click();
  await frame.getByText("The endpoint is added").waitFor();

  await frame.getByRole("button", { name: "Delete…" }).click();
  assert.equal(await frame.locator(":focus").innerText(), "Go back");
  tab.assertNoFaults();
});

test("two frames of one page each keep to their own link", async () => {
  const apps = [app, await api.createApp()];
  const links = await Promise.all(apps.map((one) => linkAt(api.url, one)));
  const body = links.map((link) => `<iframe width="600" height="500" src="${link}"></iframe>`);
  host.answer = { headers: { "content-type": "text/html" }, body: body.join("") };
  const { page } = await openTab(browser);
  await page.goto(siteOf(host));

  for (const [place, { slug }] of apps.entries()) {
    const frame = page.locator("iframe").nth(place).contentFrame();
    await frame.getByRole("link", { name: "Hookhaul" }).click();
    await frame.getByRole("link", { name: "Settings" }).click();
    await frame.getByLabel("Email addresses").fill(`${slug}@example.com`);
    await frame.getByRole("button", { name: "Save addresses" }).click();
    await frame.getByText("Saved.").waitFor();
  }
  for (const one of apps)
    assert.deepEqual((await one.get("")).failure_notification_emails, [`${one.slug}@example.com`]);
});

test("any other site cannot", async () => {
  const { frame } = await frameIn(stranger);
  assert.equal(await frame.getByRole("link", { name: "Endpoints" }).count(), 0);
});

test("it works behind a proxy that serves it under a path", async () => {
  const proxy = await startReceiver(({ method, path, headers, body }, response) => {
    if (!path.startsWith("/hooks/")) return 404;
    const forwarded = request(api.url + path.slice("/hooks".length), { method, headers });
    forwarded
      .on("response", (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      )
      .end(body);
  });
  const tab = await openTab(browser);
  await tab.page.goto(await linkAt(`${proxy.url}/hooks`));
  await tab.follow("Signing");
  await tab.confirm("Rotate secret");

  assert.equal(tab.page.url(), `${proxy.url}/hooks/portal/apps/${app.slug}/signing?done=rotated`);
  tab.assertNoFaults();
});
