import assert from "node:assert/strict";
import { test } from "node:test";

import { createRemoteJWKSet, jwtVerify } from "jose";

import {
  appWithEndpoint,
  assertHas,
  column,
  deliverAll,
  NOWHERE,
  numbered,
} from "../api/scenes.js";
import { eventually, startHookhaul } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";

const [hookhaul, browser] = await Promise.all([startHookhaul(), startBrowser()]);
const { api } = hookhaul;

async function operatorAt(path, options) {
  const tab = await openTab(browser, options);
  await tab.signIn(api);
  await tab.page.goto(`${api.url}/portal/${path}`);
  return tab;
}

/** Submits a form twice at once, as a double click does on a slow line, and then once more by hand. */
async function pressThrice({ page }, name, press) {
  const button = page.getByRole("button", { name, exact: true }).first();
  const [url, fields] = await button.evaluate(({ form }) => [form.action, [...new FormData(form)]]);
  const data = new URLSearchParams(fields).toString();
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  const post = () => page.request.post(url, { data, headers, maxRedirects: 0 });
  const answers = await Promise.all([post(), post()]);
  assert.deepEqual(
    answers.map((answer) => answer.status()),
    [303, 303],
  );
  await press(name);
  await page.reload();
}

test("an endpoint's page offers all that it lacks, however old, until it is sent", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, 400);
  await deliverAll(app, numbered(3));
  // Three days pass: the first 48 bits of an id are its time.
  const earlier = (
    id,
  ) => `(lpad(to_hex(('x' || left(replace(${id}::text, '-', ''), 12))::bit(48)::bigint
    - 3 * 86400000), 12, '0') || right(replace(${id}::text, '-', ''), 20))::uuid`;
  await hookhaul.query(`UPDATE events SET id = ${earlier("id")};
    UPDATE finished SET id = ${earlier("id")}, finished_at = finished_at - interval '3 days';
    UPDATE attempts SET delivery_id = ${earlier("delivery_id")}`);
  await app.patch(`/endpoints/${endpoint.id}`, { is_active: false });
  await deliverAll(app, numbered(2));
  receiver.answer = 200;

  const tab = await operatorAt(`apps/${app.slug}/endpoints/${endpoint.id}`);
  await tab.press("Enable");
  await app.deliver();
  await tab.page.reload();
  await tab.shows("Failed or missed: 5 events");
  await pressThrice(tab, "Recover", (name) => tab.press(name));

  await eventually(
    async () => (await app.list("/deliveries", { status: "delivered" })).length === 6,
  );
  assert.equal((await app.list("/deliveries/replay")).length, 1);
  assert.equal(receiver.requests.length, 3 + 6);
});

test("what an endpoint lacks can be dismissed", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, 400);
  await app.deliver();
  receiver.answer = 200;
  await app.deliver();

  const tab = await operatorAt(`apps/${app.slug}/endpoints/${endpoint.id}`);
  await tab.confirm("Dismiss");
  assert.equal(await tab.page.getByText("Failed or missed").count(), 0);
});

test("rotating the key fails no delivery to a receiver that has the old keys cached", async () => {
  const { app } = await appWithEndpoint(api, ({ headers }) =>
    jwtVerify(headers["x-wildo-webhook-signature"], keys).then(
      () => 200,
      () => 401,
    ),
  );
  const keys = createRemoteJWKSet(new URL(`${app.url}/jwks.json`));
  assertHas(await app.deliver(), { status: "delivered" });

  const tab = await operatorAt(`apps/${app.slug}/signing`);
  await tab.confirm("Rotate key");
  await tab.shows("The new key starts signing at");
  await tab.shows("The old key is valid until");
  assert.equal((await app.get("/jwks.json")).keys.length, 2);
  assertHas(await app.deliver(), { status: "delivered" });
});

