// What a delivery costs at ten times the load, and with more replicas, or the one named as an argument:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/scaling.js [tenfold|replicas]
// SCALE multiplies every count of events, and RUNS is how many rounds.
import { install } from "../support/installation.js";
import {
  bench,
  dropDatabase,
  inRounds,
  peakMebibytes,
  processorSeconds,
  runParts,
  scaled,
} from "./setup.js";

const events = (count) => `--events=${scaled(count)}`;

async function measure(servers, roles, flags) {
  const hookhaul = await install({}, servers);
  const started = await Promise.all(roles.map((role) => hookhaul.start(role)));
  const fronts = started.filter(({ args }) => ["all", "ingest"].includes(args[0]));
  const position = async () => (await hookhaul.query("SELECT pg_current_wal_lsn() - '0/0' n"))[0].n;
  const database = () => processorSeconds(servers.postgres.child);
  const [logBefore, timeBefore] = [await position(), database()];

  const reports = await Promise.all(
    fronts.map(({ api }) => bench(hookhaul, api, flags(fronts.length))),
  );

  const total = (figure) => reports.reduce((sum, report) => sum + report[figure], 0);
  const each = (amount) => Math.round(amount / total("delivered"));
  const figures = {
    rate: total("deliveries_per_second"),
    "database µs": each((database() - timeBefore) * 1e6),
    "log bytes": each((await position()) - logBefore),
    MiB: Math.round(started.reduce((sum, role) => sum + peakMebibytes(role), 0)),
  };
  await Promise.all(started.map((role) => role.kill()));
  await dropDatabase(servers, hookhaul);
  return figures;
}

function tenfold(servers) {
  const loads = {
    "20,000 events": [events(20_000)],
    "Ten times the events": [events(200_000)],
    "10 endpoints": [events(2000), "--endpoints=10"],
    "100 endpoints": [events(2000), "--endpoints=100"],
    "100 apps": [events(20_000), "--apps=100"],
    "1,000 apps": [events(20_000), "--apps=1000"],
    "Payloads of 10 KiB": [events(20_000), "--payload-bytes=10240"],
  };
  return inRounds(loads, (flags) => measure(servers, ["all"], () => flags));
}

function replicas(servers) {
  const layouts = {
    "One of each": [1, 1],
    "Two dispatchers": [1, 2],
    "Four dispatchers and two ingests": [2, 4],
  };
  // The ingests share one load, long enough that opening more database sessions does not count.
  const flags = (ingests) => [
    events(24_000 / ingests),
    `--publishers=${64 / ingests}`,
    `--apps=${2 / ingests}`,
    "--endpoints=10",
  ];
  return inRounds(layouts, ([ingests, dispatchers]) => {
    const roles = [...Array(ingests).fill("ingest"), ...Array(dispatchers).fill("dispatcher")];
    return measure(servers, [...roles, "scheduler"], flags);
  });
}

await runParts({ tenfold, replicas });
