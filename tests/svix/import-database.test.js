import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { Page, shell } from "../docs/page.js";
import {
  Child,
  environment,
  eventually,
  hookhaulBinary,
  startHookhaul,
  startReceiver,
} from "../support/index.js";
import { clientOf, FAIL, finished, ids, newSecret, refusal, SUCCESS, verified } from "./scene.js";
import { MAIN_SECRET, newId, ORG, sealed, sourceDatabase } from "./source-database.js";

const [hookhaul, source, receiver] = await Promise.all([
  startHookhaul(),
  sourceDatabase(),
  startReceiver(),
]);
const { api } = hookhaul;
const [svix, access] = [clientOf(api), { URL: api.url, API_KEY: api.key }];
const COMMAND = ["import", "svix", "--from-database-url", source.url];
const bring = (...flags) =>
  hookhaul.run([...COMMAND, "--main-secret", MAIN_SECRET, ...flags], access);
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000);

/** New, changed, deleted, the same, and left out. */
function counts({ stdout, stderr }, kind) {
  const row = stdout.split("\n").find((line) => line.startsWith(kind));
  assert.ok(row, stdout + stderr);
  return row.match(/\d+/g).map(Number);
}

const [current, overlapping, expired, plainKey] = [
  newSecret(),
  newSecret(),
  newSecret(),
  randomBytes(24),
];
const schemas = { 1: { type: "object" }, 2: { type: "object", required: ["total"] } };
await source.add("eventtype", { id: newId("evtype"), name: "invoice.paid", schemas });
await source.add("eventtype", { id: newId("evtype"), name: "old", deleted: true });
const app = await source.add("application", {
  id: newId("app"),
  uid: "acme.eu",
  created_at: inHours(-99),
});
await source.add("applicationmetadata", { id: app.id, data: { plan: "pro" } });
await source.add("application", { id: newId("app"), uid: "left", deleted: true });
const addEndpoint = (fields) =>
  source.add("endpoint", {
    id: newId("ep"),
    app_id: app.id,
    url: `${receiver.url}/other`,
    key: plainKey,
    ...fields,
  });
const main = await addEndpoint({
  uid: "main",
  url: `${receiver.url}/main`,
  key: sealed(current),
  old_keys: [
    { signingKey: sealed(overlapping).toString("base64"), expiration: inHours(1) },
    { signingKey: expired, expiration: inHours(-1) },
  ],
  event_types_ids: ["invoice.paid", "old"],
  headers: { Authorization: "Bearer theirs" },
});
const paused = await addEndpoint({ disabled: true, channels: ["eu"] });
await addEndpoint({ deleted: true });

const PAYLOAD = '{"total":  1.50}';
const message = await source.add("message", {
  id: newId("msg", +inHours(-50)),
  app_id: app.id,
  uid: "inv-1",
});
await source.add("messagecontent", { id: message.id, payload: Buffer.from(PAYLOAD) });
const addAttempt = (status, at) =>
  source.add("messageattempt", {
    id: newId("atmpt", +at),
    created_at: at,
    msg_id: message.id,
    endp_id: main.id,
    url: main.url,
    response_status_code: status,
    response: `said ${status}`,
  });
await addAttempt(503, inHours(-50));

test("a wrong secret, an unknown schema and a dry run write nothing", async () => {
  for (const [flags, problem] of [
    [["--main-secret", "wrong"], /the main secret is wrong/],
    [[], /give the main secret/],
    [["--main-secret", MAIN_SECRET, "--org", "org_other"], new RegExp(`--org: ${ORG}`)],
  ]) {
    const { code, stderr } = await hookhaul.run([...COMMAND, ...flags], access);
    assert.match(stderr, problem);
    assert.equal(code, 2);
  }
  await source.query("INSERT INTO _sqlx_migrations VALUES (20990101000000)");
  assert.match((await bring()).stderr, /is at 20990101000000; upgrade Hookhaul/);
  await source.query("DELETE FROM _sqlx_migrations WHERE version = 20990101000000");

  const dry = await bring("--dry-run", "--messages");
  assert.deepEqual([counts(dry, "Endpoints")[0], counts(dry, "Messages")[0]], [2, 1]);
  assert.deepEqual(
    [(await svix.application.list()).data, (await svix.eventType.list()).data],
    [[], []],
  );
});

