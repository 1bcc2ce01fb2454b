import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  repository,
  startPostgres,
  startRoles,
} from "../faults/rig/index.js";
import { startPgbouncer } from "./pgbouncer.js";
import { hold, reports, untilWaitingFor } from "./servers.js";

const FORMAT_1 = readFileSync(join(repository, "shared/migrations/V1__schema.sql"), "utf8");

const postgres = await startPostgres();

async function installBehind(mode) {
  const hookhaul = await install({}, { postgres });
  hookhaul.settings.DATABASE_URL = await startPgbouncer(hookhaul.databaseUrl, mode);
  // The lock of a migration belongs to a session, so it must go round a transaction pooler.
  const route = mode === "transaction" ? { DATABASE_URL: hookhaul.databaseUrl } : {};
  const migrate = async (...flags) => {
    const { code, stderr } = await hookhaul.run(["migrate", ...flags], route);
    assert.equal(code, 0, stderr);
  };
  return { hookhaul, migrate };
}

for (const mode of ["session", "transaction"]) {
  test(`${mode} pooling: an upgrade is migrated, and finished under load`, async (t) => {
    const { hookhaul, migrate } = await installBehind(mode);
    await hookhaul.query(FORMAT_1);
    if (mode === "transaction") await migrate();
    const { app, ledger } = await startRoles(hookhaul);
    await ledger.addEndpoint();
    await ledger.addEndpoint({ ordered: true, answer: 200 });
    // No faster than the ordered endpoint can follow on a busy machine.
    const publishers = [overHttp(app), overAmqp(app, hookhaul.broker)];
    const load = new Load(ledger, publishers, { perSecond: 4 });
    await load.flowing();
    for (const role of hookhaul.roles) await reports(role, "database_format", 1);

    await migrate("--finish");
    for (const role of hookhaul.roles) await reports(role, "database_format", 2);
    await load.flowing();
    await load.finish(t);
    assert.deepEqual(load.refusals, []);
    const { code, stderr } = await hookhaul.run(["migrate", "--check"]);
    assert.equal(code, 0, stderr);
  });

  test(`${mode} pooling: a search that nobody waits for is cancelled on the server`, async () => {
    const { hookhaul, migrate } = await installBehind(mode);
    await migrate();
    const app = await (await hookhaul.start("ingest")).api.createApp();
    await app.trigger();
    const unlock = await hold(hookhaul.databaseUrl, "LOCK events");

    const leaving = new AbortController();
    const headers = { authorization: `Bearer ${app.key}` };
    const search = fetch(`${app.url}/messages`, { headers, signal: leaving.signal });
    const pid = await untilWaitingFor(hookhaul.databaseUrl, "relation");
    leaving.abort();
    await assert.rejects(search);
    const ending = new RegExp(`\\[${pid}\\] ERROR: +(.*)`);
    const [, cause] = await eventually(() => postgres.child.stderr.match(ending));
    assert.equal(cause, "canceling statement due to user request");
    await unlock();
    assert.equal((await app.list("/messages")).length, 1);
  });
}
