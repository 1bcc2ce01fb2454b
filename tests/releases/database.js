import assert from "node:assert/strict";

import pg from "pg";

import { eventually, onCleanup } from "../support/index.js";

/** Runs `hookhaul migrate`, which must succeed, and gives what it printed. */
export async function migrate(hookhaul, ...flags) {
  const { code, stdout, stderr } = await hookhaul.run(["migrate", ...flags]);
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

/** Finishes the upgrade. The sessions of a process outlive it by a moment, so it tries again. */
export function finish(hookhaul) {
  return eventually(() => migrate(hookhaul, "--finish"), { what: "the finish", timeout: 30_000 });
}

export async function formatOf(hookhaul) {
  const [{ format }] = await hookhaul.query("SELECT format FROM installation");
  return format;
}

/** Waits until a role's gauge has that format. */
export function reportsFormat(role, format) {
  return role.until(async () => {
    assert.equal(await role.metric("hookhaul_database_format"), format);
  });
}

export async function stopCleanly(...roles) {
  for (const exit of await Promise.all(roles.map((role) => role.stop()))) {
    assert.deepEqual(exit, { code: 0, signal: null });
  }
}

/** Leaves the transaction that `statements` begin open, and gives a function that ends it. */
export async function hold(hookhaul, statements) {
  const client = new pg.Client(hookhaul.databaseUrl).on("error", () => {});
  onCleanup(() => client.end());
  await client.connect();
  await client.query(statements);
  return () => client.end();
}

/** Holds the locks of a transaction that has written to every table. */
export async function holdEveryTable(hookhaul) {
  const tables = await hookhaul.query(
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
  );
  return hold(
    hookhaul,
    `BEGIN; LOCK ${tables.map(({ tablename }) => tablename)} IN ROW EXCLUSIVE MODE`,
  );
}

/** Waits until a change of the schema has queued for a lock `times` times, and so given up between. */
export function queuedForLock(hookhaul, times = 1) {
  const tries = new Set();
  const waiting = `SELECT pid || ' ' || waitstart AS try FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND waitstart IS NOT NULL AND locktype = 'relation'
      AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')`;
  return eventually(
    async () => {
      for (const row of await hookhaul.query(waiting)) tries.add(row.try);
      return tries.size >= times;
    },
    { what: `a migration to queue for a lock ${times} times` },
  );
}
