import assert from "node:assert/strict";
import { test } from "node:test";

import { Hopeless } from "../support/eventually.js";
import { eventually, install, query, startPostgres, startReceiver } from "../support/index.js";
import { at, hold, reports, untilWaitingFor } from "./servers.js";

const SERVERS = ["primary", "standby"];

const primary = await startPostgres();
const standby = await primary.startStandby({ config: { max_standby_streaming_delay: 0 } });
const hookhaul = await install({}, { postgres: primary });
const readUrl = at(hookhaul.databaseUrl, standby);
hookhaul.settings.DATABASE_READ_URL = readUrl;
const reader = await hookhaul.start("ingest");
const writer = await hookhaul.start("ingest");
const app = await reader.api.createApp();
await hookhaul.query("CREATE TABLE scratch AS SELECT 1 AS row");

const list = () => app.list("/messages");
const analytics = () => app.get("/analytics");
const pause = () => query(standby.url, "SELECT pg_wal_replay_pause()");
const resume = () => query(standby.url, "SELECT pg_wal_replay_resume()");

/** Which servers answered the queries of `read`. */
async function serving(read) {
  const counts = () =>
    Promise.all(
      SERVERS.map((server) => reader.metric("hookhaul_database_reads_total", { server })),
    );
  const before = await counts();
  await read();
  const after = await counts();
  return SERVERS.filter((_, index) => after[index] > before[index]).join();
}

const untilServedBy = (server, read = list) =>
  eventually(async () => assert.equal(await serving(read), server));

/** Makes an event through one replica, and requires it in the other's next list. */
async function assertSeenAtOnce() {
  const { event_id: id } = await app.via(writer.api).trigger();
  assert.ok((await list()).some((event) => event.event_id === id));
}

test("lists, searches and analytics go to the standby", async () => {
  await app.trigger("order.created", { customer: "Müller" });
  const sought = {
    payload_contains: "müller",
    since: new Date(Date.now() - 3600_000).toISOString(),
  };
  const search = async () => assert.equal((await app.list("/messages", sought)).length, 1);
  for (const read of [list, search, analytics]) await untilServedBy("standby", read);
  await reports(reader, "database_standby_up", 1);
  await reports(reader, "database_standby_lag_seconds", 0);
});

test("what was just made is seen through another replica", async () => {
  for (let round = 0; round < 30; round += 1) await assertSeenAtOnce();
});

test("a standby that lags hides nothing, and past 5 s serves nothing", async () => {
  await untilServedBy("standby");
  await pause();
  assert.equal(await serving(assertSeenAtOnce), "primary");
  await eventually(async () => (await reader.metric("hookhaul_database_standby_lag_seconds")) > 5);
  assert.equal(await serving(analytics), "primary");
  await resume();
  await untilServedBy("standby", analytics);
  await reports(reader, "database_standby_lag_seconds", 0);
});

test("a standby that lacks a migration leaves the query to the primary", async () => {
  // On a slow machine the five seconds may pass first, and then the standby is not even asked.
  await eventually(async () => {
    await resume();
    await hookhaul.query("ALTER TABLE rollups RENAME TO rollups_before");
    await eventually(() => query(readUrl, "SELECT FROM rollups_before"));
    await pause();
    await hookhaul.query("ALTER TABLE rollups_before RENAME TO rollups");
    const { status } = await app.request("GET", "/analytics");
    if (status !== 200) throw new Hopeless(`analytics answered ${status}`);
    assert.match(reader.stderr, /rollups.* does not exist/);
  });
  await resume();
});

/** Gets a list stuck on the standby, calls `mishap`, and requires the whole list all the same. */
async function assertListSurvives(mishap) {
  await untilServedBy("standby");
  const expected = await list();
  const unlock = await hold(hookhaul.databaseUrl, "LOCK events");
  // A lock reaches the standby with the next commit.
  await hookhaul.query("INSERT INTO scratch VALUES (2)");
  const locked = "SELECT FROM pg_locks WHERE relation = 'events'::regclass";
  await eventually(async () => (await query(readUrl, locked)).length > 0);

  const listed = list();
  await mishap(await untilWaitingFor(readUrl, "relation"));
  await untilWaitingFor(hookhaul.databaseUrl, "relation");
  await unlock();
  assert.deepEqual(await listed, expected);
}

test("a query that conflicts with recovery is finished by the primary", async () => {
  const commitDeletion = await hold(hookhaul.databaseUrl, "DELETE FROM scratch");
  await assertListSurvives(async () => {
    await commitDeletion();
    await eventually(async () => {
      await hookhaul.query("VACUUM (TRUNCATE false) scratch");
      await hookhaul.query("INSERT INTO scratch VALUES (3)");
      assert.match(reader.stderr, /conflict with recovery/);
    });
  });
});

test("so is one that is cancelled", () =>
  assertListSurvives((pid) => query(standby.url, `SELECT pg_cancel_backend(${pid})`)));

for (const [fault, cure] of [
  ["freeze", "thaw"],
  ["kill", "start"],
]) {
  test(`so is one under way at a ${fault}, and the primary serves until the ${cure}`, async () => {
    await assertListSurvives(() => standby[fault]());
    await reports(reader, "database_standby_up", 0);
    assert.equal(await serving(assertSeenAtOnce), "primary");
    assert.equal(await serving(analytics), "primary");
    assert.equal((await reader.probe("/readyz")).status, 200);
    await standby[cure]();
    await untilServedBy("standby");
  });
}

test("the standby of another installation is not read", async () => {
  const other = await install({ DATABASE_READ_URL: readUrl }, { postgres: primary });
  const ingest = await other.start("ingest");
  await ingest.logged(/holds another installation/);
  const slugs = (await ingest.api.list("/webhooks/apps")).map((listed) => listed.app_slug);
  assert.ok(!slugs.includes(app.slug));
});

test("a replay, which writes as it searches, runs in a process that has a standby", async () => {
  const all = await hookhaul.start("all");
  await reports(all, "database_standby_up", 1);
  const [receiver, own] = [await startReceiver(400), await all.api.createApp()];
  const endpoint = await own.addEndpoint(receiver.url);
  assert.equal((await own.deliver()).status, "failed");
  await own.post(`/endpoints/${endpoint.id}/recover`, { since: "2020-01-01T00:00:00Z" });
  await eventually(() => receiver.requests.length === 2);
  assert.doesNotMatch(all.stderr, /read-only/);
});
