// For a long run, or another order: MIX_SECONDS=300 MIX_SEED=7 tests/run.sh faults/random-mix.test.js
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  install,
  overHttp,
  relayDatabase,
  startPostgres,
  startRabbitmq,
  startRoles,
} from "./rig/index.js";
import { Mix, MIX_SECONDS, MIX_SEED } from "./rig/mix.js";

test(`faults, edits, replays and cleanups in the order of seed ${MIX_SEED}`, async (t) => {
  const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
  const hookhaul = await install({ RETRY_DELAYS: "500ms,2s" }, { postgres, rabbitmq });
  const relay = await relayDatabase(hookhaul);
  const { app, ledger } = await startRoles(hookhaul);
  const [ingest] = await Promise.all(
    ["ingest", "dispatcher", "scheduler"].map((role) => hookhaul.start(role)),
  );

  const mix = new Mix({ hookhaul, postgres, rabbitmq, relay, app, ledger });
  await mix.addOtherKinds();
  await mix.start(overHttp(app, app.via(ingest.api)));
  await mix.run(t, MIX_SECONDS);
  await mix.finish(t);
  assert.equal(hookhaul.roles.filter((role) => !role.exit).length, 6);
});
