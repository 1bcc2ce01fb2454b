// How long a healthy endpoint waits beside endpoints that hang, and how closely a rate limit is kept.
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/isolation.js [--seconds 70] ...
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { cleanUp } from "../support/cleanup.js";
import { startReceiver } from "../support/receiver.js";
import { latencyOf, peakMemory, startRoles, startServers, triggerMany } from "./setup.js";

// 70 s sees the hung requests time out twice, and the first retries come due.
const DEFAULTS = { hung: 200, slow: 20, backlog: 100_000, seconds: 70, rate: 50, limit: 20 };
const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: "string" }]));
const { hung, slow, backlog, seconds, rate, limit } = {
  ...DEFAULTS,
  ...parseArgs({ options }).values,
};

async function isolation(servers) {
  const { hookhaul, api } = await startRoles(servers);
  console.log(`A healthy endpoint, from trigger to arrival, at ${rate} events a second`);
  const latency = await latencyOf(api);
  console.log(`  alone: ${await latency(rate, 10)}`);

  const app = await api.createApp();
  const [never, late] = [
    await startReceiver(() => {}),
    await startReceiver(() => sleep(20_000, 200)),
  ];
  for (let made = 0; made < hung; made += 1) await app.addEndpoint(never.url);
  for (let made = 0; made < slow; made += 1) await app.addEndpoint(late.url);
  await triggerMany(app, Math.ceil(backlog / (Number(hung) + Number(slow))));
  const neighbours = `${hung} that never answer, ${slow} that take 20 s, and a backlog of ${backlog}`;
  console.log(`  beside ${neighbours}: ${await latency(rate, seconds)}`);
  console.log(`  requests to those: ${never.requests.length} and ${late.requests.length}`);
  console.log(`  ${peakMemory(hookhaul)}`);
  await Promise.all(hookhaul.roles.map((role) => role.kill()));
}

function mostInOneSecond(times) {
  const within = (start) => times.filter((time) => time >= start && time < start + 1000).length;
  return Math.max(...times.map(within));
}

async function rateLimit(servers) {
  const { hookhaul, api } = await startRoles(servers);
  await hookhaul.start("dispatcher");
  const app = await api.createApp();
  const receiver = await startReceiver();
  const config = { max_requests: Number(limit), duration_ms: 1000 };
  await app.addEndpoint(receiver.url, { rate_limit_config: config });
  // In several commits, whose tickets reach both dispatchers.
  for (let second = 0; second < 30; second += 1) await triggerMany(app, limit);
  await app.drained({ timeout: 600_000 });

  const arrivals = receiver.requests.map(({ at }) => at);
  // Whole windows only: the last one's requests come at its start.
  const achieved = ((arrivals.length - limit) * 1000) / (arrivals.at(-limit) - arrivals[0]);
  const dispatchers = hookhaul.roles.filter(({ args }) => args[0] === "dispatcher");
  const shares = await Promise.all(dispatchers.map((one) => one.metric("hookhaul_attempts_total")));
  console.log(
    `A limit of ${limit} a second, with two dispatchers (sending ${shares.join(" and ")})`,
  );
  console.log(
    `  ${achieved.toFixed(1)} a second; most in any second: ${mostInOneSecond(arrivals)}`,
  );
}

try {
  const servers = await startServers();
  await isolation(servers);
  await rateLimit(servers);
} finally {
  await cleanUp();
}
process.exit();
