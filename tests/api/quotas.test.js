import assert from "node:assert/strict";
import { test } from "node:test";

import { clientOf } from "../cli/client.js";
import { eventually, startHookhaul, startReceiver } from "../support/index.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const replica = (await hookhaul.start("ingest")).api;
const event = { event_name: "a", payload: {} };
const trigger = (app) => app.request("POST", "/trigger", { body: event });
const batch = (app, count) =>
  app.request("POST", "/trigger/batch", { body: { events: Array(count).fill(event) } });

test("two replicas share one quota, and another app is untouched", async () => {
  const [app, other] = [
    await api.createApp({ quota: { events_per_second: 20, burst: 30 } }),
    await api.createApp(),
  ];
  const [began, answers] = [performance.now(), []];
  const accepted = () => answers.filter(({ status }) => status === 200).length;
  const flood = async (via) => {
    while (accepted() < 60) answers.push(await trigger(app.via(via)));
  };
  await Promise.all([api, replica, api, replica].map(flood));

  assert.ok(accepted() <= 30 + (20 * (performance.now() - began)) / 1000);
  assert.equal((await app.get("/messages")).total, accepted());
  assert.equal((await batch(other, 100)).status, 200);
});

test("a refusal says when to come back, stores nothing, and ends with a change of the quota", async () => {
  const app = await api.createApp({ quota: { events_per_second: 1, burst: 500 } });
  assert.equal((await batch(app, 400)).status, 200);

  const { status, headers, body } = await batch(app, 400);
  assert.deepEqual([status, body.code], [429, "quota_exceeded"]);
  assert.ok(headers.get("retry-after") > 200 && headers.get("retry-after") <= 300);
  assert.match((await batch(app, 501)).body.message, /^events: .* 500 .*smaller batches/);
  assert.equal((await app.get("/messages")).total, 400);
  assert.ok(
    (await hookhaul.role.metric("hookhaul_events_refused_total", { reason: "quota" })) >= 2,
  );

  await app.via(replica).patch("", { quota: { events_per_second: 1, burst: 600 } });
  assert.equal((await batch(app, 600)).status, 200);
  await app.via(replica).patch("", { quota: null });
  assert.equal((await batch(app, 1000)).status, 200);
  await app.via(replica).patch("", { quota: { events_per_second: 1 } });
  assert.equal((await batch(app, 2)).status, 429);
});

test("messages past the quota are accepted, and delivered at its pace", async () => {
  const [app, receiver] = [
    await api.createApp({ quota: { events_per_second: 10, burst: 5 } }),
    await startReceiver(),
  ];
  await app.addEndpoint(receiver.url);
  const began = performance.now();
  await hookhaul.broker.publishAll(Array(25).fill({ routingKey: `${app.slug}.a`, body: {} }));

  for (const [before, { at }] of (await receiver.received(25)).entries()) {
    assert.ok(at - began >= (before - 5) * 100, `${before + 1} had come after ${at - began} ms`);
  }
});

test("a file is sent whole, at the quota's pace", async () => {
  const app = await api.createApp({ quota: { events_per_second: 20 } });
  const input = "{}\n".repeat(30);
  assert.match(
    await clientOf(api).text(["send", app.slug, "a", "--file", "-"], { input }),
    /Sent 30 events/,
  );
});

test("Svix's API keeps the same quota", async () => {
  const app = await api.createApp({ quota: { events_per_second: 1, burst: 100 } });
  await batch(app, 100);
  const body = { eventType: "a", payload: {} };
  const refusal = await eventually(async () => {
    const answer = await api.request("POST", `/api/v1/app/${app.slug}/msg`, { body });
    return answer.status !== 202 && answer;
  });
  assert.deepEqual([refusal.status, refusal.headers.get("retry-after")], [429, "1"]);
});

test("a quota out of range is refused by name", async () => {
  for (const [quota, field] of [
    [{ events_per_second: 0 }, "quota.events_per_second"],
    [{ events_per_second: 1, burst: -1 }, "quota.burst"],
    [{ burst: 1 }, "quota.events_per_second"],
  ]) {
    const { body } = await api.request("POST", "/webhooks/apps", { body: { name: "a", quota } });
    assert.equal(body.details.field, field);
  }
});

test("usage counts each app's events, deliveries, attempts and bytes in the period", async () => {
  const [app, receiver] = [
    await api.createApp({ name: '=HYPERLINK("a"), é; @b;c' }),
    await startReceiver(),
  ];
  for (let made = 0; made < 2; made += 1) await app.addEndpoint(receiver.url);
  await app.triggerBatch(Array(3).fill({ event_name: "a", payload: "12345678" }));
  const usage = async (query) =>
    (await api.get("/webhooks/usage", query)).data.find((row) => row.app_slug === app.slug);
  const row = { app_slug: app.slug, name: app.created.name };
  await eventually(async () =>
    assert.deepEqual(await usage(), { ...row, events: 3, deliveries: 6, attempts: 6, bytes: 30 }),
  );

  const none = { ...row, events: 0, deliveries: 0, attempts: 0, bytes: 0 };
  const minute = (await app.get("/messages")).data.at(-1).timestamp.slice(0, 16);
  assert.deepEqual(await usage({ until: minute }), none);
  assert.equal((await usage({ since: minute })).events, 3);

  const { key } = await api.post("/keys", { name: "own", scope: "read", app_slug: app.slug });
  const { headers, text } = await api.request("GET", "/webhooks/usage?format=csv", { key });
  assert.equal(headers.get("content-type"), "text/csv; charset=utf-8");
  assert.equal(
    text,
    `app_slug,name,events,deliveries,attempts,bytes\n${app.slug},"'=HYPERLINK(""a""), é;' @b;c",3,6,6,30\n`,
  );
});
