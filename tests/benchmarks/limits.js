// What held work costs, and whether endpoints with limits, order and waits of their own keep up.
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/limits.js [SITUATION ...] [--scale 1]
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import pg from "pg";

import { startRelay } from "../faults/rig/relay.js";
import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { addEndpoints } from "./made-up-endpoints.js";
import {
  dropDatabase,
  peakMebibytes,
  processorSeconds,
  startRoles,
  startServers,
  triggerMany,
} from "./setup.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  // Multiplies the large numbers, for a trial on a debug build.
  options: { scale: { type: "string", default: "1" } },
});
const scaled = (count) => Math.ceil(count * values.scale);
const HOURLY = { rate_limit_config: { max_requests: 1, duration_ms: 3_600_000 } };
const PATIENT = { timeout: 300_000 };

/** Counts what it takes. `answer` gets an event's payload, and gives a status. */
async function startCounter(answer = () => 200) {
  const counter = { taken: 0 };
  const server = createServer((request, response) => {
    let body = "";
    request.on("data", (chunk) => (body += chunk));
    request.on("end", async () => {
      const status = await answer(JSON.parse(body).data);
      counter.taken += Number(status === 200);
      response.writeHead(status).end();
    });
  });
  server.keepAliveTimeout = 0;
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  counter.url = `http://127.0.0.1:${server.address().port}`;
  counter.reaches = (count) => eventually(() => counter.taken >= count, PATIENT);
  counter.perSecond = async (seconds) => {
    const [before, started] = [counter.taken, performance.now()];
    await sleep(seconds * 1000);
    return ((counter.taken - before) * 1000) / (performance.now() - started);
  };
  return counter;
}

const roleOf = ({ roles }, name) => roles.findLast((role) => role.args[0] === name);

/** Once the sweep has met the new work, and PostgreSQL has tidied up after the filling. */
async function costAtRest({ hookhaul, servers }) {
  await Promise.all([sleep(12_000), hookhaul.query("VACUUM ANALYZE")]);
  const processes = {
    PostgreSQL: servers.postgres.child,
    dispatcher: roleOf(hookhaul, "dispatcher"),
    scheduler: roleOf(hookhaul, "scheduler"),
  };
  const sample = async () => ({
    ...(await hookhaul.query("SELECT pg_snapshot_xmax(pg_current_snapshot()) AS writes"))[0],
    ...Object.fromEntries(
      Object.entries(processes).map(([name, child]) => [name, processorSeconds(child)]),
    ),
  });
  const [before, seconds] = [await sample(), 15];
  const after = await sleep(seconds * 1000).then(sample);
  const rate = (name) => (after[name] - before[name]) / seconds;
  const shares = Object.keys(processes).map((name) => `${name} ${(rate(name) * 100).toFixed(1)}%`);
  return `${rate("writes").toFixed(1)} writes a second; of a core: ${shares.join(", ")}`;
}

/** An app whose endpoints have all used up their hour. */
async function spentApp({ hookhaul, api }, count) {
  const [app, counter] = [await api.createApp(), await startCounter()];
  await addEndpoints(hookhaul, app, count, counter.url, HOURLY);
  await hookhaul.query(`
    INSERT INTO limit_ledgers (endpoint_id, recent_starts)
    SELECT id, format('[[%s, 1]]', (extract(epoch FROM now()) * 1e6)::bigint)::jsonb FROM endpoints`);
  return { app, counter };
}

