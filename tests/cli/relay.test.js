import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import pg from "pg";

import { startPgbouncer } from "../database/pgbouncer.js";
import { Random } from "../faults/rig/random.js";
import { startRelay } from "../faults/rig/relay.js";
import {
  eventually,
  freePort,
  install,
  query,
  startHookhaul,
  startReceiver,
} from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const { api } = await startHookhaul();
const { key } = await api.post("/keys", { name: "relay", scope: "publish" });
const client = clientOf({ url: api.url, key });
const { databaseUrl } = await install();
const shop = (text, values) => query(databaseUrl, text, values);

let tables = 0;
async function outbox(schema) {
  const table = `outbox_${++tables}`;
  await shop(schema?.(table) ?? (await client.text(["relay", "--print-schema", "--table", table])));
  return {
    table,
    args: ["relay", "--from-database-url", databaseUrl, "--table", table],
    rows: () => shop(`SELECT * FROM ${table} ORDER BY id`),
    add: (rows) =>
      shop(
        `INSERT INTO ${table} (app_slug, event_name, payload, ordering_key)
         SELECT row ->> 0, row ->> 1, row -> 2, row ->> 3 FROM json_array_elements($1) AS row`,
        [JSON.stringify(rows)],
      ),
  };
}

const payloadsOf = async (app) => (await app.get("/history")).data.map(({ payload }) => payload);

test("relays that are killed beside unordered commits make one event a row, in order within a key", async () => {
  const [app, receiver, { table, args, rows }] = [
    await api.createApp(),
    await startReceiver(),
    await outbox(),
  ];
  await app.addEndpoint(receiver.url, { ordered: true, order_by: "key" });
  const committed = {};
  let killing = true;

  async function write(key) {
    const [writer, random] = [new pg.Client(databaseUrl), new Random(key)];
    await writer.connect();
    committed[key] = [];
    for (let n = 0; killing; n += 1) {
      await writer.query("BEGIN");
      await writer.query(
        `INSERT INTO ${table} (app_slug, event_name, payload, ordering_key) VALUES ($1, 'step', $2, $3)`,
        [app.slug, { key, n }, key],
      );
      // Later ids are committed meanwhile.
      await sleep(random.between(0, 120));
      const commits = random.between(0, 9) > 0;
      await writer.query(commits ? "COMMIT" : "ROLLBACK");
      if (commits) committed[key].push(n);
    }
    await writer.end();
  }
  async function killOften(seed) {
    const random = new Random(seed);
    for (let kills = 0; kills < 12; kills += 1) {
      const relay = client.start(args);
      await relay.until(() => relay.stderr.includes("relaying"));
      await sleep(random.between(0, 150));
      await relay.kill();
    }
  }
  const writers = ["a", "b", "c", "d", "e", "f"].map(write);
  await Promise.all([killOften(1), killOften(2)]).finally(() => (killing = false));
  await Promise.all(writers);
  assert.ok((await app.get("/messages")).total > 0);
  await client.text([...args, "--once"]);
  await app.drained();

  const arrived = Object.fromEntries(Object.keys(committed).map((key) => [key, []]));
  for (const { json } of receiver.requests) arrived[json.data.key].push(json.data.n);
  assert.deepEqual(arrived, committed);
  assert.deepEqual(await rows(), []);
});

test("a row that was accepted but not deleted is not a second event, in a table of only the needed columns", async () => {
  const app = await api.createApp();
  const { table, args, rows } = await outbox(
    (name) => `
      CREATE TABLE ${name} (id serial PRIMARY KEY, app_slug text, event_name text, payload jsonb, error text);
      CREATE RULE keep AS ON DELETE TO ${name} DO INSTEAD NOTHING`,
  );
  const insert = `INSERT INTO ${table} (app_slug, event_name, payload) VALUES ('${app.slug}', 'a', '1')`;
  await shop(insert);
  const relay = client.start(args);
  await relay.until(async () => (await payloadsOf(app)).length > 0);
  await relay.kill();
  await shop(`DROP RULE keep ON ${table}`);
  await client.text([...args, "--once"]);
  assert.deepEqual([await payloadsOf(app), await rows()], [[1], []]);

  await shop(`TRUNCATE ${table} RESTART IDENTITY; ${insert}`);
  await client.text([...args, "--once"]);
  assert.deepEqual(await payloadsOf(app), [1, 1]);
});

