// Transformations, batches, queues and polls. Name some of PARTS to run only those:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/destinations.js [PART...]
import { setTimeout as sleep } from "node:timers/promises";

import { Broker } from "../support/broker.js";
import { outputOf } from "../support/child.js";
import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { startReceiver } from "../support/receiver.js";
import {
  latencyOf,
  peakMebibytes,
  percentile,
  startRoles,
  startServers,
  triggerMany,
} from "./setup.js";

const [EVENTS, ROUNDS, POLLS] = [15_000, 3, 1000];

const servers = await startServers();
const { hookhaul, api } = await startRoles(servers);
const dispatcher = () => hookhaul.roles.findLast(({ args }) => args[0] === "dispatcher");
const handling = (statements) => ({
  transformation: { code: `function handler(webhook) { ${statements}; return webhook; }` },
});
const TYPICAL = handling(`const text = webhook.eventType + ": " + JSON.stringify(webhook.payload);
  webhook.payload = { data: webhook.payload, blocks: [{ type: "section", text: text.slice(0, 80) }] }`);

async function subscribe(fields) {
  const app = await api.createApp({ allow_transformations: true });
  const receiver = await startReceiver(() => ((receiver.requests.length = 0), 200));
  const endpoint = await app.addEndpoint(fields.type ? undefined : receiver.url, fields);
  const poll = (body) => app.post(`/endpoints/${endpoint.id}/poll`, body);
  return { app, endpoint, poll };
}

/** How fast a backlog is delivered, from the first outcome that is recorded to the last. */
async function rates() {
  const broker = new Broker(servers.rabbitmq.url);
  await broker.withChannel((channel) => channel.assertQueue("theirs"));
  const KINDS = {
    plain: {},
    transformed: TYPICAL,
    "batches of 100": { batch: { max_events: 100 } },
    amqp: { type: "amqp", amqp: { url: broker.url, routing_key: "theirs" } },
    poll: { type: "poll" },
  };
  const runs = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, fields] of Object.entries(KINDS)) {
      await dispatcher().stop();
      const { app, poll } = await subscribe(fields);
      await triggerMany(app, EVENTS);
      await hookhaul.start("dispatcher");
      for (let ack; name === "poll" && ack !== null;)
        ack = (await poll({ limit: 1000, ack })).cursor;
      await app.drained({ timeout: 600_000 });
      const [{ rate }] = await hookhaul.query(
        `SELECT count(*) / extract(epoch FROM max(finished_at) - min(finished_at)) AS rate
         FROM finished WHERE status = 'delivered' AND app_id = (SELECT id FROM apps WHERE slug = $1)`,
        [app.slug],
      );
      (runs[name] ??= []).push(Math.round(rate));
      await broker.withChannel((channel) => channel.purgeQueue("theirs"));
    }
  }
  for (const [name, all] of Object.entries(runs)) {
    console.log(`${name}: ${percentile(0.5, all)} a second (${all})`);
  }
}

/** Others' latency, and a dispatcher's memory, beside an app whose every script overruns. */
async function overruns() {
  const [plain, transformed] = [await latencyOf(api), await latencyOf(api, TYPICAL)];
  const { app } = await subscribe(handling("for (;;) {}"));
  const { url } = await startReceiver();
  for (const script of [
    "const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1))",
    "let text = 'x'; for (;;) text = (text + text).toUpperCase()",
    "/(a+)+$/.test('a'.repeat(64) + 'b')",
  ]) {
    await app.addEndpoint(url, handling(script));
  }
  await triggerMany(app, 2000);
  const waits = await Promise.all([plain(50, 20), transformed(50, 20)]);
  console.log(`beside overruns, plain: ${waits[0]}\nbeside overruns, transformed: ${waits[1]}`);

  const children = await outputOf("ps", ["--ppid", dispatcher().pid, "-o", "pid="]);
  const peaks = [dispatcher().pid, ...children.trim().split(/\s+/)].map((pid) =>
    peakMebibytes({ pid }),
  );
  console.log(`peak MiB of the dispatcher and its children: ${peaks.map(Math.round).join(" + ")}`);
  await app.delete("");
}

/** The time from a trigger to its poller, among many that wait. */
async function polls() {
  const [pollers, waits] = [[], []];
  for (let made = 0; made < POLLS; made++) pollers.push(await subscribe({ type: "poll" }));
  const waiting = pollers.map(async ({ poll }) => {
    const { data } = await poll({ wait_seconds: 55 });
    waits.push(performance.now() - data[0].payload.since);
  });
  await sleep(5000);
  const [{ busy }] = await hookhaul.query(`SELECT count(*) AS busy FROM pg_stat_activity
    WHERE datname = current_database() AND state <> 'idle' AND pid <> pg_backend_pid()`);
  for (const { app } of pollers.slice(0, 300)) {
    await Promise.all([app.trigger("a", { since: performance.now() }), sleep(23)]);
  }
  await eventually(() => waits.length === 300);
  const [median, p99] = [0.5, 0.99].map((share) => percentile(share, waits));
  console.log(
    `${POLLS} polls: ${busy} busy connections, p50 ${median.toFixed()} ms, p99 ${p99.toFixed()} ms`,
  );
  for (const { app } of pollers.slice(300)) await app.trigger();
  await Promise.all(waiting);
}

const PARTS = { rates, overruns, polls };
const asked = process.argv.slice(2);
for (const name of asked.length ? asked : Object.keys(PARTS)) await PARTS[name]();
await cleanUp();
