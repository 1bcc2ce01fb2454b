// What the scheduler does only under more load than the other tests make.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul } from "../support/index.js";

const hookhaul = await startHookhaul();

test("the dead rows of work are cleared without waiting for autovacuum", async () => {
  await hookhaul.query(`
    ALTER TABLE work SET (autovacuum_enabled = false);
    INSERT INTO work (id, app_id, endpoint_id, event_id, payload_bytes, event_name)
    SELECT id, id, id, id, 0, 'a' FROM (SELECT gen_random_uuid() AS id FROM generate_series(1, 20000)) ids;
    DELETE FROM work`);

  await eventually(async () => {
    const [{ dead, vacuums }] = await hookhaul.query(
      "SELECT n_dead_tup AS dead, vacuum_count AS vacuums FROM pg_stat_user_tables WHERE relname = 'work'",
    );
    return vacuums > 0 && dead < 20000;
  });
});

test("tallies that take many statements and pages to fold are each counted once", async () => {
  const app = await hookhaul.api.createApp();
  await hookhaul.query(
    `INSERT INTO tallies (changes)
     SELECT json_build_array(json_build_array(
       json_build_object('app', 'app_' || id, 'endpoint', 'ep_' || md5((n % 700)::text),
                         'minute', extract(epoch FROM now())::bigint / 60 - n % 3),
       json_build_object('deliveries', 2)))
     FROM apps, generate_series(1, 5000) n WHERE slug = $1`,
    [app.slug],
  );

  await eventually(async () => (await hookhaul.query("SELECT FROM tallies")).length === 0);
  assert.equal((await app.get("/stats")).total_deliveries, 10_000);
});
