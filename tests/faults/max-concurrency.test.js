import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  Gate,
  install,
  Load,
  overHttp,
  sentBy,
  startDispatcher,
  startRoles,
  unhurried,
} from "./rig/index.js";

const LIMIT = 3;

test("max_concurrency holds across two dispatchers, and a killed one's share is freed", async (t) => {
  const { hookhaul, dispatcher, app, ledger } = await startRoles(await install());
  const both = [dispatcher, await startDispatcher(hookhaul)];
  const gate = new Gate(unhurried);
  const endpoint = await ledger.addEndpoint({ answer: gate.answer, max_concurrency: LIMIT });
  const load = new Load(ledger, [overHttp(app)], { perSecond: 5 });
  for (const one of both) await endpoint.receiver.received(1, { where: sentBy(one) });
  await load.burst(30);
  await ledger.caughtUp();

  gate.shut();
  await load.burst(10);
  await load.more(5);
  const [request] = await gate.holding(LIMIT);
  const victim = both.find((one) => sentBy(one)(request));
  await ledger.fault(() => victim.kill());
  await load.stop();
  await eventually(() => ![...gate.waiting].some(sentBy(victim)));

  await gate.holding(LIMIT);
  gate.open();
  await load.finish(t);
  assert.equal(gate.peak, LIMIT);
});
