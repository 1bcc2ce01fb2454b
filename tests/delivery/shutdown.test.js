import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { eventually, install, startHookhaul } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const CLEAN = { code: 0, signal: null };

describe("shutdown", { concurrency: true }, () => {
  test("each role ends cleanly on SIGTERM and on SIGINT", async () => {
    const hookhaul = await install();
    for (const name of ["ingest", "dispatcher", "scheduler"]) {
      for (const signal of ["SIGTERM", "SIGINT"]) {
        const role = await hookhaul.start(name);
        assert.deepEqual(await role.stop(signal), CLEAN, role.output);
        assert.doesNotMatch(role.output, /"ERROR"/i);
      }
    }
  });

  test("SIGTERM fails readiness, then waits for the attempt under way and records it", async () => {
    const hookhaul = await startHookhaul();
    const { role } = hookhaul;
    let open;
    const { app, receiver } = await subscriber(role.api, (_, response) => void (open = response));
    const { delivery_ids: ids } = await app.trigger();
    await receiver.received();

    role.signal("SIGTERM");
    await eventually(async () => assert.equal((await role.probe("/readyz")).status, 503));
    assert.equal((await role.probe("/healthz")).status, 200);
    open.end();
    assert.deepEqual(await role.exited, CLEAN);

    const reader = await hookhaul.start("ingest");
    const delivery = await app.via(reader.api).get(`/deliveries/${ids[0]}`);
    assert.deepEqual([delivery.status, delivery.attempt_number], ["delivered", 1]);
  });

  test("an attempt that outlasts SHUTDOWN_GRACE is given back unspent", async () => {
    const hookhaul = await startHookhaul({ SHUTDOWN_GRACE: "1s" });
    const { app, receiver } = await subscriber(hookhaul.api, () => {}, { timeout_seconds: 60 });
    const { delivery_ids: ids } = await app.trigger();
    await receiver.received();

    assert.deepEqual(await hookhaul.role.stop(), CLEAN);
    receiver.answer = 200;
    await hookhaul.startAgain(hookhaul.role);

    const delivery = await app.finished(ids[0]);
    assert.deepEqual([delivery.status, delivery.attempt_number], ["delivered", 1]);
  });
});
