import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { install, Load, overHttp, startDispatcher, startRoles } from "./rig/index.js";

// A lease lasts 10 s, and the sweep notices a lapsed one within 7 s more.
const LONGER_THAN_A_LEASE_MS = 19_000;

test("an answer that takes longer than a lease causes no repeat", async (t) => {
  const { hookhaul, app, ledger } = await startRoles(await install());
  await startDispatcher(hookhaul);
  await ledger.addEndpoint({
    answer: ({ serial }) => (serial <= 3 ? sleep(LONGER_THAN_A_LEASE_MS, 200) : 200),
    timeout_seconds: 60,
  });
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  await load.flowing();
  await load.finish(t);
});
