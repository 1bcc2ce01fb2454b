// What a quiet app gets beside each of `nuisances.js`, or those named, and then beside all at once:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/fairness.js [NAME... | all]
import { once } from "node:events";
import { Worker } from "node:worker_threads";

import { cleanUp } from "../support/cleanup.js";
import { startReceiver } from "../support/receiver.js";
import { NUISANCES } from "./nuisances.js";
import { latencyOf, peakMemory, startRoles, startServers } from "./setup.js";

const [RATE, SECONDS, IN_ORDER] = [50, 8, 500];

async function orderedRate(api) {
  const [app, receiver] = [await api.createApp(), await startReceiver()];
  await app.addEndpoint(receiver.url, { ordered: true });
  await app.triggerBatch(Array(IN_ORDER).fill({ event_name: "a", payload: {} }));
  const requests = await receiver.received(IN_ORDER, { timeout: 600_000 });
  return Math.round(((IN_ORDER - 1) * 1000) / (requests.at(-1).at - requests[0].at));
}

async function beside(servers, names) {
  const { hookhaul, api } = await startRoles(servers);
  const { url: amqpUrl, prefix } = hookhaul.broker;
  const workerData = { names, url: api.url, key: api.key, amqpUrl, prefix };
  const latency = await latencyOf(api);
  await latency(RATE, 0.2);
  const worker = new Worker(new URL("nuisances.js", import.meta.url), { workerData });
  await once(worker, "message");

  const seen = `${await latency(RATE, SECONDS)}; ${await orderedRate(api)} a second in order`;
  const memory = peakMemory(hookhaul);
  await worker.terminate();
  await Promise.all(hookhaul.roles.map((role) => role.kill()));
  await hookhaul.broker.removeTopology(hookhaul.delays);
  return `${seen}; ${memory}`;
}

const servers = await startServers();
const all = Object.keys(NUISANCES);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : ["alone", ...all, "all"]) {
  console.log(`${name}: ${await beside(servers, { alone: [], all }[name] ?? [name])}`);
}
await cleanUp();
