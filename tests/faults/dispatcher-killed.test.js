import assert from "node:assert/strict";
import { test } from "node:test";

import { Gate, install, Load, overHttp, sentBy, startDispatcher, startRoles } from "./rig/index.js";

test("a killed dispatcher's work is taken up, with no attempt spent", async (t) => {
  const { hookhaul, dispatcher, app, ledger } = await startRoles(await install());
  const gate = new Gate();
  await ledger.addEndpoint();
  await ledger.addEndpoint({ answer: gate.answer });
  const load = new Load(ledger, [overHttp(app)]);
  await load.flowing();

  gate.shut();
  await gate.holding(5);
  await startDispatcher(hookhaul);
  const orphans = [...gate.waiting].filter(sentBy(dispatcher));
  await ledger.fault(() => dispatcher.kill());
  const killedAt = performance.now();
  await load.more();
  await load.stop();
  gate.open();
  await app.drained();
  t.diagnostic(`all taken up ${Math.round(performance.now() - killedAt)} ms after the kill`);

  await load.finish(t);
  assert.ok(orphans.length >= 5);
  for (const delivery of await app.list("/deliveries")) assert.equal(delivery.attempt_number, 1);
});
