// Rates and latency beside Svix, and the import from Svix's database, or the one named as an argument:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/svix.js [messages|import]
// With SVIX_SERVER_URL and SVIX_TOKEN, a Svix on this machine that may deliver to 127.0.0.1 takes
// turns with Hookhaul under the same load, and so does the binary that BESIDE names. SCALE multiplies
// every count, and RUNS is how many rounds.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { Child } from "../support/child.js";
import { install } from "../support/installation.js";
import { hookhaulBinary } from "../support/programs.js";
import { startReceiver } from "../support/receiver.js";
import { environment } from "../support/role.js";
import { MAIN_SECRET, newId, sealed, sourceDatabase } from "../svix/source-database.js";
import {
  accessTo,
  bench,
  dropDatabase,
  inRounds,
  peakMebibytes,
  runParts,
  scaled,
} from "./setup.js";

const { SVIX_SERVER_URL, SVIX_TOKEN, BESIDE } = process.env;
const STANDARD = ["--schemes=standard"];
const APART = ["ingest", "dispatcher", "scheduler"];
const SIDES = {
  "Both signatures": { binary: hookhaulBinary },
  "Standard Webhooks": { binary: hookhaulBinary, flags: STANDARD },
  "Through /api/v1": { binary: hookhaulBinary, flags: ["--via=svix"] },
  "A process for each role": { binary: hookhaulBinary, roles: APART },
  ...(SVIX_SERVER_URL && { Svix: { roles: [], flags: ["--via=svix"] } }),
  ...(BESIDE && {
    "BESIDE, both signatures": { binary: BESIDE },
    "BESIDE, Standard Webhooks": { binary: BESIDE, flags: STANDARD },
    "BESIDE, a process for each role": { binary: BESIDE, roles: APART },
  }),
};
const LOADS = {
  "One endpoint": [`--events=${scaled(20_000)}`],
  "Ten endpoints": [`--events=${scaled(5000)}`, "--endpoints=10"],
  "100 events a second": [`--events=${scaled(1000)}`, "--rate=100"],
};

async function measure({ binary, roles = ["all"], flags = [] }, load, servers) {
  const hookhaul = await install({}, servers);
  const started = await Promise.all(roles.map((role) => hookhaul.start(role, {}, { binary })));
  const api = started[0]?.api ?? { url: SVIX_SERVER_URL, key: SVIX_TOKEN };
  const report = await bench(hookhaul, api, [...flags, ...load]);
  const MiB = binary && Math.round(started.reduce((sum, role) => sum + peakMebibytes(role), 0));
  await Promise.all(started.map((role) => role.kill()));
  await dropDatabase(servers, hookhaul);
  const { deliveries_per_second: rate, p50_ms: p50, p99_ms: p99, repeated } = report;
  return { rate, p50, p99, MiB, repeated };
}

async function messages(servers) {
  for (const [title, load] of Object.entries(LOADS)) {
    console.log(title);
    await inRounds(SIDES, (side) => measure(side, load, servers));
  }
}

async function addInPages(source, table, rows) {
  for (let at = 0; at < rows.length; at += 5000)
    await source.add(table, ...rows.slice(at, at + 5000));
}

/** A message of 1 KiB and its attempt, so many times for each endpoint. */
async function addHistory(source, endpoints, times) {
  for (let round = 0; round < times; round += 1) {
    const at = (index) => Date.now() - 86_400_000 + index;
    const rows = endpoints.map(({ app_id }, index) => ({ id: newId("msg", at(index)), app_id }));
    const payload = () => Buffer.from(JSON.stringify({ text: randomBytes(506).toString("hex") }));
    await addInPages(source, "message", rows);
    await addInPages(
      source,
      "messagecontent",
      rows.map(({ id }) => ({ id, payload: payload() })),
    );
    const attempts = endpoints.map(({ id, url }, index) => ({
      id: newId("atmpt", at(index)),
      msg_id: rows[index].id,
      endp_id: id,
      url,
      response_status_code: 200,
    }));
    await addInPages(source, "messageattempt", attempts);
  }
}

async function timeImport(servers, source, what, table, expected, ...flags) {
  await source.query("ANALYZE");
  const hookhaul = await install({}, servers);
  const role = await hookhaul.start("all");
  const args = [
    "import",
    "svix",
    "--from-database-url",
    source.url,
    "--main-secret",
    MAIN_SECRET,
    ...flags,
  ];
  const [began, command] = [
    performance.now(),
    new Child(hookhaulBinary, args, { env: environment(accessTo(role.api)) }),
  ];
  let peak = 0;
  while (!command.exit) {
    try {
      peak = peakMebibytes(command);
    } catch {
      // It has just ended.
    }
    await sleep(100);
  }
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  assert.equal(command.exit.code, 0, command.output);
  const [{ count }] = await hookhaul.query(`SELECT count(*)::integer FROM ${table}`);
  assert.equal(count, expected);
  const peaks = [peak, peakMebibytes(role)].map(Math.round);
  console.log(
    `${what}: ${seconds} s; at most ${peaks[0]} MiB in the command and ${peaks[1]} MiB in the server`,
  );
  await role.kill();
}

async function importing(servers) {
  const [source, { url }] = [await sourceDatabase(servers), await startReceiver()];
  const apps = Array.from({ length: scaled(10_000) }, (_, n) => ({
    id: newId("app"),
    uid: `customer-${n}`,
  }));
  const endpoints = apps.flatMap(({ id }) =>
    Array.from({ length: 5 }, () => ({
      id: newId("ep"),
      app_id: id,
      url,
      key: sealed(`whsec_${randomBytes(24).toString("base64")}`),
      event_types_ids: ["invoice.paid"],
      headers: { "X-Tenant": id },
    })),
  );
  await source.add("eventtype", { id: newId("evtype"), name: "invoice.paid" });
  await addInPages(source, "application", apps);
  await addInPages(source, "endpoint", endpoints);
  const count = endpoints.length;
  await timeImport(
    servers,
    source,
    `Importing ${apps.length} apps with ${count} endpoints`,
    "endpoints",
    count,
  );
  await addHistory(source, endpoints, 10);
  await timeImport(
    servers,
    source,
    `  and ${10 * count} messages`,
    "events",
    10 * count,
    "--messages",
  );
}

await runParts({ messages, import: importing });
