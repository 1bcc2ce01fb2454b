// Runs `hookhaul bench` against `hookhaul all` in each situation, or in those named as arguments:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/throughput.js [NAME...]
// RUNS is how many times each runs; the one with the median rate is shown.
import { randomBytes } from "node:crypto";

import pg from "pg";

import { certificateAuthority } from "../support/certificates.js";
import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { query } from "../support/postgres.js";
import { ENDPOINTS, makeUpHistory } from "./made-up-history.js";
import { peakMemory, startServers } from "./setup.js";

const RUNS = Number(process.env.RUNS ?? 3);
const ONE = "--events 50000";
const TEN = "--events 10000 --endpoints 10";

const authority = await certificateAuthority();
const { certFile, keyFile } = await authority.issue("127.0.0.1");

const SITUATIONS = {
  one: { args: ONE },
  ten: { args: TEN },
  amqp: { args: `${ONE} --via amqp` },
  "ten-times-the-events": { args: "--events 100000 --endpoints 10" },
  "thousand-apps": { args: `${TEN} --apps 1000` },
  history: { args: TEN, prepare: addHistory },
  retention: { args: TEN, prepare: addHistory, settings: { RETENTION: "1h" } },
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
let history;

async function makeHistory() {
  const hookhaul = await install(common, servers);
  const ingest = await hookhaul.start("ingest");
  const app = await ingest.api.createApp();
  for (let made = 0; made < ENDPOINTS; made += 1) await app.addEndpoint("http://127.0.0.1:1");
  await ingest.stop();
  await makeUpHistory(hookhaul, 1_000_000);
  // Old history has been counted and vacuumed long ago.
  for (const chore of ["TRUNCATE tallies", "VACUUM ANALYZE"]) await hookhaul.query(chore);
  return hookhaul;
}

async function addHistory(hookhaul) {
  const [name, template] = [nameOf(hookhaul), nameOf(await (history ??= makeHistory()))];
  await onServer(`DROP DATABASE ${name}`);
  await onServer(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY file_copy`);
}

/** As `pg_dump` does, so that no dead row can be cleared. It ends with the database. */
async function holdSnapshot({ databaseUrl }) {
  const client = new pg.Client(databaseUrl).on("error", () => {});
  await client.connect();
  await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
}

async function runOnce({ args, prepare, settings, roles = ["all"] }) {
  const hookhaul = await install({ ...common, ...settings }, servers);
  await prepare?.(hookhaul);
  const [{ api }] = await Promise.all(roles.map((role) => hookhaul.start(role)));
  const command = ["bench", "--json", ...args.split(" ")];
  const access = { URL: api.url, API_KEY: api.key };
  const { code, stdout, stderr } = await hookhaul.run(command, access, { timeout: 600_000 });
  if (code !== 0) throw new Error(stderr);

  const memory = peakMemory(hookhaul);
  await Promise.all(hookhaul.roles.map((role) => role.kill()));
  await hookhaul.broker.removeTopology(hookhaul.delays);
  await onServer(`DROP DATABASE ${nameOf(hookhaul)} WITH (FORCE)`);
  const { deliveries_per_second: rate, repeated } = JSON.parse(stdout);
  return { rate, repeated, memory };
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SITUATIONS);
const results = Object.fromEntries(names.map((name) => [name, []]));
// In rounds, so that a machine whose speed drifts favours no situation.
for (let round = 0; round < RUNS; round += 1) {
  for (const name of names) results[name].push(await runOnce(SITUATIONS[name]));
}
for (const [name, runs] of Object.entries(results)) {
  const { rate, memory } = runs.sort((a, b) => a.rate - b.rate)[Math.floor(RUNS / 2)];
  const each = (figure) => runs.map((run) => run[figure]).join(", ");
  console.log(
    `${name}: ${rate} a second (${each("rate")}); repeated ${each("repeated")}; ${memory}`,
  );
}
await cleanUp();
