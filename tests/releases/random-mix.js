// The random mix across an upgrade and a failover. It is too long for every run:
//   MIX_SECONDS=400 tests/run.sh releases/random-mix.js
import { test } from "node:test";

import {
  hookhaulBinary,
  install,
  Ledger,
  overHttp,
  relayDatabase,
  startPostgres,
  startRabbitmq,
} from "../faults/rig/index.js";
import { Mix, MIX_SECONDS, MIX_SEED } from "../faults/rig/mix.js";
import { finish, stopCleanly } from "./database.js";
import { previous, startRoles } from "./releases.js";

test(`seed ${MIX_SEED}, with both releases, after the finish and after a failover`, async (t) => {
  const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
  const standby = await postgres.startStandby({ synchronous: true });
  const hookhaul = await install({ RETRY_DELAYS: "500ms,2s" }, { postgres, rabbitmq });
  const relay = await relayDatabase(hookhaul);

  const [old] = await startRoles(hookhaul, previous.binary);
  const app = await old.api.createApp();
  const ledger = new Ledger(app);
  const mix = new Mix({ hookhaul, postgres, rabbitmq, relay, app, ledger });
  let publish = overHttp(app);
  await mix.start((...event) => publish(...event));

  const [current] = await startRoles(hookhaul, hookhaulBinary);
  mix.app = ledger.app = app.via(current.api);
  publish = overHttp(app, mix.app);
  await mix.run(t, MIX_SECONDS / 3);

  const [replica] = await startRoles(hookhaul, hookhaulBinary);
  publish = overHttp(mix.app, app.via(replica.api));
  await stopCleanly(...hookhaul.roles.filter((role) => !role.exit && role.binary === old.binary));
  await finish(hookhaul);
  await mix.http.flowing();
  await mix.addOtherKinds();
  await mix.run(t, MIX_SECONDS / 3);

  await ledger.fault(() => postgres.kill());
  await standby.promote();
  relay.target = new URL(standby.url);
  mix.postgres = standby;
  await mix.run(t, MIX_SECONDS / 3);
  await mix.finish(t);
});
