// Pictures of every page with made-up data, wide and narrow, to look at after a change. From tests/:
//
//   node support/with-servers.js node portal/screenshots.js FOLDER
//
// The README's picture is FOLDER/overview.png.
import { randomInt } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { startHookhaul } from "../support/installation.js";
import { startReceiver } from "../support/receiver.js";
import { openTab, startBrowser } from "./browser.js";
import { addEndpointsWithNoUrl, pagesOf } from "./scene.js";

const [folder] = process.argv.slice(2);
const [hookhaul, browser] = await Promise.all([
  startHookhaul({ RETRY_DELAYS: "1s,2s,30m" }),
  startBrowser(),
]);
const { api } = hookhaul;

const invoice = {
  invoice: "in_1042",
  amount: 4200,
  currency: "eur",
  lines: [{ sku: "plan-team" }],
};
const schema = {
  type: "object",
  required: ["invoice"],
  properties: { amount: { type: "integer" } },
};
const events = Object.entries({
  "invoice.paid": "An invoice was paid in full.",
  "invoice.created": "An invoice was drafted.",
  "subscription.renewed": "A subscription began a new period.",
  "subscription.cancelled": "A subscription will not renew.",
}).map(([name, description]) => ({
  name,
  description,
  group: name.startsWith("inv") ? "Invoices" : "Subscriptions",
  schema,
  example_payload: invoice,
}));
await api.post("/webhooks/event-catalogs", { slug: "billing", name: "Billing", events });
await api.post("/keys", { name: "Billing service", scope: "publish" });
await api.createApp({ app_slug: "garden-supply", name: "Garden Supply" });
const app = await api.createApp({
  app_slug: "example-shop",
  name: "Example Shop",
  allow_transformations: true,
  event_catalog_slug: "billing",
});

const answers = { "/orders": 200, "/ledger": 503, "/old-crm": 410 };
const receiver = await startReceiver(async ({ path }) => {
  await sleep(randomInt(30, 140));
  return {
    status: answers[path],
    body: JSON.stringify(answers[path] === 200 ? { ok: true } : { error: "down for maintenance" }),
  };
});
const endpoints = [];
for (const [path, description, name] of [
  ["/orders", "Order service", "*"],
  ["/ledger", "Accounting", "invoice.paid"],
  ["/old-crm", "Old CRM", "invoice.*"],
]) {
  endpoints.push(
    await app.addEndpoint(receiver.url + path, {
      description,
      subscriptions: [{ event_name: name }],
    }),
  );
}
await app.finished((await app.trigger("invoice.created", invoice)).delivery_ids[1]);
for (const { name } of [...events, ...events]) await app.trigger(name, invoice);
const { event_id: event, delivery_ids: ids } = await app.trigger(
  "invoice.paid",
  invoice,
  "in_1042",
);
await eventually(async () => (await app.attempts(ids[1])).length === 3);
const { task_id: task } = await app.post("/deliveries/replay", { start_date: "2020-01-01" });
await hookhaul.query(`UPDATE endpoints SET failing_since = now() - interval '3 days',
  auto_disabled_at = auto_disabled_at - interval '2 days' WHERE failure_count > 0`);

// A day of traffic, as the hot path would have counted it.
const [{ id: appId }] = await hookhaul.query("SELECT id FROM apps WHERE slug = $1", [app.slug]);
const day = Array.from({ length: 24 }, (_, ago) => {
  const count = Math.round(1900 + 1200 * Math.sin(ago / 3.6 + 0.8) + randomInt(260));
  const failed = [7, 8].includes(ago) ? randomInt(330, 520) : randomInt(9);
  const share = (total, parts) =>
    Object.fromEntries(
      parts.map((name, place) => [name, Math.round(total * [0.6, 0.3, 0.07, 0.03][place])]),
    );
  const [usual, slow] = [
    randomInt(70, 95),
    failed > 100 ? randomInt(620, 760) : randomInt(190, 280),
  ];
  const key = (endpoint) => ({
    app: `app_${appId}`,
    endpoint,
    minute: Math.floor(Date.now() / 60_000) - 60 * ago,
  });
  const times = { [usual]: count - (count >> 3), [slow]: count >> 3 };
  const deliveries = {
    deliveries: count,
    delivered: count - failed,
    failed,
    failure_reasons: share(failed, ["HTTP 503", "timeout", "HTTP 400", "connection refused"]),
  };
  const attempts = {
    attempts: count,
    good_attempts: count - failed,
    response_ms: count * 104,
    response_times: times,
  };
  return [
    [
      key(`ep_${"0".repeat(32)}`),
      {
        events: count,
        event_names: share(
          count,
          events.map(({ name }) => name),
        ),
      },
    ],
    [key(endpoints[0].id), { ...deliveries, ...attempts }],
  ];
});
await hookhaul.query("INSERT INTO tallies (changes) VALUES ($1)", [JSON.stringify(day.flat())]);
await eventually(async () => (await app.get("/stats")).total_deliveries > 1000);

const others = await addEndpointsWithNoUrl(app, "orders");
const pages = pagesOf({
  app,
  others,
  catalog: "billing",
  endpoint: endpoints[2].id,
  event,
  delivery: ids[1],
  task,
});
const nameOf = (path) =>
  path
    .replace(`apps/${app.slug}`, "app")
    .replace(/_\w+/, (id) => ["-poll", "-amqp", "-sqs"][others.indexOf(`ep${id}`)] ?? "")
    .replaceAll("/", "-");
for (const [look, colorScheme, width] of [
  ["wide", "light", 1280],
  ["narrow", "dark", 320],
]) {
  const tab = await openTab(browser, { colorScheme, viewport: { width, height: 600 } });
  await tab.signIn(api);
  for (const path of [...Object.values(pages).flat(), "reference", "sign-in"]) {
    await tab.page.goto(`${api.url}/portal/${path}`);
    await tab.page.screenshot({
      path: join(folder, `${look}-${nameOf(path)}.png`),
      fullPage: true,
    });
  }
}
for (const id of [endpoints[1].id, endpoints[2].id, ...others])
  await app.delete(`/endpoints/${id}`);
const tab = await openTab(browser, { viewport: { width: 1280, height: 885 } });
await tab.signIn(api);
await tab.page.goto(`${api.url}/portal/apps/${app.slug}`);
await tab.page.screenshot({ path: join(folder, "overview.png") });
await cleanUp();