async function held(story, count) {
  const { app, counter } = await spentApp(story, count);
  await app.trigger();
  const dispatcher = roleOf(story.hookhaul, "dispatcher");
  const met = async () => (await dispatcher.metric("hookhaul_dispatcher_lanes")) >= count;
  await eventually(met, PATIENT);
  const isIdle = async () => (await dispatcher.metric("hookhaul_dispatcher_slots_in_use")) === 0;
  await eventually(isIdle, PATIENT);
  const cost = await costAtRest(story);

  const [{ id }] = (await app.get("/endpoints", { limit: 1 })).data;
  await app.patch(`/endpoints/${id}`, { rate_limit_config: null });
  const raised = performance.now();
  await counter.reaches(1);
  const noticed = `a lifted limit is noticed in ${Math.round(performance.now() - raised)} ms`;
  return `${count} endpoints: ${cost}; ${noticed}; dispatcher ${Math.round(peakMebibytes(dispatcher))} MiB`;
}

async function backlogRate(api, fields, events = 10_000) {
  const [app, counter] = [await api.createApp(), await startCounter()];
  const { id } = await app.addEndpoint(counter.url, fields);
  await triggerMany(app, events, 100);
  await counter.reaches(20);
  const rate = await counter.perSecond(3);
  await app.patch(`/endpoints/${id}`, { is_active: false });
  return Math.round(rate);
}

/** The deliveries a second to 1,000 keys, after `blocked` events of one key that is refused. */
async function keyedRate({ api }, fields, blocked = 0) {
  const counter = await startCounter(({ key }) => sleep(20, key === "blocked" ? 503 : 200));
  const app = await api.createApp();
  const { id } = await app.addEndpoint(counter.url, { max_concurrency: 32, ...fields });
  const send = async (count, keyOf) => {
    const events = Array.from({ length: 1000 }, (_, index) => keyOf(index)).map((key) => ({
      event_name: "order.created",
      ordering_key: key,
      payload: { key },
    }));
    for (let sent = 0; sent < count; sent += events.length) await app.triggerBatch(events);
  };
  await send(blocked, () => "blocked");
  await send(15_000, String);
  await counter.reaches(1000);
  const rate = await counter.perSecond(4);
  await app.patch(`/endpoints/${id}`, { is_active: false });
  return Math.round(rate);
}