for (const javaScriptEnabled of [true, false]) {
  test(`forms act once, ${javaScriptEnabled ? "with" : "without"} JavaScript`, async () => {
    const { app, endpoint, receiver } = await appWithEndpoint(api, 400);
    const { delivery_id: delivery } = await app.deliver();
    const name = `Once ${javaScriptEnabled}`;
    const tab = await operatorAt("apps", { javaScriptEnabled });
    const submit = async (path, values, button) => {
      await tab.page.goto(`${api.url}/portal/${path}`);
      await tab.fill(values);
      await pressThrice(tab, button, (name) => tab.press(name));
    };
    const named = async (path) => (await api.list(path)).filter((row) => row.name === name).length;

    await submit("new-app", { Name: name }, "Create app");
    assert.equal(await named("/webhooks/apps"), 1);
    await submit("keys", { Name: name }, "Create key");
    assert.equal(await named("/keys"), 1);
    await submit(`apps/${app.slug}/endpoints/${endpoint.id}`, {}, "Send test");
    await tab.shows("The test failed");
    assert.equal(receiver.requests.length, 2);
    await submit(`apps/${app.slug}/deliveries/${delivery}`, {}, "Retry now");
    assertHas(await app.finished(delivery), { attempt_number: 2 });
    await submit(`apps/${app.slug}/replays/new`, {}, "Start replay");
    assert.equal((await app.list("/deliveries/replay")).length, 1);
    await submit(`apps/${app.slug}/endpoints/new`, { URL: NOWHERE }, "Add endpoint");
    assert.equal((await app.list("/endpoints")).length, 2);
  });
}

test("an older tab saves only what was changed in it", async () => {
  const { app, endpoint } = await appWithEndpoint(api);
  const edit = `apps/${app.slug}/endpoints/${endpoint.id}/edit`;
  const [first, second] = [await operatorAt(edit), await operatorAt(edit)];
  await first.fill({ URL: NOWHERE });
  await first.press("Save");
  await second.fill({ Description: "Accounting" });
  await second.press("Save");
  assertHas(await app.get(`/endpoints/${endpoint.id}`), {
    url: NOWHERE,
    description: "Accounting",
  });

  await first.page.goto(`${api.url}/portal/apps/${app.slug}/settings`);
  await app.patch("", { is_active: false });
  await first.fill({ Name: "Renamed" });
  await first.press("Save app");
  assertHas(await app.get(""), { name: "Renamed", is_active: false });
});

test("a catalog's event is renamed, never copied or merged, and both can be deleted", async () => {
  const schema = { properties: { amount: {} } };
  const events = ["a.one", "a.two"].map((name) => ({ name, description: name, schema }));
  await api.post("/webhooks/event-catalogs", { slug: "edited", name: "Edited", events });
  const app = await api.createApp({ event_catalog_slug: "edited" });
  const subscriptions = [{ event_name: "a.two", filter_rules: { amount: 1 } }];
  await app.addEndpoint(NOWHERE, { subscriptions });
  const stored = async () => (await api.get("/webhooks/event-catalogs/edited")).events;

  const tab = await operatorAt("catalogs/edited/event?name=a.one");
  await tab.fill({ Name: "a.two" });
  await tab.press("Save event");
  assert.match(await tab.problemOf("Name"), /has that name/);
  await tab.fill({ Name: "a.first" });
  await tab.press("Save event");
  assert.deepEqual(column(await stored(), "name"), ["a.first", "a.two"]);
  assert.deepEqual(column(await stored(), "schema"), [schema, schema]);
  await tab.shows(app.slug);

  await tab.page.goto(`${api.url}/portal/catalogs/edited/event?name=a.two`);
  await tab.fill({ Schema: '{"properties": {"total": {}}}' });
  await tab.press("Save event");
  await tab.shows("filters “a.two” on “amount”");

  await tab.page.locator("summary").getByText("a.first").click();
  await tab.confirm("Delete");
  assert.deepEqual(column(await stored(), "name"), ["a.two"]);
  await app.patch("", { event_catalog_slug: null });
  await tab.page.reload();
  await tab.confirm("Delete");
  assert.deepEqual(await api.list("/webhooks/event-catalogs"), []);
});

test("a typed filter is never silently overridden by All events", async () => {
  const app = await api.createApp();
  const tab = await operatorAt(`apps/${app.slug}/endpoints/new`);
  await tab.fill({ URL: NOWHERE });
  await tab.page.getByLabel("Event or pattern").first().fill("a.paid");
  await tab.page.getByLabel("Filter").first().fill('{"amount": 1}');
  await tab.press("Add endpoint");
  await tab.shows("would override");

  await tab.page.getByRole("checkbox", { name: "All events" }).uncheck();
  await tab.press("Add endpoint");
  const [{ subscriptions }] = await app.list("/endpoints");
  assert.deepEqual(subscriptions, [{ event_name: "a.paid", filter_rules: { amount: 1 } }]);
});
