// What can go wrong with a broker that stays up.
import assert from "node:assert/strict";

import { eventually } from "../../support/index.js";

/** How soon after the broker's return everything must have arrived. */
export const RECOVERY = { timeout: 30_000 };

/** Empties the queues that carry tickets. */
export function purgeTickets({ broker, delays }) {
  const queues = ["failures", ...delays.map((delay) => `delay.${delay}`), "deliveries"];
  return broker.withChannel(async (channel) => {
    for (const queue of queues) await channel.purgeQueue(`${broker.prefix}.${queue}`);
  });
}

/** Blocks every publisher, and gives the function that lets them go on. */
export async function raiseMemoryAlarm(rabbitmq) {
  await rabbitmq.ctl("set_vm_memory_high_watermark", "absolute", "1MB");
  return () => rabbitmq.ctl("set_vm_memory_high_watermark", "0.6");
}

/** Waits until every role is consuming its queue. */
export function consuming(broker) {
  return eventually(async () => {
    for (const queue of ["ingest", "deliveries", "failures"]) {
      assert.ok((await broker.queue(queue)).consumerCount > 0, `nobody consumes ${queue}`);
    }
  });
}
