import assert from "node:assert/strict";

import pg from "pg";

import { eventually, onCleanup, query } from "../support/index.js";

/** The URL of the same database at other servers, in that order. */
export function at(url, ...servers) {
  const hosts = servers.map(({ port }) => `127.0.0.1:${port}`);
  return url.replace(new URL(url).host, hosts.join());
}

/** Leaves open the transaction that runs `statements`, and gives a function that commits it. */
export async function hold(url, statements) {
  const client = new pg.Client(url).on("error", () => {});
  onCleanup(() => client.end());
  await client.connect();
  await client.query(`BEGIN; ${statements}`);
  return async () => {
    await client.query("COMMIT");
    await client.end();
  };
}

/** The process ids of Hookhaul's sessions that wait for `event`, as `pg_stat_activity` calls it. */
export async function waitingFor(url, event) {
  const waiting = `SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND application_name LIKE 'hookhaul%' AND wait_event = $1`;
  return (await query(url, waiting, [event])).map(({ pid }) => pid);
}

export function untilWaitingFor(url, event) {
  return eventually(async () => (await waitingFor(url, event))[0] ?? null, {
    what: `a session to wait for ${event}`,
  });
}

/** Waits until a role's metric has that value. */
export function reports(role, metric, value) {
  return role.until(async () => assert.equal(await role.metric(`hookhaul_${metric}`), value), {
    what: `${metric} to be ${value}`,
  });
}
