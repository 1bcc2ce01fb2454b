// How reading and replaying cope with a long history. From tests/, with a release build:
//
//   HOOKHAUL_BIN=../target/release/hookhaul node support/with-servers.js node benchmarks/history.js
//
//   --sizes 100000,1000000   deliveries in the app; the last size is also replayed
//   --no-replay
import assert from "node:assert/strict";
import { parseArgs } from "node:util";

import { Visitor } from "../portal/visitor.js";
import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { install } from "../support/installation.js";
import { startReceiver } from "../support/receiver.js";
import { DAYS, ENDPOINTS, makeUpHistory } from "./made-up-history.js";
import { peakMebibytes } from "./setup.js";

const SAMPLES = 40;
const PATIENTLY = { timeout: 3_600_000 };

const READS = [
  "/deliveries",
  "/deliveries?limit=500",
  "/deliveries?offset=5000",
  "/deliveries?cursor={cursor}",
  ...["pending", "delivering", "delivered", "failed", "expired", "permanently_failed"].map(
    (status) => `/deliveries?status=${status}`,
  ),
  "/deliveries?endpoint_id={endpoint}",
  "/deliveries?endpoint_id={idle}",
  "/deliveries?event_name=kind.0",
  "/deliveries?event_name=unheard",
  "/deliveries?event_id={event}",
  "/deliveries?since={midway}",
  "/deliveries?until={midway}",
  "/deliveries?until=2020-01-01",
  "/deliveries?endpoint_id={endpoint}&status=expired",
  "/deliveries?endpoint_id={endpoint}&event_name=kind.0",
  "/deliveries?endpoint_id={endpoint}&event_name=kind.2",
  "/deliveries/{delivery}",
  "/deliveries/{delivery}/attempts",
  "/messages",
  "/messages?event_name=kind.0",
  "/messages?event_name=unheard",
  "/messages?idempotency_key=key-1",
  "/messages?idempotency_key=unheard",
  "/messages?since={midway}",
  "/messages?until={midway}",
  "/messages/{event}",
  "/endpoints",
  "/stats",
  "/analytics",
  "/analytics?start_date={midway}",
  "/analytics?endpoint_id={endpoint}",
  ...["minute", "hour", "day", "week", "month"].map((span) => `/timeseries?interval=${span}`),
  "/timeseries?interval=hour&start_date={midway}",
  "/timeseries?interval=minute&start_date={yesterday}",
  "/timeseries?endpoint_id={endpoint}",
];

const PAGES = [
  "apps",
  ...[
    "",
    "?period=1h",
    "?period=30d",
    "/endpoints",
    "/endpoints/{endpoint}",
    "/events",
    "/events/{event}",
    "/deliveries",
    "/deliveries?status=permanently_failed",
    "/deliveries/{delivery}",
    "/replays",
    "/catalog",
    "/signing",
    "/settings",
  ].map((page) => `apps/{app}${page}`),
];

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();

async function installWithHistory(size, receiver) {
  const hookhaul = await install();
  const ingest = await hookhaul.start("ingest");
  const app = await ingest.api.createApp({ signature_schemes: ["standard"] });
  const endpoints = [];
  while (endpoints.length <= ENDPOINTS) endpoints.push(await app.addEndpoint(receiver.url));

  console.error(`Making up ${size} deliveries`);
  await makeUpHistory(hookhaul, size);
  const scheduler = await hookhaul.start("scheduler");
  const folded = async () => (await hookhaul.query("SELECT FROM tallies LIMIT 1")).length === 0;
  await eventually(folded, PATIENTLY);
  await hookhaul.query("VACUUM ANALYZE");
  assert.equal((await app.get("/stats")).total_deliveries, size);

  const midway = daysAgo(DAYS / 2);
  const {
    data: [middle],
    next_cursor: cursor,
  } = await app.get("/deliveries", { until: midway, limit: 1 });
  const names = {
    app: app.slug,
    endpoint: endpoints[0].id,
    idle: endpoints[ENDPOINTS].id,
    event: middle.event_id,
    delivery: middle.delivery_id,
    cursor,
    midway,
    yesterday: daysAgo(1),
  };
  return { hookhaul, ingest, scheduler, app, names };
}

async function p95(request) {
  const times = [];
  while (times.length < SAMPLES) {
    const start = performance.now();
    const { status, text } = await request();
    times.push(performance.now() - start);
    assert.equal(status, 200, text);
  }
  return Number(times.sort((a, b) => a - b)[Math.ceil(SAMPLES * 0.95) - 1].toFixed(1));
}

async function timeReads({ hookhaul, ingest, app, names }) {
  const filled = (path) => path.replace(/\{(\w+)\}/g, (_, name) => names[name]);
  const times = {};
  for (const path of READS) times[path] = await p95(() => app.request("GET", filled(path)));
  const operator = await Visitor.signingIn(ingest.api, ingest.api.key);
  for (const page of PAGES) times[`portal: ${page}`] = await p95(() => operator.get(filled(page)));

  const start = performance.now();
  const all = await hookhaul.start("all");
  times["start-up, once"] = Math.round(performance.now() - start);
  times["/metrics"] = await p95(() => all.probe("/metrics"));
  await all.stop();
  return times;
}

async function replayAll({ hookhaul, app }) {
  const [scheduler] = await Promise.all(["scheduler", "dispatcher"].map((r) => hookhaul.start(r)));
  const start = performance.now();
  const everything = { start_date: daysAgo(DAYS + 1), rate_per_second: 10_000 };
  const { task_id: id } = await app.post("/deliveries/replay", everything);
  console.log(`The request for the replay took ${Math.round(performance.now() - start)} ms`);

  const { replayed_count: count } = await eventually(async () => {
    const task = await app.get(`/deliveries/replay/${id}`);
    return task.status === "completed" && task;
  }, PATIENTLY);
  await eventually(
    async () => (await app.get("/analytics")).successful_deliveries === count,
    PATIENTLY,
  );

  const seconds = Math.round((performance.now() - start) / 1000);
  console.log(`Replayed and delivered ${count} in ${seconds} s`);
  console.log(`The scheduler's peak memory was ${peakMebibytes(scheduler).toFixed(1)} MiB`);
}

const { values: options } = parseArgs({
  options: {
    sizes: { type: "string", default: "100000,1000000" },
    "no-replay": { type: "boolean" },
  },
});

try {
  const receiver = await startReceiver(() => {
    receiver.requests.length = 0;
    return 200;
  });
  const table = {};
  let history;
  for (const size of options.sizes.split(",").map(Number)) {
    history = await installWithHistory(size, receiver);
    for (const [call, time] of Object.entries(await timeReads(history))) {
      table[call] = { ...table[call], [`p95 ms at ${size}`]: time };
    }
    await history.scheduler.stop();
  }
  console.table(table);
  if (!options["no-replay"]) await replayAll(history);
} finally {
  await cleanUp();
}
