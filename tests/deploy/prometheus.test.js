// A real Prometheus scrapes the three roles, and answers the dashboards' queries.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  Api,
  Child,
  eventually,
  freePort,
  install,
  run,
  startReceiver,
  temporaryFolder,
} from "../support/index.js";
import { alerts, alertsFile, dashboards, ROLES, rulesOf } from "./chart.js";

const installation = await install({ RETRY_DELAYS: "500ms" });
const roles = await Promise.all(ROLES.map((role) => installation.start(role)));
const [{ api }] = roles;
const scrape = async (role) => (await role.probe("/metrics")).text;
const seriesOf = async (role) => (await scrape(role)).match(/^hookhaul_\S+/gm).sort();
const seriesAtStart = await Promise.all(roles.map(seriesOf));
const prometheus = await startPrometheus(roles.map(({ settings }) => settings.METRICS_LISTEN));

async function startPrometheus(targets) {
  const folder = temporaryFolder("prometheus");
  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: [alertsFile],
    scrape_configs: [{ job_name: "hookhaul", static_configs: [{ targets }] }],
  };
  writeFileSync(join(folder, "config.yaml"), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ["--config.file=config.yaml", "--storage.tsdb.path=data"];
  const server = new Child("prometheus", [...flags, `--web.listen-address=${address}`], {
    cwd: folder,
  });
  const client = new Api(`http://${address}/api/v1`);
  await server.until(() => client.get("/query", { query: "up" }));
  return client;
}

async function valuesOf(query) {
  const { result } = (await prometheus.get("/query", { query })).data;
  return result.map(({ value }) => Number(value[1]));
}

/** An app whose endpoints between them give every outcome. */
async function mixedApp() {
  const app = await api.createApp();
  const receiver = await startReceiver(({ path }) => Number(path.slice(1)));
  for (const status of [200, 400, 503]) {
    await app.addEndpoint(`${receiver.url}/${status}`, { max_retries: 2 });
  }
  return app;
}

/** Two new events, a duplicate, and a bad one through each door. */
async function sendMixedTraffic(app) {
  const key = randomUUID();
  await app.trigger("order.created", {}, key);
  await app.trigger("order.created", {}, key);
  await app.request("POST", "/trigger", { body: "not JSON" });
  await installation.broker.publish(`${app.slug}.order.paid`, {});
  await installation.broker.publish(`${app.slug}.order.paid`, "not JSON");
}

test("the counters count what happened", async () => {
  await sendMixedTraffic(await mixedApp());
  const expected = {
    'hookhaul_events_accepted_total{source="http"}': 1,
    'hookhaul_events_accepted_total{source="amqp"}': 1,
    'hookhaul_events_duplicate_total{source="http"}': 1,
    'hookhaul_events_refused_total{source="http",reason="invalid"}': 1,
    'hookhaul_events_refused_total{source="amqp",reason="invalid"}': 1,
    'hookhaul_attempts_total{outcome="delivered"}': 2,
    'hookhaul_attempts_total{outcome="failed"}': 2,
    'hookhaul_attempts_total{outcome="retry"}': 2,
    'hookhaul_attempts_total{outcome="expired"}': 2,
    hookhaul_attempt_duration_seconds_count: 8,
  };
  for (const [series, count] of Object.entries(expected)) {
    const check = async () => assert.deepEqual(await valuesOf(`sum(${series})`), [count]);
    await eventually(check, { what: series });
  }
});

test("every dashboard query returns data", async () => {
  const app = await mixedApp();
  const panels = Object.values(dashboards).flatMap(({ panels }) => panels);
  for (const { expr } of panels.flatMap(({ targets }) => targets)) {
    const query = expr.replaceAll("$job", "hookhaul").replace(/\$__(rate_interval|range)/g, "5m");
    const answered = async () => {
      // `or vector(0)` would answer for any name at all.
      const values = await valuesOf(query.replace(" or vector(0)", ""));
      if (values.length > 0 && values.every(Number.isFinite)) return;
      // A quantile needs observations between two scrapes.
      await sendMixedTraffic(app);
      assert.fail(`got [${values}]`);
    };
    await eventually(answered, { what: query });
  }
});

test("every series that an alert reads exists, and every rule evaluates", async () => {
  const selectors = alerts.flatMap(({ expr }) => expr.match(/(hookhaul|process)_\w+(\{.*?\})?/g));
  for (const selector of new Set(selectors)) {
    await eventually(async () => (await valuesOf(selector)).length > 0, { what: selector });
  }
  await eventually(async () => {
    const rules = rulesOf((await prometheus.get("/rules")).data);
    assert.deepEqual(
      rules.map(({ health }) => health),
      alerts.map(() => "ok"),
    );
  });
});

test("no page is pending, although receivers have been failing", async () => {
  const pages = 'ALERTS{severity="critical"}';
  await eventually(async () => assert.deepEqual(await valuesOf(pages), []), { what: "quiet" });
});

test("traffic adds no series: all exist from start-up, and no label is a user's", async () => {
  assert.deepEqual(await Promise.all(roles.map(seriesOf)), seriesAtStart);
});

test("promtool finds nothing wrong with any role's metrics", async () => {
  for (const role of roles) {
    const { code, stdout, stderr } = await run("promtool", ["check", "metrics"], {
      input: await scrape(role),
    });
    assert.deepEqual({ code, report: stdout + stderr }, { code: 0, report: "" });
  }
});
