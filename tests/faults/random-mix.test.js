// For a long run, or another order: MIX_SECONDS=1200 MIX_SEED=7 node --test faults/random-mix.test.js
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  refusingFirst,
  startPostgres,
  startRabbitmq,
  relayDatabase,
  startRoles,
} from "./rig/index.js";
import { batched, polled, throughAmqp, throughSqs, transformed } from "./rig/bridges.js";
import { chores } from "./rig/mix-chores.js";
import { faults } from "./rig/mix-faults.js";
import { Random } from "./rig/random.js";

const { MIX_SEED = "1", MIX_SECONDS = "30" } = process.env;

/** Takes steps in the seed's order until the time is up, and counts them by name. */
async function perform(steps, story, random) {
  const deadline = performance.now() + MIX_SECONDS * 1000;
  const counts = {};
  for (const name of random.rounds(Object.keys(steps))) {
    if (performance.now() > deadline) return counts;
    console.log(`${new Date().toISOString()} ${name}`);
    await steps[name]({ ...story, random });
    counts[name] = (counts[name] ?? 0) + 1;
    await sleep(random.between(500, 3000));
  }
}

test(`faults, edits, replays and cleanups in the order of seed ${MIX_SEED}`, async (t) => {
  const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
  const hookhaul = await install({ RETRY_DELAYS: "500ms,2s" }, { postgres, rabbitmq });
  const relay = await relayDatabase(hookhaul);
  const { app, ledger } = await startRoles(hookhaul);
  const [ingest] = await Promise.all(
    ["ingest", "dispatcher", "scheduler"].map((role) => hookhaul.start(role)),
  );
  const endpoints = [
    await ledger.addEndpoint({ max_retries: 32 }),
    await ledger.addEndpoint({ max_retries: 32, answer: refusingFirst() }),
    await ledger.addEndpoint({ max_retries: 32, max_concurrency: 10 }),
  ];
  for (const bridge of [transformed, batched, throughAmqp, throughSqs]) {
    endpoints.push(await ledger.addEndpoint({ max_retries: 32, bridge }));
  }
  // The chores leave it alone, since it takes no headers.
  await ledger.addEndpoint({ max_retries: 32, bridge: polled });
  const http = new Load(ledger, [overHttp(app, app.via(ingest.api))], { perSecond: 10 });
  const amqp = new Load(ledger, [overAmqp(app, hookhaul.broker)], { perSecond: 5 });
  await http.flowing();

  const story = { hookhaul, postgres, rabbitmq, relay, app, ledger, endpoints, http, amqp };
  const done = await Promise.all([
    perform(faults, story, new Random(`faults ${MIX_SEED}`)),
    perform(chores, story, new Random(`chores ${MIX_SEED}`)),
  ]);
  for (const counts of done) t.diagnostic(JSON.stringify(counts));

  await Promise.all([http.stop(), amqp.stop()]);
  await eventually(async () => {
    const tasks = await app.list("/deliveries/replay");
    assert.ok(tasks.every(({ status }) => status === "completed"));
  });
  await http.finish(t);
  assert.equal(hookhaul.roles.filter((role) => !role.exit).length, 6);
});
