// The longest that an event takes from trigger to arrival during each stage of an upgrade, on a long history.
// BESIDE is the release before:
//   HOOKHAUL_BIN=target/release/hookhaul BESIDE=path/to/older node tests/benchmarks/upgrade.js [DELIVERIES]
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { install } from "../support/installation.js";
import { ENDPOINTS, makeUpHistory } from "./made-up-history.js";
import { latencyOf, startServers } from "./setup.js";

const [RATE, SECONDS] = [100, 6];
const older = { binary: resolve(process.env.BESIDE) };

const hookhaul = await install({}, await startServers());
const old = await hookhaul.start("all", {}, older);
const app = await old.api.createApp();
for (let made = 0; made < ENDPOINTS; made += 1) await app.addEndpoint("http://127.0.0.1:9");
await makeUpHistory(hookhaul, Number(process.argv[2] ?? 500_000));
for (const chore of ["TRUNCATE tallies", "VACUUM ANALYZE", "CHECKPOINT"])
  await hookhaul.query(chore);

async function during(name, latency, act) {
  const [seen] = await Promise.all([latency(RATE, SECONDS), sleep(1000).then(act)]);
  console.log(`${name}: ${seen}`);
}
const command = (...args) =>
  hookhaul.run(args).then(({ code, stderr }) => assert.equal(code, 0, stderr));

const throughOld = await latencyOf(old.api);
await throughOld(RATE, 1);
await during("nothing", throughOld, () => {});
await during("migrate", throughOld, () => command("migrate"));

const throughNew = await latencyOf((await hookhaul.start("all")).api);
await old.stop();
await throughNew(RATE, 1);
await during("migrate --finish", throughNew, () => command("migrate", "--finish"));
await during("the first partitions", throughNew, () =>
  eventually(async () =>
    (await hookhaul.query("TABLE partitions")).some((it) => it.state === "ready"),
  ),
);
await cleanUp();
