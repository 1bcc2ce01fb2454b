import assert from "node:assert/strict";
import { test } from "node:test";

import { makeLink, Visitor } from "../portal/visitor.js";
import { eventually, install, outputOf, startHookhaul } from "../support/index.js";
import { reports } from "./servers.js";

test("a full disk is named by the answer, the gauge and /readyz", async () => {
  const hookhaul = await startHookhaul();
  const { role, api } = hookhaul;
  const app = await api.createApp();
  await reports(role, "database_disk_full", 0);
  await hookhaul.query(`
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON work EXECUTE FUNCTION no_room()`);

  const body = { event_name: "order.created", payload: {} };
  const { status, text } = await app.request("POST", "/trigger", { body });
  assert.equal(status, 503);
  assert.match(text, /disk is full/);
  await reports(role, "database_disk_full", 1);
  const readiness = await role.probe("/readyz");
  assert.deepEqual([readiness.status, readiness.text], [503, "PostgreSQL's disk is full\n"]);

  await hookhaul.query("DROP FUNCTION no_room CASCADE");
  await app.trigger();
  await role.ready();
  await reports(role, "database_disk_full", 0);
});

test("with a clock ten minutes behind, a new portal link works and the skew is told", async () => {
  const library = await outputOf("faketime", ["-m", "-f", "+0", "printenv", "LD_PRELOAD"]);
  const env = { LD_PRELOAD: library.trim(), FAKETIME: "-10m", FAKETIME_DONT_FAKE_MONOTONIC: "1" };
  const hookhaul = await install();
  const [late, punctual] = [
    await hookhaul.start("ingest", {}, { env }),
    await hookhaul.start("ingest"),
  ];

  await eventually(async () => {
    assert.ok(Math.abs((await late.metric("hookhaul_clock_skew_seconds")) + 600) <= 1);
  });
  await late.logged(/clock differs from PostgreSQL's/);
  await reports(punctual, "clock_skew_seconds", 0);

  const app = await punctual.api.createApp();
  for (const maker of [late, punctual]) {
    for (const server of [late, punctual]) {
      const { pathname, search } = new URL((await makeLink(maker.api, app)).url);
      const visitor = await Visitor.following(server.url + pathname + search);
      assert.equal((await visitor.get(`apps/${app.slug}`)).status, 200);
    }
  }
});
