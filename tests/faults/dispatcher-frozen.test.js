import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  Gate,
  install,
  Load,
  overHttp,
  startDispatcher,
  startRoles,
  unhurried,
} from "./rig/index.js";

test("a dispatcher that wakes after its leases lapsed changes no delivery", async (t) => {
  const { hookhaul, dispatcher: sleeper, app, ledger } = await startRoles(await install());
  const endpoint = await ledger.addEndpoint({ timeout_seconds: 60 });
  const load = new Load(ledger, [overHttp(app)]);
  await load.flowing();

  // The sleeper will wake to answers that would end its deliveries as failed.
  const stale = new Gate(() => 400).shut();
  endpoint.answer = stale.answer;
  const overtaken = new Set((await stale.holding(5)).map((request) => request.id));
  const fresh = new Gate().shut();
  endpoint.answer = (request, response) =>
    overtaken.has(request.id) ? fresh.answer(request, response) : unhurried();
  await ledger.fault(async () => {
    sleeper.signal("SIGSTOP");
    await load.more(3);
  });
  stale.open();

  // They come while its successor is still in the middle of the same deliveries.
  await startDispatcher(hookhaul);
  await fresh.holding(overtaken.size);
  sleeper.signal("SIGCONT");
  await eventually(async () => (await sleeper.metric("hookhaul_leases_lost_total")) > 0);
  await load.more();
  fresh.open();

  await load.finish(t);
  for (const eventId of overtaken) {
    const [delivery] = await app.list("/deliveries", { event_id: eventId });
    const attempts = await app.attempts(delivery.delivery_id);
    assert.deepEqual(
      attempts.map((attempt) => attempt.http_status_code),
      [200],
    );
  }
});
