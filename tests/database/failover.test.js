import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  query,
  startPostgres,
  startRoles,
  startTcpReceiver,
} from "../faults/rig/index.js";
import { at, untilWaitingFor } from "./servers.js";

const body = { event_name: "order.created", payload: {} };

/** Three roles under load. The primary comes last in their URL, after a silent host and its standby. */
async function startStory() {
  const primary = await startPostgres();
  const standby = await primary.startStandby({ synchronous: true });
  const silent = new URL((await startTcpReceiver(() => {})).url);
  const hookhaul = await install({}, { postgres: primary });
  hookhaul.settings.DATABASE_URL = at(hookhaul.databaseUrl, silent, standby, primary);
  const { ingest, app, ledger } = await startRoles(hookhaul);
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)]);
  await load.flowing();
  const bystander = await ingest.api.createApp();
  await bystander.trigger();
  return { primary, standby, hookhaul, ledger, load, bystander };
}

/** Promotes the standby, and waits for a trigger to succeed, which goes to an app of its own. */
async function promote(t, standby, bystander) {
  await standby.promote();
  const promoted = performance.now();
  await eventually(() => bystander.trigger(), { what: "a trigger on the new primary" });
  t.diagnostic(
    `a trigger succeeded ${Math.round(performance.now() - promoted)} ms after promotion`,
  );
}

async function assertCarriesOn(t, { hookhaul, load }) {
  await Promise.all(hookhaul.roles.map((role) => role.ready()));
  await load.flowing();
  await load.finish(t);
  assert.equal((await hookhaul.broker.queue("ingest.rejected")).messageCount, 0);
}

test("the primary is killed and its standby promoted: nothing acknowledged is lost", async (t) => {
  const story = await startStory();
  const { primary, standby, ledger, bystander } = story;

  await ledger.fault(() => primary.kill());
  await promote(t, standby, bystander);
  await assertCarriesOn(t, story);
});

test("a frozen primary is left as soon as there is another, and for good", async (t) => {
  const story = await startStory();
  const { primary, standby, hookhaul, ledger, bystander } = story;

  // A call that is left to its deadline gets a 503. This one is given up, and made again.
  let caught;
  await ledger.fault(async () => {
    standby.freeze();
    caught = bystander.request("POST", "/trigger", { body });
    await untilWaitingFor(hookhaul.databaseUrl, "SyncRep");
    primary.freeze();
    standby.thaw();
  });
  await promote(t, standby, bystander);
  const { status, text } = await caught;
  assert.equal(status, 200, text);
  for (const role of hookhaul.roles) await role.logged(/has a new primary/);
  await assertCarriesOn(t, story);

  // It comes back believing that it is the primary, and with nothing to stop its commits.
  primary.thaw();
  await query(primary.url, "ALTER SYSTEM RESET synchronous_standby_names");
  await query(primary.url, "SELECT pg_reload_conf()");
  await standby.stop();
  assert.equal((await bystander.request("POST", "/trigger", { body })).status, 503);
  await standby.start();
  await eventually(() => bystander.trigger());
});
