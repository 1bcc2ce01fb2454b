import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startRabbitmq, startReceiver } from "../support/index.js";

test("a body too large to hold is set aside whole by the broker, and every command copes", async () => {
  const rabbitmq = await startRabbitmq({ config: { max_message_size: 64 << 20 } });
  const hookhaul = await startHookhaul({}, { rabbitmq });
  const { api, broker } = hookhaul;
  const [app, receiver] = [await api.createApp(), await startReceiver()];
  await app.addEndpoint(receiver.url);
  const [routingKey, body] = [`${app.slug}.paid`, Buffer.alloc(40 << 20, "1")];
  await broker.publishAll([
    { routingKey, body },
    { routingKey, body: {} },
  ]);
  await receiver.received();
  await broker.holds("ingest.rejected", 1);

  const listed = JSON.parse((await hookhaul.run(["rejected", "list", "--json"])).stdout);
  assert.deepEqual([listed.routing_key, listed.body], [routingKey, null]);
  assert.match(listed.error, /MAX_PAYLOAD_BYTES/);
  assert.match((await hookhaul.run(["rejected", "redrive"])).stderr, /1 messages are too large/);
  const [{ content }] = await broker.take("ingest.rejected");
  assert.ok(content.equals(body));
});
