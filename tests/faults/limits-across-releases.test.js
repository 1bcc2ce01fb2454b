import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { previous } from "../releases/releases.js";
import { Gate, install, Ledger, Load, overHttp, sentBy, startDispatcher } from "./rig/index.js";

test("limits hold while the release before serves the same endpoints", async (t) => {
  const hookhaul = await install();
  const { binary } = previous;
  const old = await hookhaul.start("dispatcher", { JWT_HEADER: "x-sender-old" }, { binary });
  const [ingest, current] = await Promise.all([
    hookhaul.start("ingest"),
    startDispatcher(hookhaul),
    hookhaul.start("scheduler"),
  ]);
  const ledger = new Ledger(await ingest.api.createApp());
  const [one, three] = [new Gate(() => sleep(10, 200)), new Gate(() => sleep(60, 200))];
  const ordered = await ledger.addEndpoint({ answer: one.answer, ordered: true });
  const narrow = await ledger.addEndpoint({ answer: three.answer, max_concurrency: 3 });
  const rate_limit_config = { max_requests: 20, duration_ms: 1000 };
  const paced = await ledger.addEndpoint({ answer: 200, rate_limit_config });

  const load = new Load(ledger, [overHttp(ledger.app)], { perSecond: 5 });
  for (const { receiver } of [ordered, narrow, paced]) {
    for (const sender of [old, current]) await receiver.received(1, { where: sentBy(sender) });
  }
  await load.burst(80);
  await load.more(10);
  await load.finish(t);

  assert.deepEqual([one.peak, three.peak], [1, 3]);
  const deliveries = await ledger.app.list("/deliveries", { endpoint_id: paced.id });
  const starts = deliveries.map((it) => Date.parse(it.last_attempt_at)).sort((a, b) => a - b);
  starts.slice(20).forEach((start, first) => assert.ok(start - starts[first] >= 1000));
});
