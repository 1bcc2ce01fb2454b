// PostgreSQL shows a commit whose wait for the standby was cut short, and even calls it a success.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, query, startPostgres } from "../support/index.js";
import { at, waitingFor } from "./servers.js";

const primary = await startPostgres();
const standby = await primary.startStandby({ synchronous: true });
const hookhaul = await install({}, { postgres: primary });
const app = await (await hookhaul.start("ingest")).api.createApp();
await app.trigger();
await standby.stop();

const waiting = () => waitingFor(hookhaul.databaseUrl, "SyncRep");
const stored = async (name) => (await app.list("/messages", { event_name: name })).length;
const trigger = (name, key) =>
  app.request("POST", "/trigger", {
    body: { event_name: name, payload: {} },
    headers: key && { "idempotency-key": key },
  });

/** Calls `interrupt` on every commit that waits for the standby, until `request` has its answer. */
async function interrupting(interrupt, request) {
  let answer = null;
  request.then((given) => (answer = given));
  return eventually(async () => {
    for (const pid of await waiting()) await query(primary.url, `SELECT ${interrupt}(${pid})`);
    return answer;
  });
}

for (const interrupt of ["pg_cancel_backend", "pg_terminate_backend"]) {
  test(`a commit ended by ${interrupt} is not acknowledged, though it is stored`, async () => {
    assert.equal((await interrupting(interrupt, trigger(interrupt))).status, 503);
    assert.equal(await stored(interrupt), 1);
  });

  test(`nor is the repeat of its idempotency key, after ${interrupt}`, async () => {
    const name = `keyed.${interrupt}`;
    for (let tries = 0; tries < 2; tries += 1) {
      assert.equal((await interrupting(interrupt, trigger(name, name))).status, 503);
      assert.equal(await stored(name), 1);
    }
  });
}

test("a commit that outwaits every timeout is refused, and leaves no session behind", async () => {
  assert.equal((await trigger("patient", "patient")).status, 503);
  await eventually(async () => assert.deepEqual(await waiting(), []));
});

test("once the standby is back the repeat is acknowledged, and survives a failover", async () => {
  await standby.start();
  const { status, body } = await trigger("patient", "patient");
  assert.equal(status, 200);
  await primary.kill();
  await standby.promote();
  const moved = at(hookhaul.databaseUrl, standby);
  const { api } = await hookhaul.start("ingest", { DATABASE_URL: moved });
  const events = await app.via(api).list("/messages", { event_name: "patient" });
  assert.deepEqual(
    events.map((event) => event.event_id),
    [body.event_id],
  );
});