const SITUATIONS = {
  nothing: costAtRest,
  "held-1000": (story) => held(story, 1000),
  "held-100000": (story) => held(story, scaled(100_000)),

  async scheduled(story) {
    const { hookhaul, api } = story;
    await addEndpoints(hookhaul, await api.createApp(), 1000, (await startCounter()).url);
    await hookhaul.query(
      `INSERT INTO work (id, app_id, endpoint_id, event_id, due_at, payload_bytes, event_name)
       SELECT delivery_id(event, number), app_id, id, event, now() + interval '1 day' + step * interval '1 s', 2, 'order.created'
       FROM (SELECT step, event_of(gen_random_uuid()) AS event FROM generate_series(1, $1::integer) AS step) AS later, endpoints`,
      [scaled(1000)],
    );
    return `${scaled(1000) * 1000} deliveries: ${await costAtRest(story)}`;
  },

  async "fan-out"({ hookhaul, api }) {
    const [app, counter, count] = [await api.createApp(), await startCounter(), scaled(100_000)];
    await addEndpoints(hookhaul, app, count, counter.url);
    await app.trigger();
    await counter.reaches(count);
    const peak = Math.round(peakMebibytes(roleOf(hookhaul, "dispatcher")));
    return `an event to ${count} endpoints: the dispatcher peaks at ${peak} MiB`;
  },

  async "beside-held"(story) {
    const { app } = await spentApp(story, scaled(100_000));
    const alone = await backlogRate(story.api, { ordered: true });
    const [, meanwhile] = await Promise.all([
      app.trigger(),
      backlogRate(story.api, { ordered: true }),
    ]);
    await sleep(10_000);
    const after = await backlogRate(story.api, { ordered: true });
    return `an ordered endpoint gets ${alone} a second alone, ${meanwhile} while the held work arrives, ${after} beside it`;
  },

  // Four minutes at 60 a second leave as many dead rows as this backlog does.
  async "open-transaction"({ hookhaul, api }) {
    const open = new pg.Client(hookhaul.databaseUrl);
    await open.connect();
    await open.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
    const [app, counter, past] = [await api.createApp(), await startCounter(), scaled(14_400)];
    await app.addEndpoint(counter.url, { ordered: true });
    await triggerMany(app, past + 5000, 100);
    await counter.reaches(past);
    const rate = await counter.perSecond(3);
    await open.end();
    return `after ${past} deliveries an ordered endpoint can take ${Math.round(rate)} a second`;
  },

  async "slow-database"({ hookhaul, api }) {
    const relay = Object.assign(await startRelay(hookhaul.databaseUrl), { latency: 10 });
    const dispatcher = roleOf(hookhaul, "dispatcher");
    await dispatcher.stop();
    await hookhaul.startAgain(dispatcher, { DATABASE_URL: relay.url });
    const ordered = await backlogRate(api, { ordered: true });
    const ten = await backlogRate(api, { max_concurrency: 10 });
    return `with 20 ms a round trip: ordered ${ordered} a second, max_concurrency 10 ${ten}`;
  },

  async "many-limited"({ hookhaul, api }) {
    const [app, counter, count] = [await api.createApp(), await startCounter(), scaled(1000)];
    const limit = { rate_limit_config: { max_requests: 2, duration_ms: 1000 } };
    await addEndpoints(hookhaul, app, count, counter.url, limit);
    await triggerMany(app, 60, 100);
    await counter.reaches(count * 8);
    const share = (await counter.perSecond(20)) / (count * 2);
    return `${count} endpoints at 2 a second reach ${(share * 100).toFixed(1)}% of that`;
  },

  async "by-key"(story) {
    const byKey = { ordered: true, order_by: "key", retry_delays: ["1h"] };
    const plain = await keyedRate(story, {});
    const keyed = await keyedRate(story, byKey);
    const behind = await keyedRate(story, byKey, scaled(100_000));
    const share = (rate) => `${rate} (${Math.round((rate / plain) * 100)}%)`;
    return `32 at once, 20 ms each: unordered ${plain} a second, by key ${share(keyed)}, behind a blocked key ${share(behind)}`;
  },

  async waits({ hookhaul, api }) {
    const lateness = [];
    const waits = Array.from({ length: 40 }, (_, index) => 1000 + index * 347);
    for (const wait of waits) {
      let dueAt;
      const counter = await startCounter(({ scheduledAt }) => {
        lateness.push(Date.now() - (dueAt ?? scheduledAt));
        const isFirst = dueAt === undefined;
        dueAt = Date.now() + wait;
        return isFirst ? 503 : 200;
      });
      const app = await api.createApp();
      await app.addEndpoint(counter.url, { retry_delays: [`${wait}ms`] });
      const scheduledAt = Date.now() + wait;
      const deliver_at = new Date(scheduledAt).toISOString();
      await app.post("/trigger", { event_name: "due", payload: { scheduledAt }, deliver_at });
    }
    await eventually(() => lateness.length >= 2 * waits.length, PATIENT);
    const found = await roleOf(hookhaul, "scheduler").metric("hookhaul_sweep_found_total");
    const range = `${Math.min(...lateness)} to ${Math.max(...lateness)} ms late`;
    return `${lateness.length} schedules and retries of 1 to 15 s: ${range}; the sweep found ${found}`;
  },
};

try {
  const names = positionals.length > 0 ? positionals : Object.keys(SITUATIONS);
  const unknown = names.find((name) => !(name in SITUATIONS));
  if (unknown) throw new Error(`${unknown} is none of ${Object.keys(SITUATIONS).join(", ")}`);
  const servers = await startServers();
  for (const name of names) {
    const { hookhaul, api } = await startRoles(servers);
    console.log(`${name}: ${await SITUATIONS[name]({ hookhaul, api, servers })}`);
    await Promise.all(hookhaul.roles.map((role) => role.stop()));
    await dropDatabase(servers, hookhaul);
  }
} finally {
  await cleanUp();
}
process.exit();
