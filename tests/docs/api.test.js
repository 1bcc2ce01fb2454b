import assert from "node:assert/strict";
import { test } from "node:test";

import { Api, eventually, startHookhaul, startReceiver } from "../support/index.js";
import { Page, printedBy, shell, startProgram } from "./page.js";

const page = new Page("api.md");
const hookhaul = await startHookhaul();
const receiver = await startReceiver();
const acme = new Api(`${hookhaul.api.url}/webhooks/apps/acme`, hookhaul.api.key);

const script = (heading) => page.sample("The HTTP API") + page.sample(heading);
const runSection = (heading) =>
  printedBy(script(heading), hookhaul, { RECEIVER_URL: receiver.url });

test("the first app gets its webhook", async () => {
  const [, , { event_id: id }, deliveries] = await runSection("A first app");

  assert.equal(deliveries.data[0].event_id, id);
  assert.equal((await receiver.received())[0].id, id);
});

test("the JavaScript client lists the delivery", async () => {
  await eventually(async () => (await acme.get("/deliveries", { status: "delivered" })).total > 0);
  const program = startProgram([page.sample("From JavaScript", "js")], {
    HOOKHAUL_URL: hookhaul.api.url,
    HOOKHAUL_API_KEY: hookhaul.api.key,
  });

  await program.exited;
  assert.equal(program.output, "invoice.paid delivered\n");
});

test("the key only publishes", async () => {
  const key = (await shell(script("Keys"), hookhaul)).trim();

  const body = { event_name: "unheard", payload: {} };
  assert.equal((await acme.request("POST", "/trigger", { key, body })).status, 200);
  assert.equal((await acme.request("GET", "/deliveries", { key })).status, 403);
});

test("the filter passes large exports only", async () => {
  const app = await hookhaul.api.createApp();
  const subscription = {
    event_name: "*",
    filter_rules: JSON.parse(page.sample("Filters", "json")),
  };
  await app.addEndpoint(receiver.url, { subscriptions: [subscription] });

  const made = async (payload) => (await app.trigger("sale", payload)).delivered_count;
  assert.equal(await made({ amount: 100, tags: ["export"] }), 1);
  assert.equal(await made({ amount: 99, tags: ["export"] }), 0);
  assert.equal(await made({ amount: 100, customer: { country: "US" } }), 0);
});

test("the catalog guards the app", async () => {
  await runSection("Catalogs");

  const body = { event_name: "invoice.paid", payload: { amount: "lots" } };
  assert.match((await acme.request("POST", "/trigger", { body })).body.message, /\/amount/);
});

test("analytics show the delivery, and the cleanup spares it", async () => {
  await eventually(async () => (await acme.get("/analytics")).successful_deliveries === 1);
  const [analytics, timeseries] = await runSection("Analytics");

  assert.equal(analytics.success_rate, 100);
  assert.ok(timeseries.data.some((point) => point.successful_deliveries === 1));
  assert.equal((await runSection("Removing data"))[0].deleted, 0);
});

test("the table of routes is the OpenAPI document's", async () => {
  const unnamed = (path) => path.replace(/\{\w+\}/g, "{}");
  const bases = { A: "/webhooks/apps/{}", C: "/webhooks/event-catalogs" };
  const rows = page.text.matchAll(/^\| (`.+?`) \| ((?:GET|POST|DELETE)[A-Z, ]*) \|/gm);
  const listed = [...rows].flatMap(([, paths, methods]) =>
    paths
      .split(", ")
      .map((path) => unnamed(path.slice(1, -1).replace(/^[AC]/, (base) => bases[base])))
      .flatMap((path) => methods.split(", ").map((method) => `${method} ${path}`)),
  );

  const { paths } = await hookhaul.api.get("/openapi.json");
  const served = Object.entries(paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${unnamed(path)}`),
  );
  assert.deepEqual(listed.sort(), served.sort());
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
