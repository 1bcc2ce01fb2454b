import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  startPostgres,
  startRoles,
  waitingRetries,
} from "./rig/index.js";

test("PostgreSQL crashes: nothing is acknowledged meanwhile, and nothing is lost", async (t) => {
  const postgres = await startPostgres();
  const story = await startRoles(await install({ RETRY_DELAYS: "2s" }, { postgres }));
  const { hookhaul, ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)]);
  await load.flowing();
  const retries = await waitingRetries(ingest.api);

  await ledger.fault(() => postgres.kill());
  retries.endpoint.answer = 200;
  await assert.rejects(overHttp(app)({}, "during-the-outage"), ({ answer }) => {
    assert.equal(answer.body.code, "unavailable");
    return answer.status === 503;
  });
  for (const role of hookhaul.roles) {
    await eventually(async () => (await role.probe("/readyz")).status === 503);
    assert.equal((await role.probe("/healthz")).status, 200);
  }
  await load.more();

  await postgres.start();
  t.diagnostic(`caught up ${await ledger.caughtUp()} s after its return`);
  await Promise.all(hookhaul.roles.map((role) => role.ready()));
  await load.flowing();
  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.equal((await hookhaul.broker.queue("ingest.rejected")).messageCount, 0);
});
