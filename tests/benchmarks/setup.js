// What the benchmarks share. Each runs the three roles of HOOKHAUL_BIN on servers of its own, with
// default durability, and reads memory from /proc, so it needs Linux.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { query, startPostgres } from "../support/postgres.js";
import { startRabbitmq } from "../support/rabbitmq.js";
import { startReceiver } from "../support/receiver.js";

export const scaled = (count) => Math.ceil(count * Number(process.env.SCALE ?? 1));
export const percentile = (share, values) =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
export const accessTo = ({ url, key }) => ({ URL: url, API_KEY: key });

/** Runs the parts that are named as arguments, or else all, on one pair of servers. */
export async function runParts(parts) {
  try {
    const servers = await startServers();
    const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
    for (const name of names) await parts[name](servers);
  } finally {
    await cleanUp();
  }
  process.exit();
}

/** Measures each case by turns, RUNS times, and prints the median of each figure with all its values. */
export async function inRounds(cases, measure) {
  const turns = Object.entries(cases);
  const runs = Object.fromEntries(turns.map(([name]) => [name, []]));
  for (let round = 0; round < (process.env.RUNS ?? 3); round += 1) {
    for (const [name, given] of turns) runs[name].push(await measure(given));
    turns.reverse();
  }
  for (const [name, all] of Object.entries(runs)) {
    const figures = Object.keys(all[0]).map((figure) => {
      const values = all.map((run) => run[figure]);
      return values[0] === undefined ? [] : `${figure} ${percentile(0.5, values)} (${values})`;
    });
    console.log(`  ${name}: ${figures.flat().join(", ")}`);
  }
}

/** Aims `hookhaul bench` at an API, and gives its report. */
export async function bench(hookhaul, api, flags) {
  const command = ["bench", "--json", ...flags];
  const { code, stdout, stderr } = await hookhaul.run(command, accessTo(api), { timeout: 600_000 });
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

export async function startServers() {
  const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
  return { postgres, rabbitmq };
}

/** A new installation with one process for each role. */
export async function startRoles(servers) {
  const hookhaul = await install({}, servers);
  const names = ["ingest", "dispatcher", "scheduler"];
  const [{ api }] = await Promise.all(names.map((name) => hookhaul.start(name)));
  return { hookhaul, api };
}

/** Or its vacuuming would count against the next run. */
export function dropDatabase({ postgres }, { databaseUrl }) {
  return query(
    postgres.url,
    `DROP DATABASE ${new URL(databaseUrl).pathname.slice(1)} WITH (FORCE)`,
  );
}

/** Triggers `count` events of about `bytes` each, in the largest batches that are allowed. */
export async function triggerMany(app, count, bytes = 1024) {
  const perBatch = Math.min(1000, Math.floor(15e6 / bytes));
  // Random, so that the database can't compress it away.
  const filler = randomBytes(bytes)
    .toString("base64url")
    .slice(0, bytes - 16);
  const event = { event_name: "order.created", payload: { filler } };
  for (let left = count; left > 0; left -= perBatch) {
    await app.triggerBatch(Array(Math.min(left, perBatch)).fill(event));
  }
}

/**
 * Makes a healthy app, and gives a function that triggers on a fixed schedule, whatever the answers do,
 * and times each event from its slot in it. A trigger that is refused ends the benchmark.
 */
export async function latencyOf(api, fields) {
  const app = await api.createApp(fields?.transformation && { allow_transformations: true });
  const receiver = await startReceiver();
  await app.addEndpoint(receiver.url, fields);
  return async (rate, seconds) => {
    const [start, triggers] = [performance.now(), []];
    for (let sent = 0; sent < rate * seconds; sent += 1) {
      const due = start + (sent * 1000) / rate;
      await sleep(due - performance.now());
      triggers.push(app.trigger("order.created", { since: Math.min(due, performance.now()) }));
    }
    await Promise.all(triggers);
    await receiver.received(triggers.length, { timeout: 600_000 });
    const waits = receiver.requests.splice(0).map(({ at, json }) => at - json.data.since);
    const [p50, p99, worst] = [0.5, 0.99, 1].map((share) => percentile(share, waits).toFixed(1));
    return `p50 ${p50} ms, p99 ${p99} ms, worst ${worst} ms (${waits.length} events)`;
  };
}

/** The most memory that a role has had resident since it started. */
export function peakMebibytes({ pid }) {
  const [, kibibytes] = readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/);
  return kibibytes / 1024;
}

/** The time that a process has run for, with its children, ended ones included. */
export function processorSeconds({ pid }) {
  const read = (path) => readFileSync(`/proc/${path}`, "utf8");
  const ticks = (pid) => read(`${pid}/stat`).split(") ")[1].split(" ").slice(11, 15);
  const children = read(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  try {
    return [pid, ...children].flatMap(ticks).reduce((sum, count) => sum + count / 100, 0);
  } catch (error) {
    // A child has just ended, and its time has moved to its parent.
    if (["ENOENT", "ESRCH"].includes(error.code)) return processorSeconds({ pid });
    throw error;
  }
}

/** The peak memory of each role of an installation, in words. */
export function peakMemory({ roles }) {
  const peaks = roles.map((role) => `${role.args[0]} ${Math.round(peakMebibytes(role))} MiB`);
  return `peak memory: ${peaks.sort().join(", ")}`;
}