test("a refused row stays with its cause, and holds up only its own key", async () => {
  const [app, { table, args, add, rows }] = [await api.createApp(), await outbox()];
  await add([
    [app.slug, "fine", 1, "held"],
    [app.slug, "bad name", 2, "held"],
    [app.slug, "fine", 3, "held"],
    ["nobody", "fine", 4, "free"],
    ["no/slug", "fine", 5],
    [app.slug, "fine", "x".repeat(2 << 20)],
    [app.slug, "fine", 7, "free"],
  ]);
  assertFails(await client.run([...args, "--once"]), 7, /holds 4 refused rows/);

  assert.deepEqual(await payloadsOf(app), [1, 7]);
  const causes = (await rows()).map(({ error }) => error?.split(":")[0]);
  assert.deepEqual(causes, ["event_name", undefined, "no such app", "app_slug", "payload"]);

  await shop(`UPDATE ${table} SET event_name = 'mended', error = NULL WHERE id = 2`);
  await client.run([...args, "--once"]);
  assert.deepEqual(await payloadsOf(app), [1, 7, 2, 3]);
});

test("the optional columns become the event's options, and the payload keeps its bytes", async () => {
  const [app, { table, args }] = [await api.createApp(), await outbox()];
  await shop(`INSERT INTO ${table} (app_slug, event_name, payload, channels, tags, deliver_at, idempotency_key)
    VALUES ('${app.slug}', 'a', '{"b": 1.50,  "a": 1}', '{eu}', '{order_1}', '2026-01-02 03:04+01', 'mine')`);
  await client.text([...args, "--once"]);

  const { text, body } = await app.request("GET", "/history");
  const [{ channels, tags, deliver_at, idempotency_key }] = body.data;
  assert.deepEqual(
    [channels, tags, deliver_at, idempotency_key],
    [["eu"], ["order_1"], "2026-01-02T02:04:00Z", "mine"],
  );
  assert.ok(text.includes('{"b": 1.50,  "a": 1}'));
});

test("an app that is over its quota waits, and holds up no other", async () => {
  const limited = await api.createApp({ quota: { events_per_second: 1, burst: 5 } });
  const [other, { args, add, rows }] = [await api.createApp(), await outbox()];
  await add([
    ...Array.from({ length: 1200 }, (_, n) => [limited.slug, "a", n]),
    [other.slug, "a", "last"],
  ]);
  const relay = client.start(args);

  await relay.until(async () => (await payloadsOf(other)).length === 1);
  const sent = await eventually(async () =>
    (await payloadsOf(limited)).length > 5 ? payloadsOf(limited) : false,
  );
  assert.deepEqual(await relay.stop(), { code: 0, signal: null });
  assert.deepEqual(sent, [...sent.keys()]);
  assert.ok(sent.length < 200 && (await rows()).every(({ error }) => error === null));
});

test("it works through a transaction pooler, and waits out the loss of its database", async () => {
  const [app, { table, add }] = [await api.createApp(), await outbox()];
  const link = await startRelay(await startPgbouncer(databaseUrl, "transaction"));
  const relay = client.start(["relay", "--from-database-url", link.url, "--table", table]);
  await add([[app.slug, "a", 1]]);
  await relay.until(async () => (await payloadsOf(app)).length === 1);

  link.stop();
  await add([[app.slug, "a", 2]]);
  await relay.until(() => relay.stderr.includes("waiting to try again"));
  await link.start();
  await relay.until(async () => (await payloadsOf(app)).length > 1);
  await relay.stop();
  assert.deepEqual(await payloadsOf(app), [1, 2]);
});

test("nothing is deleted on the word of another server, or while Hookhaul is away", async () => {
  const [{ args, add, rows }, stranger] = [await outbox(), await startReceiver({ body: "{}" })];
  await add([["acme", "a", 1]]);
  for (const url of [stranger.url, `http://127.0.0.1:${await freePort()}`]) {
    const relay = client.start([...args, "--url", url]);
    await relay.until(() => relay.stderr.includes("waiting to try again"));
    await relay.stop();
  }
  assert.deepEqual(
    (await rows()).map(({ error }) => error),
    [null],
  );

  assertFails(await client.run(args, { settings: { API_KEY: "wrong" } }), 3, /wrong/);
  assertFails(
    await client.run([...args.slice(0, -1), "absent"]),
    2,
    /no table absent.*--print-schema/,
  );
});
