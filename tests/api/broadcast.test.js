import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startReceiver } from "../support/index.js";
import { assertHas, column } from "./scenes.js";

const APPS = 230;

test("a broadcast reaches every active app once, though ingest is killed in the middle", async () => {
  const hookhaul = await install();
  const [ingest] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
  const [{ api }, receiver] = [ingest, await startReceiver()];
  const apps = [];
  for (let made = 0; made < APPS + 2; made++) {
    apps.push(await api.createApp());
    await apps.at(-1).addEndpoint(`${receiver.url}/${apps.at(-1).slug}`);
  }
  const [inactive, strict] = apps.splice(APPS);
  await inactive.patch("", { is_active: false });
  const events = [{ name: "other", description: "Other" }];
  await api.post("/webhooks/event-catalogs", { slug: "strict", name: "Strict", events });
  await strict.patch("", { event_catalog_slug: "strict", validate_payloads: true });

  const event = { event_name: "terms.changed", payload: { version: 2 }, tags: ["terms"] };
  const once = { "idempotency-key": "terms-2" };
  const task = await api.post("/webhooks/broadcast", event, once);
  assertHas(task, { status: "queued", total_count: APPS + 1 });
  assert.deepEqual(await api.post("/webhooks/broadcast", event, once), task);
  await receiver.received(20);
  await ingest.kill();
  await Promise.all([hookhaul.startAgain(ingest), hookhaul.start("ingest")]);

  await eventually(async () => {
    const done = { status: "completed", accepted_count: APPS, refused_count: 1 };
    assertHas(await api.get(`/webhooks/broadcast/${task.task_id}`), done);
  });
  const slugs = column(apps, "slug").sort();
  const made = await api.list("/webhooks/messages", { tag: "terms" });
  assert.deepEqual(column(made, "app_slug").sort(), slugs);
  await hookhaul.start("scheduler");
  const requests = await receiver.received(APPS);
  assert.deepEqual(requests.map(({ path }) => path.slice(1)).sort(), slugs);
  assert.deepEqual(requests[0].json.data, event.payload);
});
