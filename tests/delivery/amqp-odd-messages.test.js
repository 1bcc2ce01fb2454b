import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { field, sized } from "../support/raw-amqp.js";
import { subscriber } from "./subscriber.js";

const hookhaul = await startHookhaul();
const { api, broker, role } = hookhaul;

const RAW = Buffer.from("ff00fe80c3289f0102e28228f0908cbc", "hex");
const FRAME_MAX = 131_072;

async function rejected(...args) {
  const { code, stdout, stderr } = await hookhaul.run(["rejected", ...args]);
  assert.equal(code, 0, stderr);
  return stdout;
}

async function listed() {
  const lines = (await rejected("list", "--json", "--limit", "1000")).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

function nested(depth) {
  let inner = field("", "V", []);
  for (let level = 0; level < depth; level += 1) inner = field("", "F", sized(inner));
  return inner;
}

const SIZES = { V: 0, t: 1, b: 1, B: 1, s: 2, u: 2, I: 4, i: 4, f: 4, D: 5, l: 8, d: 8, T: 8 };
const EVERY_TYPE = [
  ...Object.entries(SIZES).map(([type, size]) => field(type, type, Buffer.alloc(size, 1))),
  field("S", "S", sized(RAW)),
  field("x", "x", sized(RAW)),
  field("A", "A", sized(Buffer.concat([Buffer.from("x"), sized(RAW)]))),
  field("F", "F", sized(field(RAW, "S", sized(RAW)))),
];
const SHORT_STRINGS = [
  "contentType",
  "contentEncoding",
  "correlationId",
  "replyTo",
  "type",
  "appId",
  "clusterId",
];
const keys = (key) => sized(Buffer.concat([Buffer.from("S"), sized(key)]));
const ODDITIES = {
  ...Object.fromEntries(SHORT_STRINGS.map((name) => [name, { [name]: RAW }])),
  "a header's name": { headers: [field(RAW, "S", sized("value")), field("", "V", [])] },
  "every type": { headers: EVERY_TYPE },
  "deep tables": { headers: [nested(5000)] },
  "a full frame": { headers: [field("filler", "S", sized("x".repeat(FRAME_MAX - 60)))] },
  "a frame full of small headers": {
    headers: Array.from({ length: 13_100 }, (_, n) => field(String(n).padStart(8), "V", [])),
  },
  "CC and BCC": { headers: [field("CC", "A", keys("x.y")), field("BCC", "A", keys("z.y"))] },
  "our own headers": {
    headers: ["error", "app-id", "rejected-at"].map((name) =>
      field(`x-hookhaul-${name}`, "x", sized(RAW)),
    ),
  },
  "the rest": {
    userId: "guest",
    expiration: "600000",
    priority: [255],
    timestamp: RAW.subarray(0, 8),
  },
};
const names = Object.keys(ODDITIES).sort();
const oddMessages = ({ slug }) =>
  names.map((name) => ({
    routingKey: `${slug}.odd`,
    body: JSON.stringify(name),
    ...ODDITIES[name],
  }));
const arrived = async (receiver) =>
  (await receiver.received(names.length)).map(({ json }) => json.data).sort();

test("whatever is in a message's other properties, it is accepted", async () => {
  const { app, receiver } = await subscriber(api);
  await broker.publishRaw(oddMessages(app));

  assert.deepEqual(await arrived(receiver), names);
});

test("and it can be set aside, listed and redriven", async () => {
  const { app, receiver } = await subscriber(api);
  await app.patch("", { is_active: false });
  await broker.publishRaw(oddMessages(app));
  await broker.holds("ingest.rejected", names.length);

  const shown = await listed();
  assert.deepEqual(shown.map(({ body }) => JSON.parse(body)).sort(), names);
  for (const { error } of shown) assert.match(error, /inactive/);
  await app.patch("", { is_active: true });
  await rejected("redrive");
  assert.deepEqual(await arrived(receiver), names);
  assert.deepEqual(await listed(), []);
});

test("odd keys are set aside once, and 200 neighbours without ids make 200 events", async () => {
  const { app, receiver } = await subscriber(api);
  const good = { routingKey: `${app.slug}.paid`, body: "{}" };
  const odd = [
    { messageId: "a\0b" },
    { messageId: RAW },
    { routingKey: Buffer.concat([Buffer.from(`${app.slug}.`), RAW]) },
    { routingKey: RAW },
    { routingKey: "a\0b.paid" },
    { routingKey: "" },
  ];
  await broker.publishRaw([...odd, ...Array(200).fill({})].map((one) => ({ ...good, ...one })));
  await receiver.received(200);

  for (const round of ["refused", "refused again"]) {
    await broker.holds("ingest.rejected", odd.length);
    const causes = (await listed()).map(({ error }) => error.split(":")[0]).sort();
    const expected = [
      "idempotency_key",
      "message_id",
      "no such app",
      ...Array(3).fill("routing key"),
    ];
    assert.deepEqual(causes, expected, round);
    assert.match(await rejected("redrive"), /\b6\b/);
  }
  await broker.holds("ingest.rejected", odd.length);
  await rejected("purge");
  assert.equal((await app.list("/messages")).length, 200);
});

test("more large messages than are held in memory at once are all set aside", async () => {
  const { app, receiver } = await subscriber(api);
  const large = { routingKey: `${app.slug}.large`, body: JSON.stringify("x".repeat(8 << 20)) };
  await broker.publishAll([...Array(6).fill(large), { ...large, body: {} }]);

  await receiver.received();
  await broker.holds("ingest.rejected", 6);
  assert.equal((await rejected("list")).match(/8388610 bytes.*MAX_PAYLOAD_BYTES/g).length, 6);
});

test("none of this cost a connection", () => {
  assert.doesNotMatch(role.stderr, /waiting for RabbitMQ/);
});
