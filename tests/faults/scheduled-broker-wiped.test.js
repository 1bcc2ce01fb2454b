import assert from "node:assert/strict";
import { test } from "node:test";

import { install, startRabbitmq, startRoles } from "./rig/index.js";

test("a wiped broker loses no scheduled event, and none goes early", async (t) => {
  const rabbitmq = await startRabbitmq();
  const { scheduler, app, ledger } = await startRoles(await install({}, { rabbitmq }));
  const early = [];
  const answer = ({ json }) => {
    if (Date.now() < json.data.dueAt) early.push(json.data.serial);
    return 200;
  };
  for (const fields of [{}, { ordered: true }, { ordered: true, order_by: "key" }]) {
    await ledger.addEndpoint({ answer, ...fields });
  }
  // Some fall due while the broker is away, and some after its return.
  const events = Array.from({ length: 100 }, (_, index) => {
    const dueAt = Date.now() + 5000 + index * 200;
    return {
      event_name: "order.created",
      payload: { serial: (ledger.submitted += 1), dueAt },
      ordering_key: `key-${index % 7}`,
      deliver_at: new Date(dueAt).toISOString(),
    };
  });
  const answers = await app.triggerBatch(events);
  answers.forEach(({ event_id }, index) => ledger.acknowledged.set(index + 1, event_id));

  await rabbitmq.wipe();
  await rabbitmq.start();
  t.diagnostic(await ledger.balance());
  assert.deepEqual(early, []);
  assert.ok((await scheduler.metric("hookhaul_sweep_found_total")) > 0);
});
