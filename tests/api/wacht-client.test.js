// Every method is given its options, if only `{}`: without them the client calls its maker's host.
import assert from "node:assert/strict";
import { test } from "node:test";

import * as wacht from "@wacht/backend";

import { eventually, startHookhaul, startReceiver, verifyStandard } from "../support/index.js";
import { asAsked, assertHas, column, deliverAll, LONG_AGO, numbered, replayed } from "./scenes.js";

delete process.env.WACHT_API_KEY;

const { api } = await startHookhaul();
const client = new wacht.WachtClient({ baseUrl: api.url, apiKey: api.key });
const called = new Set();
const webhooks = new Proxy(
  {},
  {
    get(_, method) {
      called.add(method);
      return client.webhooks[method];
    },
  },
);

async function subscribed(answer = asAsked, fields = {}) {
  const receiver = await startReceiver(answer);
  const app = await api.createApp();
  const subscriptions = [{ event_name: "*" }];
  const request = { url: receiver.url, subscriptions, ...fields };
  const endpoint = await webhooks.createWebhookEndpoint(app.slug, request);
  return { app, slug: app.slug, endpoint, receiver };
}

test("apps are made, read, listed, changed and deleted", async () => {
  const fields = { name: "Acme", description: "Anvils", failure_notification_emails: ["a@b.test"] };
  const created = await webhooks.createWebhookApp({ app_slug: "acme", ...fields });
  assertHas(created, { ...fields, app_slug: "acme", is_active: true, event_catalog_slug: null });
  assert.deepEqual(await webhooks.getWebhookApp("acme"), created);
  const { app_slug: generated } = await webhooks.createWebhookApp({ name: "No slug given" });
  const newest = await webhooks.listWebhookApps({ limit: 1 });
  assertHas(newest, { limit: 1, offset: 0, has_more: true });
  assert.equal(newest.data[0].app_slug, generated);
  assert.deepEqual((await webhooks.listWebhookApps({ limit: 1, offset: 1 })).data, [created]);

  await webhooks.updateWebhookApp("acme", { name: "Acme Ltd", is_active: false });
  assertHas(await webhooks.getWebhookApp("acme"), { name: "Acme Ltd", description: "Anvils" });
  const slugs = async (options) =>
    column((await webhooks.listWebhookApps(options)).data, "app_slug");
  assert.ok(!(await slugs({})).includes("acme"));
  assert.ok((await slugs({ include_inactive: true })).includes("acme"));

  assert.deepEqual(await webhooks.deleteWebhookApp("acme"), {});
  await assert.rejects(webhooks.getWebhookApp("acme"), wacht.NotFoundError);
});

test("catalogs are made, extended, archived in and given to an app", async () => {
  const paid = { name: "invoice.paid", description: "Paid", schema: { type: "object" } };
  const sent = { name: "invoice.sent", description: "Sent", group: "Invoices" };
  await webhooks.createWebhookEventCatalog({ slug: "billing", name: "Billing", events: [paid] });
  await webhooks.updateWebhookEventCatalog("billing", { description: "Money" });
  await webhooks.appendWebhookEventCatalogEvents("billing", { events: [sent] });
  await webhooks.archiveWebhookEventInCatalog("billing", {
    event_name: sent.name,
    is_archived: true,
  });

  const catalog = await webhooks.getWebhookEventCatalog("billing");
  assertHas(catalog, { slug: "billing", name: "Billing", description: "Money" });
  assertHas(catalog.events[0], { ...paid, is_archived: false });
  assertHas(catalog.events[1], { ...sent, is_archived: true });
  assert.deepEqual((await webhooks.listWebhookEventCatalogs({})).data, [catalog]);

  const { slug } = await api.createApp();
  await assert.rejects(webhooks.getWebhookCatalog(slug), wacht.NotFoundError);
  assert.deepEqual(await webhooks.listWebhookEvents(slug), []);
  await webhooks.updateWebhookApp(slug, { event_catalog_slug: "billing" });
  assert.deepEqual(await webhooks.getWebhookCatalog(slug), catalog);
  const [event] = await webhooks.listWebhookEvents(slug);
  assertHas(event, { app_slug: slug, event_name: paid.name, schema: paid.schema });
});

test("a trigger reaches the endpoint, signed with the rotated secret", async () => {
  const subscriptions = [{ event_name: "order.created", filter_rules: { total: { $gt: 10 } } }];
  const headers = { "x-tenant": "acme" };
  const { app, slug, receiver } = await subscribed(200, { subscriptions, headers });
  const { signing_secret: secret } = await webhooks.rotateWebhookSecret(slug);
  assert.notEqual(secret, app.created.signing_secret);

  const trigger = (payload) =>
    webhooks.triggerWebhook(slug, {
      event_name: "order.created",
      payload,
      filter_context: { total: 99 },
    });
  assertHas(await trigger({ total: 5 }), { delivery_ids: [], filtered_count: 1 });
  assertHas(await trigger({ total: 50 }), { delivered_count: 1, filtered_count: 0 });

  const [request] = await receiver.received();
  verifyStandard(request, secret);
  assertHas(request.json, { type: "order.created", data: { total: 50 } });
  assertHas(request.headers, headers);
});

