import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  Gate,
  install,
  Load,
  overHttp,
  startRabbitmq,
  startReceiver,
  startRoles,
  waitingRetries,
} from "./rig/index.js";
import { raiseMemoryAlarm, RECOVERY } from "./rig/broker-faults.js";

const rabbitmq = await startRabbitmq();

/** Waits until a role's metrics name this alarm, or none. */
function shows(role, alarm) {
  return role.until(async () => {
    for (const reason of ["memory", "disk", "other"]) {
      assert.equal(
        await role.metric("hookhaul_broker_blocked", { reason }),
        Number(reason === alarm),
      );
    }
    assert.equal(await role.metric("hookhaul_broker_up", { link: "tickets" }), Number(!alarm));
  });
}

test("a role with nothing to publish still tells of a disk alarm, and of its end", async () => {
  const dispatcher = await (await install({}, { rabbitmq })).start("dispatcher");
  await shows(dispatcher, undefined);

  await rabbitmq.ctl("set_disk_free_limit", "1000000GB");
  await shows(dispatcher, "disk");
  const { status, text } = await dispatcher.probe("/readyz");
  assert.equal(status, 503);
  assert.match(text, /RabbitMQ blocks publishers.*disk/);

  await rabbitmq.ctl("set_disk_free_limit", "50MB");
  await shows(dispatcher, undefined);
  await dispatcher.ready();
  await dispatcher.stop();
});

test("a memory alarm that blocks publishers holds up neither accepting nor recording", async (t) => {
  const story = await startRoles(await install({ RETRY_DELAYS: "2s" }, { rabbitmq }));
  const { ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  await load.flowing();
  const retries = await waitingRetries(ingest.api);
  const gate = new Gate(() => 503).shut();
  const other = await ingest.api.createApp();
  await other.addEndpoint((await startReceiver(gate.answer)).url, { timeout_seconds: 60 });
  const [inFlight] = (await other.trigger()).delivery_ids;
  await gate.holding(1);

  const clearAlarm = await raiseMemoryAlarm(rabbitmq);
  await eventually(async () => /blocked/.test(await rabbitmq.ctl("list_connections", "state")));
  gate.open();
  await eventually(async () => (await other.attempts(inFlight)).length > 0);
  await load.more(100);
  await shows(ingest, "memory");

  await clearAlarm();
  retries.endpoint.answer = 200;
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after the alarm cleared`);

  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(load.refusals, []);
});
