// The bytes that a delivery leaves in tables and indexes. BESIDE names a binary to compare with:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/storage.js
import { randomInt, randomUUID } from "node:crypto";
import { resolve } from "node:path";

import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { hookhaulBinary } from "../support/programs.js";
import { startReceiver } from "../support/receiver.js";
import { startServers } from "./setup.js";

const WORDS =
  "blue large cotton shirt steel bottle annual plan seat support storage desk lamp".split(" ");
const word = () => WORDS[randomInt(WORDS.length)];
const time = () => new Date(Date.now() - randomInt(1e9)).toISOString();

/** An order of 1 to 10 KB: keys that repeat, with ids, amounts and times that do not. */
function order() {
  const line = () => ({
    id: randomUUID(),
    description: `${word()} ${word()} ${word()}`,
    quantity: randomInt(1, 9),
    price: { amount: randomInt(1e5), currency: "eur", tax_behavior: "exclusive" },
    created_at: time(),
  });
  return {
    id: randomUUID(),
    status: "paid",
    lines: Array.from({ length: randomInt(5, 51) }, line),
  };
}

const answer = () => ({
  headers: {
    "content-type": "application/json; charset=utf-8",
    server: "nginx",
    "x-request-id": randomUUID(),
    "cache-control": "no-store",
    vary: "Accept-Encoding",
    "strict-transport-security": "max-age=63072000; includeSubDomains",
    "x-content-type-options": "nosniff",
  },
  body: '{"received":true}',
});

const HISTORY = `
  SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class
  WHERE relkind = 'r' AND relname ~ '^(events|finished|attempts)(_|$)'`;

async function bytesPerDelivery(servers, { endpoints, events }, { binary, settings }) {
  const hookhaul = await install(settings, servers);
  const [role, receiver] = [
    await hookhaul.start("all", {}, { binary }),
    await startReceiver(answer),
  ];
  const app = await role.api.createApp({ signature_schemes: ["standard"] });
  for (let made = 0; made < endpoints; made++) await app.addEndpoint(receiver.url);
  for (let sent = 0; sent < events; sent += 500) {
    const batch = Array.from({ length: 500 }, () => ({
      event_name: "order.paid",
      payload: order(),
    }));
    await app.triggerBatch(batch);
  }
  await app.drained({ timeout: 600_000 });
  await role.stop();
  receiver.requests.length = 0;
  const [{ bytes }] = await hookhaul.query(HISTORY);
  return Math.round(bytes / (events * endpoints));
}

const SIDES = {
  "answers kept": { binary: hookhaulBinary },
  "KEEP_ANSWERS=failures": { binary: hookhaulBinary, settings: { KEEP_ANSWERS: "failures" } },
  ...(process.env.BESIDE && { beside: { binary: resolve(process.env.BESIDE) } }),
};
const [servers, table] = [await startServers(), {}];
for (const [name, side] of Object.entries(SIDES)) {
  table[name] = {
    "one endpoint": await bytesPerDelivery(servers, { endpoints: 1, events: 8000 }, side),
    ten: await bytesPerDelivery(servers, { endpoints: 10, events: 2000 }, side),
  };
}
console.table(table);
await cleanUp();
