import assert from "node:assert/strict";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { test } from "node:test";

import { eventually, freePort, install, startTcpReceiver } from "../support/index.js";
import { subscriber } from "./subscriber.js";

/** An address for the server at `url`, where nothing listens until `comeUp`. */
async function notUpYet(url) {
  const [server, port] = [new URL(url), await freePort()];
  const forward = (socket) =>
    pipeline(socket, connect(server.port, server.hostname), socket, () => {});
  return {
    url: Object.assign(new URL(url), { port }).href,
    comeUp: () => startTcpReceiver(forward, { port }),
  };
}

async function assertAliveButNotReady(role) {
  await role.until(async () => assert.equal((await role.probe("/healthz")).status, 200));
  assert.equal((await role.probe("/readyz")).status, 503);
}

test("migrate makes the schema without a broker, and may be run again", async () => {
  const hookhaul = await install();
  const { url } = await notUpYet(hookhaul.broker.url);

  for (const run of ["first", "second"]) {
    const { code, stderr } = await hookhaul.run(["migrate"], { AMQP_URL: url });
    assert.equal(code, 0, `${run} run: ${stderr}`);
    assert.deepEqual(await hookhaul.query("SELECT * FROM events"), []);
  }
});

test("a role waits for a database that is not up yet, and says so", async () => {
  const hookhaul = await install();
  const database = await notUpYet(hookhaul.databaseUrl);
  const role = await hookhaul.launch("all", { DATABASE_URL: database.url });
  await role.logged(/WARN.*(database|PostgreSQL)/i);
  await assertAliveButNotReady(role);

  await database.comeUp();
  const { app } = await subscriber((await role.ready()).api);
  assert.equal((await app.deliver()).status, "delivered");
});

test("before the broker is up, ingest accepts and a dispatcher waits", async () => {
  const hookhaul = await install();
  const broker = await notUpYet(hookhaul.broker.url);
  const [ingest, dispatcher] = await Promise.all([
    hookhaul.start("ingest", { AMQP_URL: broker.url }),
    hookhaul.launch("dispatcher", { AMQP_URL: broker.url }),
    hookhaul.launch("scheduler", { AMQP_URL: broker.url }),
  ]);
  const { app, receiver } = await subscriber(ingest.api);
  const event = await app.trigger();
  await assertAliveButNotReady(dispatcher);

  await broker.comeUp();
  await dispatcher.ready();
  assert.equal((await receiver.received())[0].id, event.event_id);
  await eventually(async () => (await hookhaul.broker.queue("ingest")).consumerCount > 0);
});

test("in one process, a first attempt does not wait for the broker", async () => {
  const hookhaul = await install();
  const broker = await notUpYet(hookhaul.broker.url);
  const role = await hookhaul.start("all", { AMQP_URL: broker.url });

  const { app } = await subscriber(role.api);
  assert.equal((await app.deliver()).status, "delivered");
  assert.equal(await role.metric("hookhaul_broker_up"), 0);
});

test("a role that is still waiting stops cleanly when told to", async () => {
  const hookhaul = await install();
  const { url } = await notUpYet(hookhaul.databaseUrl);
  const role = await hookhaul.launch("all", { DATABASE_URL: url });
  await assertAliveButNotReady(role);

  assert.deepEqual(await role.stop(), { code: 0, signal: null });
});
