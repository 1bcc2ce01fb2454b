// Traces, quotas, the relay and the export of history, or those named as arguments:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/platform.js [traces|quota|relay|export]...
// SCALE multiplies every count and duration.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";

import pg from "pg";

import { Child } from "../support/child.js";
import { install } from "../support/installation.js";
import { hookhaulBinary } from "../support/programs.js";
import { startReceiver } from "../support/receiver.js";
import { environment } from "../support/role.js";
import { ENDPOINTS, makeUpHistory } from "./made-up-history.js";
import {
  accessTo,
  bench,
  inRounds,
  latencyOf,
  peakMebibytes,
  percentile,
  runParts,
  scaled,
  startRoles,
} from "./setup.js";

const stop = ({ roles }) => Promise.all(roles.map((role) => role.kill()));

async function traces(servers) {
  const collector = await startReceiver();
  const on = (ratio) => ({
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_TRACES_SAMPLER: "parentbased_traceidratio",
    OTEL_TRACES_SAMPLER_ARG: ratio,
  });
  await inRounds({ "Traces off": {}, "Traces at 1%": on("0.01") }, async (env) => {
    const hookhaul = await install({}, servers);
    const role = await hookhaul.start("all", {}, { env });
    const report = await bench(hookhaul, role.api, [`--events=${scaled(30_000)}`]);
    await role.stop();
    return { rate: report.deliveries_per_second };
  });
  console.log(`  the collector got ${collector.requests.length} batches`);
}

async function quota(servers) {
  const [limit, seconds] = [scaled(100), scaled(20)];
  const { hookhaul, api } = await startRoles(servers);
  const replicas = [api, (await hookhaul.start("ingest")).api];
  const latency = await latencyOf(api);
  console.log(`Another app, alone: ${await latency(50, scaled(5))}`);

  const app = await api.createApp({ quota: { events_per_second: limit } });
  await app.addEndpoint((await startReceiver()).url);
  const urls = replicas.map((replica) => `${app.via(replica).url}/trigger`);
  const workerData = { urls, key: api.key, perSecond: 10 * limit, seconds };
  const flood = new Worker(new URL("flood.js", import.meta.url), { workerData });
  const measuring = latency(50, seconds);
  const [{ sent, accepted, took }] = await once(flood, "message");
  console.log(
    `  beside ${Math.round(sent / took)} triggers a second on a quota of ${limit}: ${await measuring}`,
  );
  console.log(
    `  two replicas accepted ${((accepted - limit) / took).toFixed(1)} a second after the burst`,
  );
  await stop(hookhaul);
}

async function relay(servers) {
  const [rows, { hookhaul, api }, shop] = [
    scaled(50_000),
    await startRoles(servers),
    await install({}, servers),
  ];
  const [app, receiver, writer] = [
    await api.createApp(),
    await startReceiver(),
    new pg.Client(shop.databaseUrl),
  ];
  await app.addEndpoint(receiver.url);
  await writer.connect();
  await writer.query((await hookhaul.run(["relay", "--print-schema"])).stdout);
  const write = (count) =>
    writer.query(
      `INSERT INTO webhook_outbox (app_slug, event_name, payload, ordering_key)
       SELECT $1, 'a', json_build_object('text', repeat(md5(n::text), 32)), n % 1000 FROM generate_series(1, $2::integer) n`,
      [app.slug, count],
    );
  const start = (...flags) =>
    new Child(hookhaulBinary, ["relay", "--from-database-url", shop.databaseUrl, ...flags], {
      env: environment(accessTo(api)),
    });

  const [idle, waits] = [start(), []];
  await idle.until(() => idle.stderr.includes("relaying"));
  while (waits.length < scaled(100)) {
    await sleep(40 + (waits.length % 25));
    const began = performance.now();
    await write(1);
    waits.push((await receiver.received(waits.length + 1)).at(-1).at - began);
  }
  await idle.stop();
  const [median, p99] = [0.5, 0.99].map((share) => percentile(share, waits).toFixed(1));
  console.log(`The idle relay, from insert to receiver: p50 ${median} ms, p99 ${p99} ms`);

  await write(rows);
  const [began, busy] = [performance.now(), start("--once")];
  if ((await busy.exited).code !== 0) throw new Error(busy.stderr);
  console.log(
    `  ${rows} rows of 1 KiB, beside their deliveries: ${Math.round((rows * 1000) / (performance.now() - began))} a second`,
  );
  await Promise.all([writer.end(), stop(hookhaul)]);
}

async function exportHistory(servers) {
  const [events, hookhaul] = [scaled(1_000_000), await install({}, servers)];
  const ingest = await hookhaul.start("ingest");
  const [app, { url }] = [await ingest.api.createApp(), await startReceiver()];
  for (let made = 0; made < ENDPOINTS; made += 1) await app.addEndpoint(url);
  await makeUpHistory(hookhaul, events);
  await hookhaul.query("VACUUM ANALYZE");

  const options = { env: environment(accessTo(ingest.api)), stdio: ["ignore", "pipe", "inherit"] };
  const [began, command] = [
    performance.now(),
    spawn(hookhaulBinary, ["export", "history", app.slug], options),
  ];
  const [closed, peaks] = [once(command, "close"), []];
  let lines = 0;
  for await (const chunk of command.stdout) {
    lines += chunk.toString("latin1").split("\n").length - 1;
    if (lines > events * [0.1, 0.8][peaks.length])
      peaks.push([command, ingest].map(peakMebibytes).map(Math.round));
  }
  const [code] = await closed;
  assert.deepEqual([code, lines], [0, events]);
  console.log(
    `Exporting ${events} events: ${Math.round((events * 1000) / (performance.now() - began))} a second`,
  );
  console.log(
    `  peak MiB of the command and of ingest: ${peaks[0].join(" and ")} at 10%, ${peaks[1].join(" and ")} at 80%`,
  );
  await stop(hookhaul);
}

await runParts({ traces, quota, relay, export: exportHistory });
