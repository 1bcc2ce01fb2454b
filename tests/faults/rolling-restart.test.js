import assert from "node:assert/strict";
import { test } from "node:test";

import { Gate, install, Load, overAmqp, overHttp, refusingFirst, startRoles } from "./rig/index.js";

const CLEAN_EXIT = { code: 0, signal: null };

test("SIGTERM fails readiness, finishes what is in flight and gives back the rest", async (t) => {
  const { hookhaul, dispatcher, app, ledger } = await startRoles(await install());
  const gate = new Gate();
  await ledger.addEndpoint({ answer: gate.answer, timeout_seconds: 60 });
  const load = new Load(ledger, [overHttp(app)]);
  await load.flowing();

  gate.shut();
  await load.burst(100);
  await gate.holding(5);
  dispatcher.signal("SIGTERM");
  await dispatcher.until(async () => (await dispatcher.probe("/readyz")).status === 503);
  await load.more();
  assert.equal((await dispatcher.probe("/healthz")).status, 200);
  gate.open();
  assert.deepEqual(await dispatcher.exited, CLEAN_EXIT);
  assert.deepEqual(await app.list("/deliveries", { status: "delivering" }), []);

  await hookhaul.startAgain(dispatcher);
  await load.finish(t);
});

test("a rolling restart of every role repeats nothing", async (t) => {
  const hookhaul = await install({ RETRY_DELAYS: "500ms" });
  const { app, ledger } = await startRoles(hookhaul);
  const [ingest] = await Promise.all(
    ["ingest", "dispatcher", "scheduler"].map((role) => hookhaul.start(role)),
  );
  await ledger.addEndpoint();
  await ledger.addEndpoint({ answer: refusingFirst() });
  await ledger.addEndpoint({ max_concurrency: 5 });
  const http = overHttp(app, app.via(ingest.api));
  const load = new Load(ledger, [http, http, overAmqp(app, hookhaul.broker)]);
  await load.flowing();

  for (const role of [...hookhaul.roles]) {
    assert.deepEqual(await role.stop(), CLEAN_EXIT, role.name);
    await hookhaul.startAgain(role);
    await load.more();
  }
  await load.finish(t);
});

test("SHUTDOWN_GRACE ends a drain that a receiver would prolong", async (t) => {
  const story = await startRoles(await install({ SHUTDOWN_GRACE: "1s" }));
  const { hookhaul, dispatcher, app, ledger } = story;
  const gate = new Gate().shut();
  await ledger.addEndpoint({ answer: gate.answer, timeout_seconds: 60 });
  const load = new Load(ledger, [overHttp(app)]);
  await gate.holding(5);

  const { signal } = await ledger.fault(() => dispatcher.stop());
  assert.equal(signal, null);
  gate.open();
  await hookhaul.startAgain(dispatcher);

  await load.finish(t);
  for (const delivery of await app.list("/deliveries")) assert.equal(delivery.attempt_number, 1);
});
