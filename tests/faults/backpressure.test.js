import assert from "node:assert/strict";
import { test } from "node:test";

import pg from "pg";

import { eventually, install, Load, onCleanup, overHttp, startRoles } from "./rig/index.js";

const FILLER = "x".repeat(1_000_000);
// More megabytes than an ingest process holds at once.
const FLOOD = 80;

/** Makes every commit of an event wait, and gives the function that lets them go on. */
async function stallCommits({ databaseUrl }) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  onCleanup(() => client.end());
  await client.query("BEGIN; LOCK events IN SHARE MODE");
  return () => client.query("COMMIT");
}

test("what ingest has no room for gets 503 and Retry-After, and is taken later", async (t) => {
  const { hookhaul, app, ledger } = await startRoles(await install());
  await ledger.addEndpoint({ answer: 200 });
  const publish = overHttp(app);
  const small = new Load(ledger, [publish], { perSecond: 10 });
  await small.flowing();

  const resume = await stallCommits(hookhaul);
  const large = new Load(ledger, [(payload, key) => publish({ ...payload, FILLER }, key)]);
  const flood = Promise.all([large.burst(FLOOD), large.stop()]);
  await eventually(() => large.refusals.some(({ message }) => /too many/.test(message)));
  await resume();

  await flood;
  await small.stop();
  await large.finish(t);
  for (const refusal of large.refusals) assert.ok(refusal.answer, refusal.stack);
});
