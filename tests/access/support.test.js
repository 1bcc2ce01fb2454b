// Finding an order's webhooks without knowing its customer, and hearing of an endpoint that fails.
import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { appWithEndpoint, assertHas, column, deliverAll } from "../api/scenes.js";
import { openTab, startBrowser } from "../portal/browser.js";
import { startHookhaul, startReceiver } from "../support/index.js";

const { api } = await startHookhaul();
const operator = await startReceiver();
const subscriptions = [{ event_name: "endpoint.*" }];
await api.post("/webhooks/apps/hookhaul/endpoints", { url: operator.url, subscriptions });

const [healthy, failing, gone] = await Promise.all([1, 2, 3].map(() => appWithEndpoint(api)));
await failing.app.patch("", { name: "Müller <b>GmbH</b>" });
await gone.app.deliver("paid", { answer: 410 });
const tagged = { event_name: "paid", payload: { answer: 400 }, tags: ["order 1042/ü"] };
const { delivery_ids: ids, event_id: event } = await failing.app.post("/trigger", tagged);
await failing.app.finished(ids[0]);

test("one search takes an app, an id or a tag", async () => {
  const search = (q) => api.get("/webhooks/search", { q });
  const { slug } = failing.app;
  for (const [type, id] of Object.entries({
    event,
    delivery: ids[0],
    endpoint: failing.endpoint.id,
  })) {
    assert.deepEqual((await search(` ${id} `)).identified, { type, id, app_slug: slug });
  }
  for (const q of ["MÜLLER", slug])
    assert.deepEqual(column((await search(q)).apps, "app_slug"), [slug]);
  assert.deepEqual(column((await search(tagged.tags[0])).events.data, "event_id"), [event]);
  assertHas(await search("%"), { identified: null, apps: [] });
  await refused(api, "GET /webhooks/search?q=", undefined, 400, /q/);

  const bound = { name: "other", scope: "support", app_slug: healthy.app.slug };
  const { key } = await api.post("/keys", bound);
  for (const q of [event, ids[0], failing.endpoint.id, slug]) {
    const { body } = await api.request("GET", `/webhooks/search?q=${q}`, { key });
    assertHas(body, { identified: null, apps: [] });
  }
});

test("the endpoints of all apps are listed by their health", async () => {
  const list = (health) => api.list("/webhooks/endpoints", { health });
  assert.deepEqual(column(await list("failing"), "id"), [failing.endpoint.id]);
  assertHas((await list("failing"))[0], { app_slug: failing.app.slug, failure_count: 1 });
  assert.deepEqual(column(await list("disabled"), "id"), [gone.endpoint.id]);
  assert.ok(column(await list("healthy"), "id").includes(healthy.endpoint.id));
  await refused(api, "GET /webhooks/endpoints?health=ill", undefined, 400, /health/, /failing/);
});

test("in a browser, support goes from an order to its delivery, and retries it", async () => {
  const { key } = await api.post("/keys", { name: "helpdesk", scope: "support" });
  const tab = await openTab(await startBrowser());
  const find = async (text) => {
    const box = tab.field("Find an app, an id or a tag");
    await box.fill(text);
    await Promise.all([tab.page.waitForEvent("load"), box.press("Enter")]);
  };
  await tab.signIn({ url: api.url, key });

  await tab.follow("Health");
  await tab.shows("Müller <b>GmbH</b>");
  await tab.assertAccessible();
  await find("nothing like it");
  await tab.shows("Nothing matches");
  await find(tagged.tags[0]);
  await tab.assertAccessible();
  await tab.follow("paid");
  await tab.shows("Support is not shown payloads");
  await find(ids[0]);
  await tab.press("Retry now");

  await failing.receiver.received(2);
  await tab.follow("Audit");
  await tab.shows("delivery.retried");
  tab.assertNoFaults();
});

test("endpoint.failing comes once, at five in a row, and endpoint.recovered answers it", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const fail = (times) => deliverAll(app, Array(times).fill({ answer: 400 }));
  const where = ({ json }) => json.data.endpoint_id === endpoint.id;
  const news = async (count) =>
    (await operator.received(count, { where })).map(({ json }) => [
      json.type,
      json.data.failure_count,
    ]);

  await fail(4);
  await app.deliver();
  await fail(4);
  await fail(1);
  assert.deepEqual(await news(1), [["endpoint.failing", 5]]);
  await fail(6);
  await app.deliver();
  assert.deepEqual((await news(2))[1], ["endpoint.recovered", 11]);

  // Reactivating it starts the count again, but only a success ends the outage.
  await fail(5);
  await news(3);
  await api.post(`/webhooks/endpoints/${endpoint.id}/reactivate`);
  await fail(5);
  await api.post(`/webhooks/endpoints/${endpoint.id}/reactivate`);
  await app.deliver();
  assert.deepEqual((await news(4)).slice(2), [
    ["endpoint.failing", 5],
    ["endpoint.recovered", 0],
  ]);
  const [{ json }] = await operator.received(1, { where });
  assertHas(json.data, { app_slug: app.slug, url: endpoint.url });
});
