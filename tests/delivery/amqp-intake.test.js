import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const hookhaul = await startHookhaul({ MAX_PAYLOAD_BYTES: "1000" });
const { api, broker } = hookhaul;

const inactive = await api.createApp();
await inactive.patch("", { is_active: false });

test("the routing key names the app and the event, whatever the content type", async () => {
  const { app, receiver } = await subscriber(api);
  await broker.publish(`${app.slug}.invoice.line.added`, { n: 1 }, { contentType: "text/plain" });
  const [{ json }] = await receiver.received();

  assert.deepEqual([json.type, json.data], ["invoice.line.added", { n: 1 }]);
});

test("a byte-order mark and a last newline are not part of the payload", async () => {
  const { app, receiver } = await subscriber(api, 200, { body_format: "raw" });
  await broker.publish(`${app.slug}.saved`, '\uFEFF{"n":1}\r\n');

  assert.equal((await receiver.received())[0].text, '{"n":1}');
});

test("message_id is an idempotency key, shared with HTTP", async () => {
  const { app, receiver } = await subscriber(api);
  const message = { routingKey: `${app.slug}.paid`, body: { n: 1 }, messageId: "order-1" };
  await broker.publishAll([message, message]);
  const [request] = await receiver.received();
  await broker.publishAll([message, { ...message, messageId: "order-2" }]);
  await receiver.received(2);

  const answer = await app.trigger("paid", { n: 1 }, "order-1");
  assert.deepEqual([answer.duplicate, answer.event_id], [true, request.id]);
  assert.equal((await app.list("/messages")).length, 2);
});

const CELERY = { headers: { task: "shop.notify", lang: "py" }, body: "[[1], {}, {}]" };
const REFUSALS = [
  ["for an unknown app", { routingKey: "nobody.paid" }, /nobody/],
  ["for an inactive app", { routingKey: `${inactive.slug}.paid` }, /inactive/],
  ["without an event name", { routingKey: "lonely" }, /routing key/],
  ["whose event name has a space", { event: "was paid" }, /event.name/],
  ["that is empty", { body: "" }, /JSON/],
  ["that is not JSON", { body: "{'n': 1}" }, /JSON/],
  ["that is not UTF-8", { body: Buffer.from('"caf\xe9"', "latin1") }, /UTF-8/],
  ["that is too large", { body: JSON.stringify("x".repeat(999)) }, /1000|MAX_PAYLOAD_BYTES/],
  ["that is too deep", { body: "[".repeat(101) + "]".repeat(101) }, /100/],
  ["whose key was used for other content", { messageId: "used" }, /key|message_id/],
  ["serialised by Java", { body: Buffer.from("aced00057400026869", "hex") }, /Java.*JSON/is],
  ["that is a Celery task", CELERY, /Celery.*publish/is],
];

for (const [what, fault, cause] of REFUSALS) {
  test(`a message ${what} is set aside whole, and its neighbours are delivered`, async () => {
    const { app, receiver } = await subscriber(api);
    // Before the rest, since messages have no order.
    await app.trigger("earlier", { id: "earlier" }, "used");
    const good = (id) => ({ routingKey: `${app.slug}.paid`, body: { id }, messageId: id });
    const bad = {
      routingKey: `${app.slug}.${fault.event ?? "paid"}`,
      body: "{}",
      messageId: "bad",
      ...fault,
    };
    const headers = { ...bad.headers, origin: "billing" };
    await broker.publishAll([good("first"), { ...bad, headers }, good("last")]);

    const [{ content, properties }] = await broker.take("ingest.rejected");
    assert.match(properties.headers["x-hookhaul-error"], cause);
    assert.deepEqual(content, Buffer.from(bad.body));
    assert.deepEqual([properties.messageId, properties.headers.origin], [bad.messageId, "billing"]);
    const arrived = (await receiver.received(3)).map(({ json }) => json.data.id);
    assert.deepEqual(arrived.sort(), ["earlier", "first", "last"]);
  });
}

test("a fault of ours makes a message wait, and the messages behind it do not", async () => {
  const [stuck, other] = [await subscriber(api), await subscriber(api)];
  await hookhaul.query(
    "ALTER TABLE events ADD CONSTRAINT broken CHECK (name <> 'stuck') NOT VALID",
  );
  await broker.publish(`${stuck.app.slug}.stuck`, {});
  await hookhaul.role.logged(/a message must wait/);

  // More than the broker hands out unacknowledged.
  await broker.publishAll(Array(600).fill({ routingKey: `${other.app.slug}.paid`, body: {} }));
  await other.receiver.received(600);
  await hookhaul.query("ALTER TABLE events DROP CONSTRAINT broken");

  await stuck.receiver.received();
  assert.equal((await broker.queue("ingest.rejected")).messageCount, 0);
  assert.equal((await other.app.list("/messages")).length, 600);
});

test("the options of AMQP_URL are honoured", async () => {
  const query =
    "?heartbeat=1&frame_max=8192&channel_max=5&connection_timeout=9000&auth_mechanism=amqplain";
  const tuned = await startHookhaul({ AMQP_URL: broker.url + query });
  const body = JSON.stringify("x".repeat(50_000));
  await tuned.broker.publish("nobody.paid", body, { headers: { small: "kept", large: body } });

  const [{ content, properties }] = await tuned.broker.take("ingest.rejected");
  assert.equal(content.toString(), body);
  const { small, large, "x-hookhaul-headers-left-out": leftOut } = properties.headers;
  assert.deepEqual([small, large, leftOut], ["kept", undefined, 1]);
});
