import assert from "node:assert/strict";
import { test } from "node:test";

import { inTurn, subscriber } from "../delivery/subscriber.js";
import { startHookhaul } from "../support/index.js";
import { clientOf, jsonLines } from "./client.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "1h" });
const client = clientOf(api);

test("apps are listed without their secrets, and a name cannot steer the terminal", async () => {
  const app = await api.createApp({ name: "Acme \u202eLtd" });
  const table = await client.text(["apps", "--search", app.slug]);
  assert.match(table, new RegExp(`^SLUG +NAME .*\\n${app.slug} +Acme \\\\u202eLtd +active`));
  const { signing_secret: secret, ...rest } = app.created;
  assert.match(secret, /^whsec_/);
  assert.deepEqual(await client.json(["apps", "--search", app.slug]), [rest]);
});

test("endpoints show their health, and deliveries their outcome", async () => {
  const { app, endpoint } = await subscriber(api, inTurn(200, 400));
  const [delivered, failed] = [await app.deliver("a.one"), await app.deliver("a.two")];
  const health = new RegExp(`${endpoint.id} +failing \\(1 attempt\\) +${endpoint.url}`);
  assert.match(await client.text(["endpoints", app.slug]), health);
  assert.match(await client.text(["deliveries", app.slug]), /a\.two +failed +1 +400 in \d+ ms/);

  const ids = async (...filters) =>
    (await client.json(["deliveries", app.slug, ...filters])).map((row) => row.delivery_id);
  assert.deepEqual(await ids("--since", "1h"), [failed.delivery_id, delivered.delivery_id]);
  assert.deepEqual(await ids("--status", "permanently_failed"), [failed.delivery_id]);
  assert.deepEqual(await ids("--event", "a.one"), [delivered.delivery_id]);
  assert.deepEqual(await ids("--limit", "1"), [failed.delivery_id]);
  assert.deepEqual(await ids("--until", "2020-01-01"), []);
});

test("follow shows each change once, and nothing from before", async () => {
  const { app, receiver } = await subscriber(api);
  await app.deliver("before");
  const following = client.start(["follow", app.slug, "--json"]);
  await following.until(() => /Following/.test(following.stderr));
  const seen = () => jsonLines(following.stdout).map((row) => `${row.event_name} ${row.status}`);

  receiver.answer = inTurn(503, 200);
  const [id] = (await app.trigger("after")).delivery_ids;
  await following.until(() => seen().length === 1);
  await app.post(`/deliveries/${id}/retry`);
  await following.until(() => seen().at(-1) === "after delivered");
  assert.equal((await following.stop("SIGINT")).code, 0);
  // The retry may be seen while it is due and not yet claimed.
  assert.deepEqual([...new Set(seen())], ["after pending", "after delivered"]);
});
