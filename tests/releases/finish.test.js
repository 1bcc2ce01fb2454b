// No process runs on a format that it would mishandle.
import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import {
  eventually,
  install,
  startReceiver,
  startRelay,
  verifyStandard,
} from "../faults/rig/index.js";
import { finish, formatOf, migrate, reportsFormat, stopCleanly } from "./database.js";
import { newSecret } from "./old-database.js";
import { FORMAT, previous } from "./releases.js";

const OLD = { binary: previous.binary };
const ROLES = ["ingest", "dispatcher", "scheduler"];

async function unfinished() {
  const hookhaul = await install();
  assert.equal((await hookhaul.run(["migrate"], {}, OLD)).code, 0);
  await migrate(hookhaul);
  return hookhaul;
}

async function assertFinishRefused(hookhaul) {
  const { code, stderr } = await hookhaul.run(["migrate", "--finish"]);
  assert.ok(code > 0);
  assert.match(stderr, /127\.0\.0\.1 \(sessions \d+/);
  assert.equal(await formatOf(hookhaul), previous.format);
}

test("what the release before would mishandle is refused until the finish", async () => {
  const hookhaul = await unfinished();
  const { api } = await hookhaul.start("all");
  const [app, { url }] = [await api.createApp(), await startReceiver()];
  const endpoint = (fields) => [
    "POST /endpoints",
    { subscriptions: [{ event_name: "*" }], ...fields },
  ];
  const login = { region: "eu-west-1", access_key_id: "a", secret_access_key: "b" };
  const calls = [
    ...[
      { channels: ["eu"] },
      { custom_signature: { secret: "s", headers: { "X-Signature": "{signature}" } } },
      { oauth2: { token_url: url, client_id: "a", client_secret: "b" } },
      { http2: true },
      { retry_delays: ["1s"] },
      { ordered: true, order_by: "key" },
      { body_format: "cloudevents" },
      { batch: {} },
    ].map((option) => endpoint({ url, ...option })),
    endpoint({ type: "poll" }),
    endpoint({ type: "amqp", amqp: { url: hookhaul.broker.url }, is_active: false }),
    endpoint({ type: "sqs", sqs: { queue_url: `${url}/1/q`, ...login } }),
    ["POST /trigger", { event_name: "a", payload: {}, deliver_at: new Date(Date.now() + 6e5) }],
    ["POST /trigger", { event_name: "a", body: "<a/>", content_type: "text/xml" }],
    ["PATCH", { allow_transformations: true }],
    ["PATCH", { signature_schemes: ["ed25519"] }],
    ["PATCH", { redact_paths: ["card"] }],
    ["PATCH", { retention: "1d" }],
    ["PATCH", { quota: { events_per_second: 100 } }],
  ];
  for (const [route, body] of calls) await refused(app, route, body, 409, /migrate --finish/);

  await finish(hookhaul);
  for (const [route, body] of calls) {
    const [method, path = ""] = route.split(" ");
    await eventually(() => app[method.toLowerCase()](path, body), { what: JSON.stringify(body) });
  }
});

test("the finish refuses while any role of the release before runs, even a frozen one", async () => {
  const hookhaul = await unfinished();
  for (const name of ROLES) {
    const old = await hookhaul.start(name, {}, OLD);
    await assertFinishRefused(hookhaul);
    old.signal("SIGSTOP");
    await assertFinishRefused(hookhaul);
    old.signal("SIGCONT");
    await stopCleanly(old);
  }
  // A refusal leaves nothing behind for a plain migration to carry on with.
  await migrate(hookhaul);
  assert.equal(await formatOf(hookhaul), previous.format);
});

test("it sees an old process that goes by another name, and none on another database", async () => {
  const [hookhaul, neighbour] = await Promise.all([unfinished(), install()]);
  const renamed = { DATABASE_URL: `${hookhaul.databaseUrl}?application_name=billing` };
  const [old, current, other] = await Promise.all([
    hookhaul.start("dispatcher", renamed, OLD),
    hookhaul.start("all", renamed),
    neighbour.start("all", {}, OLD),
  ]);
  await assertFinishRefused(hookhaul);

  await stopCleanly(old);
  await finish(hookhaul);
  await reportsFormat(current, FORMAT);
  await stopCleanly(current, other);
});

test("afterwards the release before refuses to start, and says why", async () => {
  const [upgraded, fresh] = await Promise.all([unfinished(), install()]);
  await Promise.all([finish(upgraded), migrate(fresh)]);
  for (const hookhaul of [upgraded, fresh]) {
    for (const command of [...ROLES, "migrate"]) {
      const old = await hookhaul.launch(command, {}, OLD);
      await eventually(() => old.exit, { what: `${old.name} to end` });
      assert.ok(old.exit.code > 0);
      assert.match(old.stderr, new RegExp(`format ${FORMAT}.*migrate --finish`));
    }
    await migrate(hookhaul, "--check");
  }
});

test("old processes that were cut off during the finish use nothing that they had cached", async () => {
  const hookhaul = await install();
  const relay = await startRelay(hookhaul.databaseUrl);
  const old = await Promise.all(
    ROLES.map((name) => hookhaul.start(name, { DATABASE_URL: relay.url }, OLD)),
  );
  const [oldIngest, oldDispatcher] = old;
  const [stale, moved] = await Promise.all([startReceiver(), startReceiver()]);
  const viaOld = await oldIngest.api.createApp();
  const { id } = await viaOld.addEndpoint(stale.url);
  await viaOld.deliver();
  const app = viaOld.via((await hookhaul.start("ingest")).api);

  for (const role of old) role.signal("SIGSTOP");
  relay.cutAll();
  await finish(hookhaul);
  const secret = newSecret();
  const subscriptions = [{ event_name: "wanted" }];
  await app.patch(`/endpoints/${id}`, { url: moved.url, signing_secret: secret, subscriptions });
  const {
    event_id: eventId,
    delivery_ids: [deliveryId],
  } = await app.trigger("wanted");

  // The old dispatcher is the only one, so it gets the ticket.
  for (const role of old) role.signal("SIGCONT");
  await eventually(() => oldDispatcher.exit ?? /does not exist/.test(oldDispatcher.stderr), {
    what: "the old dispatcher to try",
  });
  await oldIngest.ready();
  const body = { event_name: "unwanted", payload: {} };
  for (let tries = 0; tries < 3; tries += 1) {
    assert.ok((await viaOld.request("POST", "/trigger", { body })).status >= 500);
  }
  await Promise.all(old.map((role) => role.kill()));

  await Promise.all(["dispatcher", "scheduler"].map((name) => hookhaul.start(name)));
  assert.equal((await app.finished(deliveryId)).attempt_number, 1);
  await app.drained();
  assert.equal(stale.requests.length, 1);
  assert.deepEqual(
    moved.requests.map((request) => request.id),
    [eventId],
  );
  verifyStandard(moved.requests[0], secret);
});

test("a newer format ends every running role, and lets nothing start", async () => {
  const hookhaul = await install();
  const running = await Promise.all(ROLES.map((name) => hookhaul.start(name)));
  for (const role of running) await reportsFormat(role, FORMAT);

  await hookhaul.query("UPDATE installation SET format = format + 1");

  const commands = [...ROLES, "migrate", ["migrate", "--finish"], "reseal"];
  const starting = await Promise.all(commands.map((command) => hookhaul.launch(command)));
  for (const role of [...running, ...starting]) {
    await eventually(() => role.exit, { what: `${role.name} to end` });
    assert.ok(role.exit.code > 0, role.name);
    assert.match(role.stderr, new RegExp(`format ${FORMAT + 1}.*newer`), role.name);
  }
  assert.equal(await formatOf(hookhaul), FORMAT + 1);
});

test("every statement fits the schema, before the finish and after it", async () => {
  const hookhaul = await unfinished();
  const before = await migrate(hookhaul, "--check");
  assert.ok(Number(before.match(/\d+/)) > 50, before);
  assert.equal(await formatOf(hookhaul), previous.format);
  await finish(hookhaul);
  const after = await migrate(hookhaul, "--check");
  // Some are run only on a finished database.
  assert.ok(Number(after.match(/\d+/)) > Number(before.match(/\d+/)), after);
});

for (const [damage, statement, named] of [
  ["is gone", "ALTER TABLE events DROP erased_at", /\.rs:\d+: .*erased_at/],
  [
    "has another type",
    "ALTER TABLE replays ALTER total_count TYPE numeric",
    /\.rs:\d+: .*total_count/,
  ],
]) {
  test(`the check names the statements that read a column that ${damage}`, async () => {
    const hookhaul = await install();
    await migrate(hookhaul);
    await hookhaul.query(statement);
    const { code, stdout, stderr } = await hookhaul.run(["migrate", "--check"]);
    assert.ok(code > 0);
    assert.match(stdout + stderr, named);
  });
}