test("the manual's command keeps ids, uids, states and history, and sends nothing", async () => {
  const variables = { SVIX_DATABASE_URL: source.url, SVIX_MAIN_SECRET: MAIN_SECRET };
  const sample = new Page("moving-from-svix.md").sample("From the database");
  assert.match(await shell(sample, hookhaul, variables), /Everything was carried over/);

  const [here, ...others] = (await svix.application.list()).data;
  assert.deepEqual(
    [here.id, here.uid, here.metadata, here.createdAt, others],
    [app.id, "acme.eu", { plan: "pro" }, app.created_at, []],
  );
  assert.deepEqual(ids(await svix.endpoint.list(app.id)).sort(), [main.id, paused.id].sort());
  assert.deepEqual((await svix.endpoint.get("acme.eu", "main")).filterTypes, main.event_types_ids);
  const { disabled, channels } = await svix.endpoint.get(app.id, paused.id);
  assert.deepEqual([disabled, channels], [true, ["eu"]]);
  const { key } = await svix.endpoint.getSecret(app.id, paused.id);
  assert.equal(key, `whsec_${plainKey.toString("base64")}`);
  assert.deepEqual((await svix.eventType.get("invoice.paid")).schemas, schemas);
  assert.equal((await svix.eventType.get("old")).archived, true);

  assert.equal((await svix.message.get(app.id, "inv-1")).id, message.id);
  const [attempt] = (await svix.messageAttempt.listByMsg(app.id, message.id)).data;
  assert.deepEqual(
    [attempt.status, attempt.response, attempt.endpointId],
    [FAIL, "said 503", main.id],
  );
  const again = { eventType: "invoice.paid", eventId: "inv-1", payload: {} };
  await refusal(svix.message.create(app.id, again), 409, "conflict");
  assert.deepEqual(await hookhaul.query("SELECT FROM work"), []);
  assert.equal(receiver.connections, 0);
});

test("a failure of Svix's is recovered under its old id, with the secrets that the receiver has", async () => {
  await finished(svix, await svix.endpoint.recover(app.id, main.id, { since: inHours(-72) }));
  const [request] = await receiver.received();
  assert.deepEqual(
    [request.text, request.headers["svix-id"], request.headers.authorization],
    [PAYLOAD, message.id, "Bearer theirs"],
  );
  for (const secret of [current, overlapping]) verified(request, secret);
  assert.throws(() => verified(request, expired));
  await eventually(async () => (await svix.endpoint.getStats(app.id, main.id)).success === 1);
});

test("running it again catches up, and undoes nothing that was done here", async () => {
  const same = await bring("--messages");
  assert.deepEqual(
    [counts(same, "Endpoints"), counts(same, "Messages")],
    [
      [0, 0, 0, 2, 0],
      [0, 0, 0, 1, 0],
    ],
  );

  await source.query("UPDATE endpoint SET description = 'Theirs', updated_at = now()");
  await source.query("UPDATE application SET name = 'Acme Ltd', updated_at = now()");
  await svix.endpoint.patch(app.id, main.id, { description: "Ours" });
  const late = await addEndpoint();
  await source.query("UPDATE messageattempt SET endp_id = $1", [late.id]);
  const caught = await bring("--messages");
  assert.deepEqual(counts(caught, "Endpoints"), [1, 1, 0, 1, 0]);
  assert.match(caught.stdout, new RegExp(`${main.id}.*changed here later`));
  assert.equal((await svix.endpoint.get(app.id, main.id)).description, "Ours");
  assert.equal((await svix.application.get(app.id)).name, "Acme Ltd");

  await addAttempt(200, inHours(-40));
  await source.query("UPDATE messageattempt SET endp_id = $1", [late.id]);
  await source.query("UPDATE endpoint SET deleted = true WHERE id = $1", [paused.id]);
  assert.deepEqual(counts(await bring("--messages"), "Messages"), [0, 1, 0, 0, 0]);
  const { data } = await svix.messageAttempt.listAttemptedMessages(app.id, late.id);
  assert.equal(data[0].status, SUCCESS);
  await refusal(svix.endpoint.get(app.id, paused.id), 404, "not_found");
  assert.equal(receiver.requests.length, 1);
});

test("a run that is killed is made good by the next", async () => {
  const apps = Array.from({ length: 250 }, () => ({ id: newId("app") }));
  await source.add("application", ...apps);
  await source.add(
    "endpoint",
    ...apps.map(({ id }) => ({ id: newId("ep"), app_id: id, url: receiver.url, key: plainKey })),
  );
  const first = new Child(hookhaulBinary, [...COMMAND, "--main-secret", MAIN_SECRET], {
    env: environment(access),
  });
  await first.until(async () => (await hookhaul.query("SELECT FROM endpoints")).length > 10);
  assert.equal((await first.kill()).signal, "SIGKILL");

  const second = await bring();
  const [made, , , same, leftOut] = counts(second, "Endpoints");
  assert.deepEqual([second.code, made + same, leftOut], [0, 252, 0], second.stdout);
  assert.equal(
    (await hookhaul.query("SELECT FROM endpoints WHERE deleted_at IS NULL")).length,
    252,
  );
});

test("an endpoint that the guard refuses, or whose key does not open, is reported", async () => {
  const strict = await startHookhaul({ ALLOW_NETWORKS: "::1/128" });
  await source.query("DELETE FROM application WHERE id <> $1", [app.id]);
  const unreadable = await addEndpoint({ key: sealed(newSecret(), "an earlier secret") });
  const { code, stdout } = await bring("--url", strict.api.url, "--api-key", strict.api.key);
  assert.match(stdout, new RegExp(`${main.id}.*left out: url.*127\\.0\\.0\\.1`));
  assert.match(stdout, new RegExp(`${unreadable.id}.*left out: secret.*cannot be decrypted`));
  assert.equal(code, 7);
});
