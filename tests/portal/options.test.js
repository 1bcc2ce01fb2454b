import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";

import { certificateAuthority, startHookhaul, startReceiver } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

const [{ api }, browser, authority] = await Promise.all([
  startHookhaul(),
  startBrowser(),
  certificateAuthority(),
]);
const unfold = (tab, title) => tab.page.locator("summary", { hasText: title }).click();

test("a customer sets every option in the form", async (t) => {
  const [app, tab] = [await api.createApp(), await openTab(browser)];
  const client = await authority.issue("shop");
  const tls = { ...(await authority.issue("127.0.0.1")), ca: authority.cert, requestCert: true };
  const receiver = await startReceiver({ body: '{"access_token": "granted"}' }, { tls });
  await tab.page.goto((await makeLink(api, app)).url);
  await tab.follow("Add endpoint");

  await t.test("they are folded away until they are wanted", async () => {
    assert.equal(
      await tab.page
        .locator("main input[type=text], main textarea, main select")
        .filter({ visible: true })
        .count(),
      4,
    );
    for (const title of [
      "Headers, retries",
      "Retry schedule",
      "Custom signature",
      "OAuth2",
      "TLS",
      "Channels",
    ])
      await unfold(tab, title);
    await tab.assertAccessible();
  });

  await t.test("an error stands beside its field", async () => {
    await tab.fill({
      URL: receiver.url,
      "Waits between attempts": "10s, 8d",
      Jitter: "0.2",
      "Disable after failing for": "3d",
      "Signature secret": "hunter2",
      "Signature header name": "X-Sig",
      "Signature header value": "{signature}",
      "Token URL": `${receiver.url}/token`,
      "Client id": "shop",
      "Client secret": "hunter2",
      "Client certificate": client.cert,
      "Client key": tls.key,
      "Trusted authority": authority.cert,
      Channels: "eu, us",
      "Your own name for it": "erp",
      "Metadata key": "team",
      "Metadata value": "billing",
    });
    await tab.page.getByRole("checkbox", { name: "Offer HTTP/2" }).check();
    await tab.field("Order applies to").selectOption("key");
    await tab.press("Add endpoint");
    assert.match(await tab.problemOf("Client key"), /not the key/);
    assert.equal(await tab.problemOf("Waits between attempts"), "Number 2 must be from 1s to 7d.");
    await tab.fill({ "Client key": client.key, "Waits between attempts": "10s, 1h" });
    await tab.press("Add endpoint");
  });

  await t.test("the endpoint's page shows them, and no secret", async () => {
    for (const words of [
      "Waits of 10s, 1h",
      "by up to 20%",
      "failing for 3d",
      "X-Sig",
      "/token",
      "Expires soon",
      "Offered",
      "billing",
      "erp",
    ])
      await tab.shows(words);
    assert.doesNotMatch(await tab.page.content(), /hunter2|PRIVATE KEY/);
    await tab.assertAccessible();
    const { channels, order_by } = await app.get("/endpoints/erp");
    assert.deepEqual([channels, order_by], [["eu", "us"], "key"]);
  });

  await t.test("saving changes only what was changed, and keeps the secrets", async () => {
    await tab.follow("Edit");
    assert.doesNotMatch(await tab.page.content(), /hunter2|PRIVATE KEY/);
    const { oauth2 } = await app.get("/endpoints/erp");
    const meanwhile = await app.patch("/endpoints/erp", {
      channels: ["asia"],
      oauth2: { ...oauth2, scope: "hooks" },
    });
    await tab.fill({ Jitter: "0.1" });
    await tab.press("Save");
    const saved = await app.get("/endpoints/erp");
    assert.deepEqual(saved, { ...meanwhile, retry_jitter: 0.1, updated_at: saved.updated_at });

    await tab.press("Send test");
    await tab.shows("The test succeeded");
    const { headers, body } = receiver.requests.at(-1);
    assert.deepEqual(
      [headers.authorization, headers["x-sig"]],
      ["Bearer granted", createHmac("sha256", "hunter2").update(body).digest("hex")],
    );
    tab.assertNoFaults();
  });
});

test("an operator sets an app's defaults, and a new endpoint starts with them", async () => {
  const [app, tab, receiver] = [
    await api.createApp(),
    await openTab(browser),
    await startReceiver(),
  ];
  const open = (page) => tab.page.goto(`${api.url}/portal/apps/${app.slug}/${page}`);
  await tab.signIn(api);
  await open("settings");
  for (const title of ["Retry schedule", "Custom signature"]) await unfold(tab, title);
  await tab.fill({
    "Waits between attempts": "5s",
    "Signature secret": "hunter2",
    "Signature header name": "X-Sig",
    "Signature header value": "{signature}",
  });
  await tab.page.getByRole("checkbox", { name: "Ed25519" }).check();
  await tab.press("Save app");
  await tab.assertAccessible();
  await open("signing");
  await tab.shows((await app.get("")).ed25519_public_key);

  await open("endpoints/new");
  assert.doesNotMatch(await tab.page.content(), /hunter2/);
  await tab.fill({ URL: receiver.url });
  await tab.press("Add endpoint");
  await tab.shows("Waits of 5s");
  await app.deliver();
  const [{ headers, body }] = receiver.requests;
  assert.equal(headers["x-sig"], createHmac("sha256", "hunter2").update(body).digest("hex"));
});
