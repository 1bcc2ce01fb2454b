// How soon each role is ready once its servers are, and its memory while it has nothing to do.
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/idle.js
import { setTimeout as sleep } from "node:timers/promises";

import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { peakMemory, startServers } from "./setup.js";

const hookhaul = await install({}, await startServers());
for (const name of ["ingest", "dispatcher", "scheduler"]) {
  const start = performance.now();
  await hookhaul.start(name);
  const chores =
    hookhaul.roles.length === 1 ? ", with the first migration and declaring the queues" : "";
  console.log(`${name} was ready in ${Math.round(performance.now() - start)} ms${chores}`);
}
await sleep(15_000);
console.log(peakMemory(hookhaul));
await cleanUp();
