// The functions that keep a rate limit take the time as an argument, so hours are tried in a moment.
import assert from "node:assert/strict";
import { test } from "node:test";

import pg from "pg";

import { install } from "./rig/index.js";
import { Random } from "./rig/random.js";

const hookhaul = await install();
assert.equal((await hookhaul.run(["migrate"])).code, 0);

const CLAIM_AT_EACH_STEP = `
  WITH RECURSIVE claim (step, now, admitted, opens_at, starts) AS (
    SELECT 0, 0::bigint, 0::bigint, NULL::timestamptz, '[]'::jsonb
    UNION ALL
    SELECT step + 1, at, room, rate_opens_at(starts, $1, $2),
           CASE WHEN room > 0 THEN rate_admit(starts, room, $2, at, margin) ELSE starts END
    FROM claim, LATERAL (SELECT now + ($3::bigint[])[step + 1] AS at, ($4::bigint[])[step + 1] AS margin) AS next,
         rate_room(starts, $1, $2, at) AS room
    WHERE step < cardinality($3))
  SELECT now::float8, admitted::integer, (extract(epoch FROM opens_at) * 1e6)::float8 AS opens_at
  FROM claim WHERE step > 0 ORDER BY step`;

/** Claims all that there is room for at each step. Times are in microseconds. */
async function claims(t, cases) {
  const client = new pg.Client(hookhaul.databaseUrl);
  await client.connect();
  t.after(() => client.end());
  const results = [];
  for (const { most, span, gaps, margins } of cases) {
    results.push((await client.query(CLAIM_AT_EACH_STEP, [most, span, gaps, margins])).rows);
  }
  return results;
}

test("twenty a second gives more than eighteen", async (t) => {
  const [gaps, margins] = [Array(20_000).fill(5000), Array(20_000).fill(60_000)];
  const [steps] = await claims(t, [{ most: 20, span: 1e6, gaps, margins }]);
  const started = steps.reduce((sum, { admitted }) => sum + admitted, 0);
  assert.ok(started >= 1840 && started <= 2000, String(started));
});

test("no span sees more than the limit, and there is room just when it opens", async (t) => {
  const random = new Random(1);
  const many = (least, most) => Array.from({ length: 100 }, () => random.between(least, most));
  const cases = Array.from({ length: 256 }, () => ({
    most: random.between(1, 30),
    span: random.between(1, 3000) * 1000,
    gaps: many(0, 200_000),
    margins: many(30_000, 300_000),
  }));
  for (const [index, steps] of (await claims(t, cases)).entries()) {
    const { most, span, margins } = cases[index];
    const starts = steps.flatMap(({ now, admitted, opens_at }, step) => {
      assert.equal(admitted > 0, opens_at === null || opens_at <= now);
      return Array.from({ length: admitted }, () => now + random.between(0, margins[step]));
    });
    starts.sort((a, b) => a - b);
    starts.slice(most).forEach((start, first) => assert.ok(start - starts[first] >= span));
  }
});
