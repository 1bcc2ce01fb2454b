// Runs `hookhaul bench` against `hookhaul all` in each situation, or in those named as arguments:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/throughput.js [NAME...]
// RUNS is how many times each runs; the one with the median rate is shown. BESIDE names another
// binary, which takes turns with it under the same `hookhaul bench`, and is compared with it.
import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import pg from "pg";

import { certificateAuthority } from "../support/certificates.js";
import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { query } from "../support/postgres.js";
import { hookhaulBinary } from "../support/programs.js";
import { ENDPOINTS, makeUpHistory } from "./made-up-history.js";
import { bench, dropDatabase, peakMebibytes, peakMemory, startServers } from "./setup.js";

const RUNS = Number(process.env.RUNS ?? 3);
const BINARIES = [hookhaulBinary, ...(process.env.BESIDE ? [resolve(process.env.BESIDE)] : [])];
const ONE = "--events 50000";
const TEN = "--events 10000 --endpoints 10";

const authority = await certificateAuthority();
const { certFile, keyFile } = await authority.issue("127.0.0.1");

/** The scheduler comes late, so that whatever it does to the history falls within the run. */
const HISTORY = {
  args: TEN,
  prepare: addHistory,
  roles: ["ingest", "dispatcher"],
  late: "scheduler",
};

const SITUATIONS = {
  one: { args: ONE },
  ten: { args: TEN },
  amqp: { args: `${ONE} --via amqp` },
  "ten-times-the-events": { args: "--events 100000 --endpoints 10" },
  "thousand-apps": { args: `${TEN} --apps 1000` },
  history: HISTORY,
  retention: { ...HISTORY, settings: { RETENTION: "1h" } },
  snapshot: { args: TEN, prepare: holdSnapshot },
  "slow-receivers": { args: "--events 1000 --endpoints 100 --receiver-delay 200ms" },
  https: { args: `${TEN} --tls-cert ${certFile} --tls-key ${keyFile}` },
  "64-kib": { args: "--events 2000 --endpoints 10 --payload-bytes 65536" },
  failures: { args: `${TEN} --failure-share 20%`, settings: { RETRY_DELAYS: "1s" } },
  "two-dispatchers": { args: TEN, roles: ["all", "dispatcher"] },
};

const servers = await startServers();
const common = {
  EXTRA_CA_FILE: authority.certFile,
  ENCRYPTION_KEY: randomBytes(32).toString("base64"),
};
const onServer = (statement) => query(servers.postgres.url, statement);
const nameOf = ({ databaseUrl }) => new URL(databaseUrl).pathname.slice(1);
/** Each binary writes its own, in its own format. */
const histories = {};

async function makeHistory(binary) {
  const hookhaul = await install(common, servers);
  const ingest = await hookhaul.start("ingest", {}, { binary });
  const app = await ingest.api.createApp();
  for (let made = 0; made < ENDPOINTS; made += 1) await app.addEndpoint("http://127.0.0.1:1");
  await ingest.stop();
  await makeUpHistory(hookhaul, 1_000_000, 1);
  // Old history has been counted and vacuumed long ago.
  for (const chore of ["TRUNCATE tallies", "VACUUM ANALYZE"]) await hookhaul.query(chore);
  return hookhaul;
}

async function addHistory(hookhaul, binary) {
  const name = nameOf(hookhaul);
  const template = nameOf(await (histories[binary] ??= makeHistory(binary)));
  await onServer(`DROP DATABASE ${name}`);
  await onServer(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY file_copy`);
}

/** As `pg_dump` does, so that no dead row can be cleared. It ends with the database. */
async function holdSnapshot({ databaseUrl }) {
  const client = new pg.Client(databaseUrl).on("error", () => {});
  await client.connect();
  await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
}

async function runOnce({ args, prepare, settings, roles = ["all"], late }, binary) {
  const hookhaul = await install({ ...common, ...settings }, servers);
  await prepare?.(hookhaul, binary);
  const [{ api }] = await Promise.all(roles.map((role) => hookhaul.start(role, {}, { binary })));
  const [{ deliveries_per_second: rate, repeated }] = await Promise.all([
    bench(hookhaul, api, args.split(" ")),
    late && sleep(2000).then(() => hookhaul.start(late, {}, { binary })),
  ]);

  const left = late && (await hookhaul.query("SELECT count(*) FROM events"))[0].count;
  const memory = peakMemory(hookhaul) + (late ? `; ${left} events left` : "");
  const mebibytes = hookhaul.roles.reduce((sum, role) => sum + peakMebibytes(role), 0);
  await Promise.all(hookhaul.roles.map((role) => role.kill()));
  await hookhaul.broker.removeTopology(hookhaul.delays);
  await dropDatabase(servers, hookhaul);
  return { rate, repeated, memory, mebibytes };
}

const sortedBy = (figure, runs) => runs.toSorted((a, b) => a[figure] - b[figure]);
const medianBy = (figure, runs) => sortedBy(figure, runs)[Math.floor(runs.length / 2)];

function summarise(runs) {
  const { rate, memory } = medianBy("rate", runs);
  const each = (figure) =>
    sortedBy("rate", runs)
      .map((run) => run[figure])
      .join(", ");
  return `${rate} a second (${each("rate")}); repeated ${each("repeated")}; ${memory}`;
}

function compare(figure, sides) {
  const [own, other] = sides.map((runs) => medianBy(figure, runs)[figure]);
  return `${Math.round(own)} / ${Math.round(other)} = ${(own / other).toFixed(3)}`;
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SITUATIONS);
const results = Object.fromEntries(names.map((name) => [name, BINARIES.map(() => [])]));
// In rounds, and first by turns, so that a machine whose speed drifts favours nothing.
const turns = [...BINARIES.entries()];
for (let round = 0; round < RUNS; round += 1) {
  for (const name of names) {
    for (const [side, binary] of turns)
      results[name][side].push(await runOnce(SITUATIONS[name], binary));
  }
  turns.reverse();
}
for (const [name, sides] of Object.entries(results)) {
  const [own, beside] = sides;
  console.log(`${name}: ${summarise(own)}`);
  if (!beside) continue;
  console.log(`  beside it: ${summarise(beside)}`);
  console.log(`  median rates: ${compare("rate", sides)}`);
  console.log(`  median peaks of memory, in MiB: ${compare("mebibytes", sides)}`);
}
await cleanUp();
