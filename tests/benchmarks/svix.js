// Messages through /api/v1, and the import from Svix's database, or the one named as an argument:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/svix.js [messages|import]
// With SVIX_SERVER_URL and SVIX_TOKEN, a Svix on this machine that may deliver to 127.0.0.1 takes
// turns with Hookhaul under the same load. SCALE multiplies every count, and RUNS is how many rounds.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { Child } from "../support/child.js";
import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { hookhaulBinary } from "../support/programs.js";
import { startReceiver } from "../support/receiver.js";
import { environment } from "../support/role.js";
import { MAIN_SECRET, newId, sealed, sourceDatabase } from "../svix/source-database.js";
import { peakMebibytes, startServers } from "./setup.js";

const { SVIX_SERVER_URL, SVIX_TOKEN, SCALE = 1, RUNS = 3 } = process.env;
const scaled = (count) => Math.ceil(count * SCALE);
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const accessTo = ({ url, key }) => ({ URL: url, API_KEY: key });
/** Svix gets fewer events, so that its rounds are about as long. */
const LOADS = [
  { endpoints: 1, events: { Hookhaul: 50_000, Svix: 8000 } },
  { endpoints: 10, events: { Hookhaul: 10_000, Svix: 2500 } },
];

async function rateOf(side, { endpoints, events }, servers) {
  const hookhaul = await install({}, servers);
  const role = side === "Hookhaul" ? await hookhaul.start("all") : undefined;
  const access = accessTo(role?.api ?? { url: SVIX_SERVER_URL, key: SVIX_TOKEN });
  const load = [`--events=${scaled(events[side])}`, `--endpoints=${endpoints}`];
  const command = ["bench", "--json", "--via=svix", ...load];
  const { code, stdout, stderr } = await hookhaul.run(command, access, { timeout: 600_000 });
  if (code !== 0) throw new Error(stderr);
  await role?.kill();
  return JSON.parse(stdout).deliveries_per_second;
}

async function messages(servers) {
  const sides = SVIX_SERVER_URL ? ["Hookhaul", "Svix"] : ["Hookhaul"];
  for (const load of LOADS) {
    const rates = { Hookhaul: [], Svix: [] };
    for (let round = 0; round < RUNS; round += 1) {
      for (const side of round % 2 ? sides.toReversed() : sides) {
        rates[side].push(await rateOf(side, load, servers));
      }
    }
    console.log(`Deliveries a second, with a fan-out of ${load.endpoints}`);
    for (const side of sides)
      console.log(`  ${side}: ${median(rates[side])} (${rates[side].join(", ")})`);
    if (SVIX_SERVER_URL)
      console.log(`  ${(median(rates.Hookhaul) / median(rates.Svix)).toFixed(1)} times Svix`);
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

const PARTS = { messages, import: importing };
try {
  const servers = await startServers();
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS))
    await PARTS[name](servers);
} finally {
  await cleanUp();
}
process.exit();
