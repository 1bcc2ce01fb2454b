// Pages say what really happened.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  appWithEndpoint,
  deliverAll,
  FAR_AHEAD,
  LONG_AGO,
  numbered,
  replayed,
} from "../api/scenes.js";
import { eventually, startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";

const [{ api }, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const tab = await openTab(browser);
const { page } = tab;
await tab.signIn(api);
const open = (app, path = "") => page.goto(`${api.url}/portal/apps/${app.slug}${path}`);
const rows = () => page.locator("tbody tr").count();

test("a replay is counted before it starts, and then tells what arrived", async () => {
  const { app, receiver } = await appWithEndpoint(api, 400);
  await deliverAll(app, numbered(5));
  await open(app, "/replays/new");
  await tab.shows("This would send 5 deliveries");
  await tab.fill({ Event: "other" });
  await page.keyboard.press("Tab");
  await tab.shows("Nothing matches");
  await tab.press("Start replay");
  await tab.shows("No replay was started");
  assert.deepEqual(await app.list("/deliveries/replay"), []);

  receiver.answer = ({ json }) => (json.data.n < 2 ? 200 : 400);
  await tab.fill({ Event: "order.created" });
  await tab.press("Start replay");
  for (const words of ["2 arrived", "3 failed", "Some failed", "5 of 5"]) await tab.shows(words);
  await tab.follow("Replays");
  await tab.shows("Failed or missed order.created");
  await tab.follow("3 failed");
  assert.equal(await rows(), 3);
});

test("stopping a replay that has just ended says so", async () => {
  const { app } = await appWithEndpoint(api, 200);
  await deliverAll(app, numbered(4));
  const task = await app.post("/deliveries/replay", { start_date: LONG_AGO, rate_per_second: 1 });
  await open(app, `/replays/${task.task_id}`);
  await page.getByRole("button", { name: "Stop replay…" }).click();
  await replayed(app, task);
  await page.getByText("Updates wait while a question is open").waitFor();
  await tab.press("Stop replay");
  await tab.shows("The replay has already completed");
  await tab.shows("All arrived");
});

test("missed events count against the success rate, and can be listed and recovered", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api);
  await deliverAll(app, numbered(10));
  const { delivery_id: gone } = await app.deliver("order.created", { answer: 410 });
  await deliverAll(app, numbered(89));
  await eventually(async () => (await app.get("/analytics")).total_events === 100);
  await open(app);
  assert.match(
    await page.locator(".figures").innerText(),
    /Success rate\s+10%.*Did not arrive\s+90/s,
  );
  assert.match(await page.getByRole("img", { name: "Success rate" }).textContent(), /^0%50%100%/);
  await tab.follow("89 missed");
  await tab.follow("Older");
  assert.equal(await rows(), 39);

  await open(app, `/deliveries/${gone}`);
  receiver.answer = 200;
  await tab.press("Retry now");
  await tab.shows("is not sent until its endpoint is enabled");
  await tab.follow("Go to the endpoint");
  await page.locator("[name=since]").evaluate((since, time) => (since.value = time), FAR_AHEAD);
  await tab.press("Recover");
  await tab.shows("Nothing that failed or was missed since then");
  assert.equal((await app.get(`/endpoints/${endpoint.id}`)).is_active, false);
  await tab.press("Recover");
  await tab.shows("Recovering 89 events");
  await receiver.received(101);
});

test("an endpoint's state updates while the keyboard is on its page", async () => {
  const { app, endpoint } = await appWithEndpoint(api, 410);
  await open(app, `/endpoints/${endpoint.id}`);
  await page.getByRole("link", { name: "Edit" }).focus();
  await app.deliver();
  await tab.shows("This endpoint was disabled");
  assert.equal(await page.locator(":focus").innerText(), "Edit");
});

test("an app whose endpoint is switched off is not called healthy", async () => {
  const { app } = await appWithEndpoint(api, 200, { is_active: false });
  await page.goto(`${api.url}/portal/apps?search=${app.slug}`);
  assert.match(await page.locator("tbody").innerText(), /1 switched off\s+1$/);
});

test("an event that arrived and was refused when resent still shows that it arrived", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, 200);
  const { delivery_id: delivery, event_id: event } = await app.deliver();
  receiver.answer = 409;
  await open(app, `/deliveries/${delivery}`);
  await tab.confirm("Resend");
  await tab.shows("Resend failed");
  await open(app, `/events/${event}`);
  await tab.shows("It did arrive earlier");
  await open(app, `/endpoints/${endpoint.id}`);
  assert.equal(await page.getByRole("button", { name: "Recover" }).count(), 0);
  const recovery = { since: LONG_AGO, dry_run: true };
  assert.equal((await app.post(`/endpoints/${endpoint.id}/recover`, recovery)).total_count, 0);
});

test("a search finds a pattern, and text as the payload's view shows it", async () => {
  const { app } = await appWithEndpoint(api, 200);
  for (const name of ["invoice.paid", "invoice.line.added", "invoices"])
    await app.deliver(name, { of: name });
  for (const [list, values, found] of [
    ["/deliveries", { Event: "invoice.*" }, 2],
    ["/events", { Event: "invoice.*" }, 2],
    ["/events", { Search: "invoice.*" }, 2],
    ["/events", { Search: '"of": "invoices"' }, 1],
  ]) {
    await open(app, list);
    await tab.fill(values);
    await tab.press("Filter");
    assert.equal(await rows(), found, JSON.stringify(values));
  }
  await tab.shows("In the last 24 hours");
});

test("an endpoint warns of an event that is not in the catalog, and offers no secret that signs nothing", async () => {
  const events = [{ name: "a.paid", description: "Paid" }];
  await api.post("/webhooks/event-catalogs", { slug: "few", name: "Few", events });
  const app = await api.createApp({ event_catalog_slug: "few", signature_schemes: ["jwt"] });
  const subscriptions = ["a.*", "a.payed"].map((name) => ({ event_name: name }));
  const { id } = await app.addEndpoint("http://127.0.0.1:9/", { subscriptions });
  await open(app, `/endpoints/${id}`);
  assert.deepEqual(await page.locator(".notice code").allInnerTexts(), ["a.payed"]);
  assert.doesNotMatch(await page.content(), /whsec_|Rotate secret/);
  tab.assertNoFaults();
});