test("endpoints are listed, changed, tested, reactivated and deleted", async () => {
  const fields = {
    description: "Shop",
    max_retries: 3,
    timeout_seconds: 20,
    rate_limit_config: { duration_ms: 1000, max_requests: 50 },
  };
  const { app, slug, endpoint } = await subscribed(500, fields);
  assertHas(endpoint, { ...fields, app_slug: slug, failure_count: 0, auto_disabled: false });
  assert.deepEqual(endpoint.subscriptions, [{ event_name: "*", filter_rules: {} }]);
  const listed = async (options) => (await webhooks.listWebhookEndpoints(slug, options)).data;
  assert.deepEqual(await listed({}), [endpoint]);

  const moved = await startReceiver({ status: 202, body: "thanks" });
  const changes = { url: `${moved.url}/new`, is_active: false, rate_limit_config: null };
  await webhooks.updateWebhookEndpoint(slug, endpoint.id, changes);
  assert.deepEqual(await listed({}), []);
  assertHas((await listed({ include_inactive: true }))[0], { ...changes, max_retries: 3 });

  const ping = { event_name: "ping", payload: { n: 1 } };
  const tested = await webhooks.testWebhookEndpoint(slug, endpoint.id, ping);
  assertHas(tested, { success: true, status_code: 202, response_body: "thanks", error: null });
  assertHas(moved.requests[0].json, { type: "ping", data: { n: 1 } });

  assert.equal((await webhooks.reactivateWebhookEndpoint(endpoint.id)).success, true);
  assert.equal((await app.deliver()).http_status_code, 202);

  assert.deepEqual(await webhooks.deleteWebhookEndpoint(slug, endpoint.id), {});
  assert.deepEqual(await listed({ include_inactive: true }), []);
  assert.equal((await app.trigger()).delivered_count, 0);
});

test("deliveries are listed, read and counted", async () => {
  const answer = (request) => ({ status: asAsked(request), headers: { "x-a": "b" }, body: "said" });
  const { app, slug, endpoint } = await subscribed(answer);
  await deliverAll(app, numbered(3), "good");
  const { delivery_id: id } = await app.deliver("bad", { answer: 400 });

  const failures = await webhooks.listWebhookDeliveries(slug, { status: "failed" });
  assertHas(failures, { total: 1, has_more: false });
  const expected = { delivery_id: id, endpoint_id: endpoint.id, event_name: "bad" };
  assertHas(failures.data[0], { ...expected, attempt_number: 1, max_attempts: 5 });
  const details = await webhooks.getWebhookDelivery(slug, id, { status: "failed" });
  assertHas(details, { http_status_code: 400, payload: { answer: 400 }, response_body: "said" });
  assert.equal(details.response_headers["x-a"], "b");

  const counts = { total_deliveries: 4, successful_deliveries: 3, failed_deliveries: 1 };
  await eventually(async () => assertHas(await webhooks.getWebhookAnalytics(slug, {}), counts));
  assertHas(await webhooks.getWebhookStats(slug), {
    total_deliveries: 4,
    success_rate: 75,
    active_endpoints: 1,
    failed_deliveries_24h: 1,
  });
  const { data, interval } = await webhooks.getWebhookTimeseries(slug, { interval: "hour" });
  assert.equal(interval, "hour");
  assert.equal(
    data.reduce((sum, point) => sum + point.total_deliveries, 0),
    4,
  );
});

test("replays are started, polled, listed and cancelled", async () => {
  const { app, slug, receiver } = await subscribed();
  const [first] = await deliverAll(app, numbered(3));

  const options = { idempotency_key: "once" };
  const one = await webhooks.replayWebhookDelivery(slug, first.delivery_ids[0], options);
  assert.equal(one.status, "queued");
  await replayed(app, one);
  assert.deepEqual(column(receiver.requests.slice(3), "id"), [first.event_id]);

  const all = await webhooks.replayWebhookDeliveries(slug, { start_date: LONG_AGO });
  await replayed(app, all);
  assert.equal(receiver.requests.length, 7);
  assertHas(await webhooks.getWebhookReplayTaskStatus(slug, all.task_id), {
    status: "completed",
    total_count: 3,
    processed: 3,
    replayed_count: 3,
    failed_count: 0,
  });

  await deliverAll(app, numbered(100));
  const slowly = { start_date: LONG_AGO, rate_per_second: 1 };
  const slow = await webhooks.replayWebhookDeliveries(slug, slowly);
  assert.equal((await webhooks.cancelWebhookReplayTask(slug, slow.task_id)).status, "cancelled");
  const { data: tasks } = await webhooks.listWebhookReplayTasks(slug, {});
  assert.deepEqual(column(tasks, "task_id"), column([slow, all, one], "task_id"));
  assert.deepEqual(column(tasks, "status"), ["cancelled", "completed", "completed"]);
});

test("errors become the client's own, with our message", async () => {
  const { slug } = await api.createApp();
  const stranger = new wacht.WachtClient({ baseUrl: api.url, apiKey: "wrong" });

  await assert.rejects(stranger.webhooks.getWebhookApp(slug), wacht.AuthenticationError);
  await assert.rejects(
    webhooks.createWebhookApp({ name: "x", app_slug: slug }),
    wacht.ConflictError,
  );
  await assert.rejects(webhooks.createWebhookApp({ name: "x", app_slug: "a b" }), (error) => {
    assert.ok(error instanceof wacht.ValidationError);
    assert.match(error.message, /app_slug/);
    return error.details.field === "app_slug";
  });
});

test("the health check and the portal link work too", async () => {
  const { slug } = await api.createApp();
  assert.equal((await client.health.healthCheck()).status, "healthy");

  const request = { ticket_type: "webhook_app_access", webhook_app_slug: slug, expires_in: 3600 };
  const { ticket, url, expires_at: expiry } = await client.sessions.createSessionTicket(request);
  assert.ok(url.startsWith(api.url) && url.includes(ticket), url);
  assert.ok(Math.abs(expiry - Date.now() / 1000 - 3600) < 300, `expires at ${expiry}`);
});

test("that was all 31 methods", () => {
  assert.deepEqual([...called].sort(), Object.keys(client.webhooks).sort());
  assert.equal(called.size, 31);
});
