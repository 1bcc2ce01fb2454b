// A migration can be killed anywhere, or race others, and still ends the same.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { NOWHERE } from "../api/scenes.js";
import { install, outputOf, postgresProgram, query, startRelay } from "../faults/rig/index.js";
import { formatOf, hold, migrate, stopCleanly } from "./database.js";
import { oddSubscriptions } from "./old-database.js";
import { FORMAT, previous } from "./releases.js";

const WRITES = /\b(CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|COMMIT)\b/;

const nameOf = ({ databaseUrl }) => new URL(databaseUrl).pathname.slice(1);
const onServer = (statement) => query(process.env.TEST_DATABASE_URL, statement);

/** A new installation with a copy of this one's database. */
async function copyOf(original) {
  const copy = await install({ ENCRYPTION_KEY: original.settings.ENCRYPTION_KEY });
  await onServer(`DROP DATABASE ${nameOf(copy)}`);
  await onServer(`CREATE DATABASE ${nameOf(copy)} TEMPLATE ${nameOf(original)}`);
  return copy;
}

/** The schema, the rows and the steps done, as lines in no order and with nothing that chance decides. */
async function stateOf(hookhaul, ...flags) {
  const args = ["--exclude-table-data=migration_steps", ...flags, hookhaul.databaseUrl];
  const dump = await outputOf(postgresProgram("pg_dump"), args);
  const lines = dump.replace(/^\\(un)?restrict .*|dep_\w+/gm, "").split("\n");
  const steps = await hookhaul.query("SELECT name FROM migration_steps");
  return [...lines, ...steps.map(({ name }) => name)].sort();
}

/** Kills `migrate` as it sends its `count`th write, and tells whether it got that far. */
async function killAtWrite(hookhaul, flags, count) {
  const relay = await startRelay(hookhaul.databaseUrl);
  const command = await hookhaul.launch(["migrate", ...flags], { DATABASE_URL: relay.url });
  let writes = 0;
  relay.inspect = (_link, side, bytes) => {
    if (side === "client" && WRITES.test(bytes) && ++writes === count) command.signal("SIGKILL");
  };
  const { code } = await command.exited;
  relay.stop();
  assert.ok(writes >= count || code === 0, command.output);
  return writes >= count;
}

const empty = await install();
const released = await install();
{
  const role = await released.start("ingest", {}, { binary: previous.binary });
  const app = await role.api.createApp();
  await app.addEndpoint(NOWHERE, { ordered: true, headers: { "X-Token": "sealed" } });
  await app.post("/endpoints", `{"url":"${NOWHERE}",${oddSubscriptions}}`);
  await app.trigger();
  await stopCleanly(role);
}
const migrated = await copyOf(released);
await migrate(migrated);
const finished = await copyOf(migrated);
await migrate(finished, "--finish");
const fresh = await copyOf(empty);
await migrate(fresh);

test("an upgraded database ends with the schema of a new one, which starts finished", async () => {
  // The tables of format 1 stay until their rows have expired, when the scheduler does this.
  const renewed = await copyOf(finished);
  assert.deepEqual(await renewed.query("SELECT renew_rest()"), [{ renew_rest: true }]);
  assert.equal((await renewed.query("TABLE events")).length, 1);
  assert.deepEqual(await stateOf(renewed, "--schema-only"), await stateOf(fresh, "--schema-only"));
  assert.deepEqual(await Promise.all([migrated, finished, fresh].map(formatOf)), [
    previous.format,
    FORMAT,
    FORMAT,
  ]);
});

for (const [name, from, flags, to] of [
  ["the migration", released, [], migrated],
  ["the finish", migrated, ["--finish"], finished],
  ["the making of a new database", empty, [], fresh],
]) {
  describe(name, () => {
    test("can be killed at each of its writes, and run again", async (t) => {
      const expected = await stateOf(to);
      let kills = 0;
      for (let hookhaul; await killAtWrite((hookhaul = await copyOf(from)), flags, kills + 1);) {
        kills += 1;
        await migrate(hookhaul, ...flags);
        assert.deepEqual(await stateOf(hookhaul), expected, `killed at write ${kills}`);
      }
      assert.ok(kills > 1);
      t.diagnostic(`killed at ${kills} writes`);
    });

    test("can be run by several at once, and once more", async () => {
      const hookhaul = await copyOf(from);
      await Promise.all(Array.from({ length: 5 }, () => migrate(hookhaul, ...flags)));
      await migrate(hookhaul, ...flags);
      assert.deepEqual(await stateOf(hookhaul), await stateOf(to));
    });
  });
}

test("an index whose building was cut short is built again", async () => {
  const hookhaul = await copyOf(released);
  // A concurrent build waits for older snapshots, with its index already there but not valid.
  const release = await hold(hookhaul, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  const command = await hookhaul.launch("migrate");
  const endBuild = `SELECT pg_terminate_backend(pid) FROM pg_stat_progress_create_index
    WHERE datname = current_database() AND phase = 'waiting for old snapshots'`;
  await command.until(async () => (await hookhaul.query(endBuild)).length > 0);
  await command.kill();
  await release();
  const invalid = "SELECT indexrelid FROM pg_index WHERE NOT indisvalid";
  assert.equal((await hookhaul.query(invalid)).length, 1);

  await migrate(hookhaul);
  assert.deepEqual(await hookhaul.query(invalid), []);
  assert.deepEqual(await stateOf(hookhaul), await stateOf(migrated));
});

test("more endpoints than fit one page of a step are all carried over", async () => {
  const hookhaul = await copyOf(released);
  await hookhaul.query(`
    INSERT INTO endpoints SELECT copy.* FROM endpoints, generate_series(101, 5100) AS n,
      jsonb_populate_record(endpoints, jsonb_build_object('id', gen_random_uuid(), 'number', n)) AS copy
    WHERE endpoints.number = 1`);
  await migrate(hookhaul, "--finish");
  assert.deepEqual(await hookhaul.query("SELECT count(*)::integer FROM endpoint_specs"), [
    { count: 5002 },
  ]);
});
