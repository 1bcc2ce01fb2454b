// The chart's relay and traces.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Child, hookhaulBinary, install } from "../support/index.js";
import { render, ROLES } from "./chart.js";

const existingSecret = "mine";
const relay = { enabled: true, existingSecret: "shop", table: "public.events_out" };
const containerOf = (find, role) =>
  find("Deployment", `hookhaul-${role}`).spec.template.spec.containers[0];

test("the relay runs with the chart's arguments and variables, and has no other secret", async () => {
  const find = await render({ existingSecret, relay });
  const { args, env } = containerOf(find, "relay");
  const [hookhaul, shop] = [await install(), await install()];
  const { api } = await hookhaul.start("ingest");
  const app = await api.createApp();
  await shop.query((await hookhaul.run([...args, "--print-schema"])).stdout);
  await shop.query("INSERT INTO events_out (app_slug, event_name, payload) VALUES ($1, 'a', '1')", [
    app.slug,
  ]);

  const { metadata, spec } = find("Service", "hookhaul-api");
  const sources = {
    [`http://${metadata.name}:${spec.ports[0].port}`]: api.url,
    "shop API_KEY": api.key,
    "shop OUTBOX_DATABASE_URL": shop.databaseUrl,
  };
  const variables = env.map(({ name, value, valueFrom: { secretKeyRef: from } = {} }) => [
    name,
    sources[value ?? `${from.name} ${from.key}`] ?? assert.fail(name),
  ]);
  const running = new Child(hookhaulBinary, args, { env: Object.fromEntries(variables) });
  await running.until(async () => (await app.get("/messages")).total === 1);
});

test("the relay is off by default, needs its Secret, and may reach the API", async () => {
  assert.equal((await render({ existingSecret }))("Deployment", "hookhaul-relay"), undefined);
  await assert.rejects(
    render({ existingSecret, relay: { enabled: true } }),
    /relay\.existingSecret is required/,
  );

  const find = await render({
    existingSecret,
    relay,
    networkPolicy: { enabled: true, apiFrom: [] },
  });
  const selectorOf = (role) => ({
    podSelector: find("Deployment", `hookhaul-${role}`).spec.selector,
  });
  assert.deepEqual(find("NetworkPolicy", "hookhaul-from-relay").spec.ingress[0].from, [
    selectorOf("relay"),
  ]);
  assert.deepEqual(find("NetworkPolicy", "hookhaul-relay").spec.egress[1].to, [
    selectorOf("ingest"),
  ]);
});

test("traces become the standard variables, and may reach the collector", async () => {
  const otel = async (traces) =>
    containerOf(await render({ existingSecret, traces }), "dispatcher")
      .env.filter(({ name }) => name.startsWith("OTEL_"))
      .map(({ value }) => value);
  assert.deepEqual(await otel({}), []);
  const endpoint = "http://collector:4318";
  assert.deepEqual(await otel({ endpoint, sampleRatio: 0.01 }), [
    endpoint,
    "parentbased_traceidratio",
    "0.01",
  ]);

  const find = await render({
    existingSecret,
    traces: { endpoint },
    networkPolicy: { enabled: true },
  });
  const reaches = (role) =>
    JSON.stringify(find("NetworkPolicy", `hookhaul-${role}`).spec.egress).includes("4318");
  assert.deepEqual(ROLES.filter(reaches), ["ingest", "dispatcher"]);
});
