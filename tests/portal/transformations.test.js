import assert from "node:assert/strict";
import { test } from "node:test";

import { appWithEndpoint, assertHas } from "../api/scenes.js";
import { handling, subscribe } from "../destinations/scene.js";
import { startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const script = (statements) => handling(statements).transformation.code;

async function customerAt(app, path, options) {
  const tab = await openTab(browser, options);
  await tab.page.goto((await makeLink(api, app)).url);
  await tab.page.goto(tab.page.url() + path);
  return tab;
}

const previews = ({ page }, text) => page.locator("#outcome").getByText(text).first().waitFor();

test("a customer writes a transformation beside its preview", async (t) => {
  const { app, receiver, path } = await subscribe(api);
  await app.deliver("order.paid", { buyer: "Zoë" });
  await app.post("/trigger", { event_name: "order.sent", body: "<a/>", content_type: "text/xml" });
  await app.deliver("order.paid", { buyer: "Ada" });
  await app.drained();
  const tab = await customerAt(app, path);
  const { page } = tab;
  await tab.follow("Transformation");

  await t.test("it runs on the newest event as it is typed, and on any other", async () => {
    await previews(tab, '"type": "order.paid"');
    await tab.fill({
      JavaScript: script("webhook.payload = `Hi ${webhook.payload.buyer ?? webhook.payload}`"),
    });
    await previews(tab, "Hi Ada");
    await tab.field("Try it on").selectOption({ index: 2 });
    await previews(tab, "Hi Zoë");
    await tab.field("Try it on").selectOption({ index: 1 });
    await previews(tab, "Hi <a/>");
    await tab.field("Try it on").selectOption("typed");
    await tab.fill({ Payload: '{"buyer": "you"}' });
    await previews(tab, "Hi you");
    await tab.fill({ JavaScript: script("webhook.cancel = true") });
    await tab.shows("nothing would be sent");
    assert.equal(receiver.requests.length, 3);
    assert.equal((await app.get(path)).transformation, null);
  });

  await t.test("an error names its line, blank ones counted, and leads there", async () => {
    await tab.fill({ JavaScript: `\n\n${script("webhook.payload.no.such")}` });
    await tab.shows(/Line 4: TypeError/);
    assert.equal(await page.locator(".editor .bad").innerText(), "4");
    await page.getByRole("button", { name: "Go to line 4" }).click();
    const selected = (it) => it.value.slice(it.selectionStart, it.selectionEnd);
    assert.equal(await page.locator(":focus").evaluate(selected), "webhook.payload.no.such;");
    await tab.assertAccessible();
    await tab.fill({ JavaScript: script("while (true) {}") });
    await tab.shows("more than 50 ms");
  });

  await t.test("one that does not parse is not saved, and stays as it was typed", async () => {
    const typed = `\n${script("const = 1")}`;
    await tab.fill({ JavaScript: typed });
    await tab.press("Save");
    assert.match(await tab.problemOf("JavaScript"), /^Line 3: SyntaxError/);
    assert.equal(await tab.field("JavaScript").inputValue(), typed);
  });

  await t.test("once it is saved, an attempt shows what was really sent", async () => {
    await page.locator("summary", { hasText: "Variables" }).click();
    await tab.fill({
      "Variable name": "TOKEN",
      "Variable value": "a-long-secret",
      JavaScript: script(`webhook.method = "PUT"; webhook.url += "chat";
        webhook.headers["X-Token"] = webhook.env.TOKEN;
        webhook.payload = { text: webhook.payload.buyer.toUpperCase() }`),
    });
    await tab.press("Save");
    await tab.shows("In use");
    const { delivery_id: id } = await app.deliver("order.paid", { buyer: "Bo" });
    assertHas(receiver.requests.at(-1), { method: "PUT", text: '{"text":"BO"}' });
    await page.goto(`${api.url}/portal/apps/${app.slug}/deliveries/${id}`);
    const sent = await page.locator("details", { hasText: "What was sent" }).innerText();
    for (const text of [`PUT ${receiver.url}/chat`, "X-Token: ********", '"text": "BO"'])
      assert.ok(sent.includes(text), sent);
    await tab.assertAccessible();
  });

  await t.test("a delivery that it failed leads to the editor, with that event", async () => {
    const { delivery_id: id } = await app.deliver("order.paid", {});
    await app.deliver("order.paid", { buyer: "Later" });
    await page.goto(`${api.url}/portal/apps/${app.slug}/deliveries/${id}`);
    await tab.follow("Try the transformation on it");
    await tab.shows(/The script fails. Line 4: TypeError/);
    await tab.confirm("Delete");
    assert.equal((await app.get(path)).transformation, null);
  });
  tab.assertNoFaults();
});

test("it works without JavaScript, and overwrites no change made elsewhere", async () => {
  const { app, path } = await subscribe(api, handling("// webhook.cancel = true"));
  const tab = await customerAt(app, `${path}/transformation`, { javaScriptEnabled: false });
  const uncommented = script("// \nwebhook.cancel = true");
  await tab.fill({ JavaScript: uncommented });
  await tab.press("Preview");
  await tab.shows("nothing would be sent");
  await app.patch(path, handling("// webhook.cancel = true", { THEIRS: "1" }));
  await tab.press("Save");
  assertHas((await app.get(path)).transformation, {
    code: uncommented,
    variables: { THEIRS: "1" },
  });

  await app.deliver();
  await tab.page.reload();
  await tab.shows(/^Cancelled$/);
  await tab.follow("Transformation");
  await app.patch(path, handling("// theirs"));
  await tab.fill({ JavaScript: script("// mine") });
  await tab.press("Save");
  assert.match(await tab.problemOf("JavaScript"), /changed elsewhere/);
});

test("an app that does not allow them offers none", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const tab = await customerAt(app, `/endpoints/${endpoint.id}`);
  assert.equal(await tab.page.getByRole("link", { name: "Transformation" }).count(), 0);
  await tab.page.goto(`${tab.page.url()}/transformation`);
  await tab.press("Save");
  await tab.shows("This app does not allow transformations");
  assert.equal((await app.get(`/endpoints/${endpoint.id}`)).transformation, null);
});
