import assert from "node:assert/strict";
import { test } from "node:test";

import { hookhaulBinary, install, sentBy } from "../faults/rig/index.js";
import { finish, formatOf, migrate, reportsFormat, stopCleanly } from "./database.js";
import { FORMAT, previous, startRoles } from "./releases.js";
import { Traffic } from "./traffic.js";

test("an upgrade, a rollback, the upgrade again and its finish go unnoticed", async (t) => {
  const hookhaul = await install({ RETRY_DELAYS: "500ms" });
  let old = await startRoles(hookhaul, previous.binary);
  const traffic = await Traffic.start(hookhaul, old[0]);
  const bringIn = async (binary) => {
    const roles = await startRoles(hookhaul, binary);
    traffic.admit(roles[0]);
    await traffic.account.receiver.received(1, { where: sentBy(roles[1]) });
    await traffic.flowing();
    return roles;
  };
  const takeOut = async (roles) => {
    await traffic.dismiss(roles[0]);
    await stopCleanly(...roles);
    await traffic.flowing();
  };
  await traffic.flowing();

  await migrate(hookhaul);
  await traffic.flowing();

  let current = await bringIn(hookhaulBinary);
  for (const role of current) await reportsFormat(role, previous.format);
  await takeOut(current);

  // A rollback starts the old release anew, on the migrated database.
  const restarted = await bringIn(previous.binary);
  await takeOut(old);
  old = restarted;

  current = await bringIn(hookhaulBinary);
  await takeOut(old);
  assert.equal(await formatOf(hookhaul), previous.format);

  await finish(hookhaul);
  await traffic.flowing();
  for (const role of current) await reportsFormat(role, FORMAT);
  await traffic.finish(t);
});
