import assert from "node:assert/strict";
import { test } from "node:test";

import { subscriber } from "../delivery/subscriber.js";
import { startHookhaul } from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const { api } = await startHookhaul();
const client = clientOf(api);

/** An endpoint that has refused `count` events, and takes them from now on. */
async function afterOutage(count, status = 400) {
  const scene = await subscriber(api, status);
  const events = Array(count).fill({ event_name: "order.paid", payload: {} });
  const ids = (await scene.app.triggerBatch(events)).flatMap((event) => event.delivery_ids);
  await scene.app.drained();
  scene.receiver.answer = 200;
  return { ...scene, ids };
}

async function deliveredCount(app) {
  await app.drained();
  return (await app.list("/deliveries", { status: "delivered" })).length;
}

test("retry goes on past a delivery that does not exist, and says so", async () => {
  const { app, ids } = await afterOutage(2);
  const unknown = `dlv_${"0".repeat(32)}`;
  const result = await client.run(["retry", app.slug, ids[0], unknown, ids[1], "--wait"]);
  assertFails(result, 4, /not retried: 1 of 3/);
  assert.equal(result.stdout.match(/delivered .* attempt 2: 200/g).length, 2);
});

test("replay waits for its task", async () => {
  const { app } = await afterOutage(5);
  const said = await client.text(["replay", app.slug, "--since", "1h", "--status", "failed"]);
  assert.equal(said, "Queued 5 of 5 deliveries again.\n");
  assert.equal(await deliveredCount(app), 5);
});

test("Ctrl-C cancels a replay on the server", async () => {
  const { app, receiver } = await afterOutage(200);
  const replaying = client.start(["replay", app.slug, "--since", "1h", "--rate", "1", "--json"]);
  await receiver.received(201);
  assert.equal((await replaying.stop("SIGINT")).code, 130);
  const { task_id: id } = JSON.parse(replaying.stdout);
  assert.equal((await app.get(`/deliveries/replay/${id}`)).status, "cancelled");
});

test("recover counts first if asked, then sends what failed and what was missed", async () => {
  const { app, endpoint } = await afterOutage(1, 410);
  await app.trigger("order.missed");
  const recover = (...more) =>
    client.text(["recover", app.slug, endpoint.id, "--since", "1h", ...more]);
  assert.equal(await recover("--dry-run"), "Would send 2 deliveries.\n");
  assert.equal((await app.get(`/endpoints/${endpoint.id}`)).is_active, false);
  await recover();
  assert.equal(await deliveredCount(app), 2);
});
