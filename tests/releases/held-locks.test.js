import assert from "node:assert/strict";
import { test } from "node:test";

import { install } from "../support/index.js";
import { holdEveryTable, queuedForLock, stopCleanly } from "./database.js";
import { previous } from "./releases.js";
import { Traffic } from "./traffic.js";

test("behind a long transaction, neither the migration nor the finish holds up the traffic", async (t) => {
  const hookhaul = await install({ RETRY_DELAYS: "500ms" });
  const old = await hookhaul.start("all", {}, { binary: previous.binary });
  const traffic = await Traffic.start(hookhaul, old);
  const behindLocks = async (...flags) => {
    const release = await holdEveryTable(hookhaul);
    const command = await hookhaul.launch(["migrate", ...flags]);
    await queuedForLock(hookhaul, 3);
    await traffic.flowing();
    await command.logged(/waiting for a lock/);
    await release();
    assert.equal((await command.exited).code, 0, command.output);
    await traffic.flowing();
  };

  await behindLocks();
  traffic.admit(await hookhaul.start("all"));
  await traffic.dismiss(old);
  await stopCleanly(old);
  await traffic.flowing();
  await behindLocks("--finish");
  await traffic.finish(t);
});
