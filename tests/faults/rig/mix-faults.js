// The faults of the random mix. Each returns as soon as what it broke is back, without waiting for
// Hookhaul to recover, so that the next one falls into that recovery.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { consuming, purgeTickets, raiseMemoryAlarm } from "./broker-faults.js";

// Some outages are shorter than a lease or a database timeout, and some longer.
const outage = (random) => sleep(random.between(500, 14_000));

function someRole({ hookhaul, random }, name) {
  const running = hookhaul.roles.filter((role) => !role.exit);
  return random.pick(running.filter((role) => !name || role.args[0] === name));
}

export const faults = {
  async "kill a dispatcher"(story) {
    const role = someRole(story, "dispatcher");
    await story.ledger.fault(() => role.kill());
    await story.hookhaul.startAgain(role);
  },

  async "kill an ingest"(story) {
    const role = someRole(story, "ingest");
    await role.kill();
    await story.hookhaul.startAgain(role);
  },

  async "kill a scheduler"(story) {
    const role = someRole(story, "scheduler");
    await role.kill();
    await story.hookhaul.startAgain(role);
  },

  async "restart a role"(story) {
    const role = someRole(story);
    assert.equal((await role.stop()).code, 0, role.stderr.slice(-2000));
    await story.hookhaul.startAgain(role);
  },

  async "freeze a dispatcher"(story) {
    const role = someRole(story, "dispatcher");
    await story.ledger.fault(() => role.signal("SIGSTOP"));
    await outage(story.random);
    role.signal("SIGCONT");
  },

  async "crash the database"({ ledger, postgres }) {
    await ledger.fault(() => postgres.kill());
    await postgres.start();
  },

  async "freeze the database"({ ledger, postgres, random }) {
    await ledger.fault(() => postgres.freeze());
    await outage(random);
    postgres.thaw();
  },

  async "cut the database's connections"({ ledger, relay }) {
    await ledger.fault(() => relay.cutAll());
  },

  async "restart the broker"({ rabbitmq }) {
    await rabbitmq.restart();
  },

  async "wipe the broker"({ hookhaul, rabbitmq, ledger, amqp }) {
    // What only the broker holds is not yet ours to keep.
    await amqp.stop();
    await ledger.caughtUp({ timeout: 120_000 });
    await rabbitmq.wipe();
    await rabbitmq.start();
    await consuming(hookhaul.broker);
    amqp.start();
  },

  async "block the broker"({ rabbitmq, random }) {
    const clearAlarm = await raiseMemoryAlarm(rabbitmq);
    await outage(random);
    await clearAlarm();
  },

  async "purge the queues"({ hookhaul }) {
    await purgeTickets(hookhaul);
  },
};
