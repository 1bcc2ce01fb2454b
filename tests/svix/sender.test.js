// A sender's work through Svix's JavaScript library, of its first major version.
import assert from "node:assert/strict";
import { createPublicKey, generateKeyPairSync, verify } from "node:crypto";
import { test } from "node:test";

import { messageInRaw } from "svix";

import { eventually, startHookhaul, startReceiver, verifyStandard } from "../support/index.js";
import {
  clientOf,
  customer,
  FAIL,
  finished,
  ids,
  minuteAgo,
  newSecret,
  newUid,
  refusal,
  SENDING,
  SUCCESS,
  verified,
  wireOf,
} from "./scene.js";

const { api } = await startHookhaul({ USER_AGENT: "Svix-Webhooks/1.100.0" });
const [svix, wire] = [clientOf(api), wireOf(api)];
const secretOf = async ({ app, endpoint }) =>
  (await svix.endpoint.getSecret(app.id, endpoint.id)).key;
for (const name of ["invoice.paid", "invoice.voided"]) {
  const schemas = {
    1: {
      type: "object",
      properties: { total: { type: "number" } },
      examples: [{ total: 1 }, { total: 2 }],
    },
  };
  await svix.eventType.create({ name, description: name, schemas });
}

test("a delivery is the payload's own bytes, under both families of headers", async () => {
  const scene = await customer(api, { headers: { "X-Tenant": "acme" } });
  const payload = '{"total": 12345678901234567890.10,  "to":"Zoë"}';
  const body = `{"eventType":"invoice.paid","payload":${payload}}`;
  const answer = await wire.request("POST", `/app/${scene.app.uid}/msg`, { body });
  assert.equal(answer.status, 202);
  assert.ok(answer.text.includes(payload));
  assert.match(answer.body.id, /^msg_[0-9A-Za-z]{27}$/);

  const [request] = await scene.receiver.received();
  const { headers } = request;
  assert.equal(request.text, payload);
  verified(request, await secretOf(scene));
  verifyStandard(request, await secretOf(scene));
  assert.throws(() => verified(request, newSecret()));
  assert.deepEqual(
    [headers["svix-id"], headers["webhook-id"], headers["user-agent"], headers["x-tenant"]],
    [answer.body.id, answer.body.id, "Svix-Webhooks/1.100.0", "acme"],
  );
  assert.equal(headers["x-wildo-webhook-signature"], undefined);
});

test("an app goes by its id or its uid, which can change and is freed by a delete", async () => {
  const [uid, other] = [`${newUid()}.eu`, newUid()];
  const app = await svix.application.create({ name: "A", uid, metadata: { plan: "pro" } });
  assert.deepEqual(await svix.application.get(uid), app);
  assert.deepEqual(await svix.application.getOrCreate({ name: "B", uid }), app);
  await refusal(svix.application.create({ name: "B", uid }), 409, "conflict");
  const message = { eventType: "invoice.paid", payload: {} };
  await svix.message.create(uid, message);

  const patched = await svix.application.patch(uid, { uid: other });
  assert.deepEqual([patched.id, patched.metadata], [app.id, { plan: "pro" }]);
  await refusal(svix.message.create(uid, message), 404, "not_found");
  assert.deepEqual((await svix.application.update(other, { name: "C", uid: other })).metadata, {});
  await svix.application.delete(other);
  await refusal(svix.application.get(app.id), 404, "not_found");
  assert.notEqual((await svix.application.create({ name: "D", uid: other })).id, app.id);
});

test("a message can bring its app", async () => {
  const uid = newUid();
  const message = { eventType: "a", payload: {}, application: { name: "New", uid } };
  const { detail } = await refusal(svix.message.create(newUid(), message), 422);
  assert.equal(detail[0].type, "application_uid_mismatch");
  const { id } = await svix.message.create(uid, message);
  assert.deepEqual(ids(await svix.message.list(uid)), [id]);
});

test("event types and channels route a message, and tags find it", async () => {
  const { app, endpoint, send } = await customer(api, { filterTypes: ["invoice.paid"] });
  const { url } = await startReceiver();
  const european = await svix.endpoint.create(app.id, { url, channels: ["eu"] });
  const reached = async ({ id }) =>
    ids(await svix.messageAttempt.listAttemptedDestinations(app.id, id));
  const voided = { eventType: "invoice.voided" };

  assert.deepEqual(await reached(await send()), [endpoint.id]);
  assert.deepEqual(await reached(await send(voided)), []);
  assert.deepEqual(await svix.message.precheck(app.id, voided), { active: false });
  const tagged = await send({ ...voided, channels: ["eu", "us"], tags: ["order-7"] });
  assert.deepEqual(await reached(tagged), [european.id]);
  for (const filter of [{ tag: "order-7" }, { channel: "us" }]) {
    assert.deepEqual(ids(await svix.message.list(app.id, filter)), [tagged.id]);
  }
  assert.equal((await svix.message.list(app.id, { eventTypes: ["invoice.paid"] })).data.length, 1);
  const { detail } = await refusal(svix.endpoint.create(app.id, { url, filterTypes: ["no"] }), 422);
  assert.match(detail[0].msg, /`no` is not an event type/);
});

test("an eventId names its message, and cannot be used twice", async () => {
  const { app, send } = await customer(api);
  const answers = await Promise.allSettled([1, 2, 3, 4].map(() => send({ eventId: "inv-1" })));
  assert.deepEqual(answers.map(({ reason }) => reason?.code ?? 202).sort(), [202, 409, 409, 409]);
  const found = await svix.message.get(app.id, "inv-1");
  assert.deepEqual([found.eventId, found.payload], ["inv-1", { total: 7 }]);
  assert.deepEqual(ids(await svix.message.list(app.id)), [found.id]);
});

test("a raw payload is sent as it is", async () => {
  const { app, receiver } = await customer(api);
  const { id } = await svix.message.create(app.id, messageInRaw("a", "<a>1</a>", "text/xml"));
  const [{ text, headers }] = await receiver.received();
  assert.deepEqual([text, headers["content-type"]], ["<a>1</a>", "text/xml"]);
  assert.deepEqual((await svix.message.get(app.id, id)).payload, { raw: "<a>1</a>" });
});

test("a 410 is retried under the same id, and every attempt can be read", async () => {
  const scene = await customer(api, {}, { status: 410, body: "gone" });
  const { app, endpoint, receiver } = scene;
  const message = await scene.send();
  await eventually(async () => {
    const [{ status, nextAttempt }] = (
      await svix.messageAttempt.listAttemptedMessages(app.id, endpoint.id)
    ).data;
    assert.ok(status === SENDING && nextAttempt);
  });
  receiver.answer = 204;
  await scene.reaches(message, SUCCESS);
  const [first, second] = receiver.requests;
  assert.deepEqual([first.headers["svix-id"], second.headers["svix-id"]], [message.id, message.id]);
  assert.ok(second.at - first.at >= 3900, "the first wait is 5 s, less a fifth at most");

  const { data } = await svix.messageAttempt.listByMsg(app.id, message.id);
  assert.deepEqual(
    data.map((it) => [it.status, it.responseStatusCode, it.response, it.triggerType, it.url]),
    [
      [SUCCESS, 204, "", 0, endpoint.url],
      [FAIL, 410, "gone", 0, endpoint.url],
    ],
  );
  const toEndpoint = (filter) => svix.messageAttempt.listByEndpoint(app.id, endpoint.id, filter);
  assert.deepEqual((await toEndpoint()).data, data);
  assert.deepEqual(ids(await toEndpoint({ statusCodeClass: 400 })), [data[1].id]);
  assert.deepEqual(ids(await toEndpoint({ iterator: data[0].id })), [data[1].id]);
  const [{ msg }] = (await toEndpoint({ status: SUCCESS, withMsg: true })).data;
  assert.deepEqual(msg.payload, { total: 7 });
  await svix.messageAttempt.expungeContent(app.id, message.id, data[1].id);
  const expunged = await svix.messageAttempt.get(app.id, message.id, data[1].id);
  assert.deepEqual(expunged, { ...data[1], response: "EXPUNGED" });
  const { success, fail } = await svix.endpoint.getStats(app.id, endpoint.id);
  assert.deepEqual([success, fail], [1, 0]);
});

test("a resend is one manual attempt, to any endpoint, while the payload lasts", async () => {
  const { app, send } = await customer(api);
  const [message, receiver] = [await send(), await startReceiver(500)];
  const late = await svix.endpoint.create(app.id, { url: receiver.url, channels: ["eu"] });
  await svix.messageAttempt.resend(app.id, message.id, late.id);
  await eventually(async () => (await svix.endpoint.getStats(app.id, late.id)).fail === 1);
  const { data } = await svix.messageAttempt.listByMsg(app.id, message.id, { endpointId: late.id });
  assert.deepEqual([data.length, data[0].triggerType], [1, 1]);

  await svix.message.expungeContent(app.id, message.id);
  assert.deepEqual((await svix.message.get(app.id, message.id)).payload, { expired: true });
  await refusal(svix.messageAttempt.resend(app.id, message.id, late.id), 400, "missing_payload");
});

test("recovering, replaying and purging are tasks, and each takes what it says", async () => {
  const { app, endpoint, receiver, native, send, reaches } = await customer(api);
  await native.patch(`/endpoints/${endpoint.id}`, { max_retries: 1 });
  await reaches(await send(), SUCCESS);
  receiver.answer = 500;
  const failed = await send({ tags: ["t"] });
  await reaches(failed, FAIL);
  receiver.answer = 200;
  const dataOf = async (started) => (await finished(svix, await started)).data;
  const since = minuteAgo();

  assert.deepEqual(await dataOf(svix.endpoint.recover(app.id, endpoint.id, { since })), {
    messagesSent: 1,
  });
  await reaches(failed, SUCCESS);
  assert.deepEqual(
    await dataOf(svix.endpoint.bulkReplay(app.id, endpoint.id, { since, tag: "t" })),
    { messagesSent: 1 },
  );
  assert.equal((await receiver.received(4))[3].headers["svix-id"], failed.id);
  const late = await svix.endpoint.create(app.id, { url: receiver.url });
  assert.deepEqual(await dataOf(svix.endpoint.replayMissing(app.id, late.id, { since })), {
    messagesSent: 2,
  });
  await receiver.received(6);
  assert.deepEqual(await dataOf(svix.message.expungeAllContents(app.id)), { messagesPurged: 2 });
  assert.deepEqual((await svix.message.get(app.id, failed.id)).payload, { expired: true });
  assert.equal((await svix.backgroundTask.list({ task: "endpoint.recover" })).data.length, 1);
});

test("an old secret signs for its grace period, and an Ed25519 key beside it", async () => {
  const [old, ended, next] = [newSecret(75), newSecret(), newSecret()];
  const scene = await customer(api, { secret: old });
  const rotate = (body) => svix.endpoint.rotateSecret(scene.app.id, scene.endpoint.id, body);
  await rotate({ key: ended });
  await wire.post(`/app/${scene.app.id}/endpoint/${scene.endpoint.id}/secret/rotate`, {
    key: next,
    gracePeriodSeconds: 0,
  });
  const jwk = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const [seed, open] = [jwk.d, jwk.x].map((part) => Buffer.from(part, "base64url"));
  await rotate({ key: `whsk_${Buffer.concat([seed, open]).toString("base64")}` });
  assert.equal(await secretOf(scene), `whpk_${open.toString("base64")}`);

  await scene.send();
  const [request] = await scene.receiver.received();
  for (const secret of [old, next]) verified(request, secret);
  assert.throws(() => verified(request, ended));
  const { "svix-id": id, "svix-timestamp": at, "svix-signature": all } = request.headers;
  const [kind, signature] = all.split(" ")[0].split(",");
  const key = createPublicKey({ key: jwk, format: "jwk" });
  assert.equal(kind, "v1a");
  assert.ok(
    verify(null, Buffer.from(`${id}.${at}.${request.text}`), key, Buffer.from(signature, "base64")),
  );
});

test("headers read back but for credentials, which follow no endpoint to another host", async () => {
  const { app, endpoint, send } = await customer(api);
  const at = [app.id, endpoint.id];
  await svix.endpoint.updateHeaders(...at, { headers: { "X-A": "1", Authorization: "Bearer s" } });
  await svix.endpoint.patchHeaders(...at, { headers: { "X-B": "2" }, deleteHeaders: ["x-a"] });
  assert.deepEqual(await svix.endpoint.getHeaders(...at), {
    headers: { "X-B": "2" },
    sensitive: ["Authorization"],
  });
  await refusal(svix.endpoint.patchHeaders(...at, { headers: { "Svix-Id": "1" } }), 422);

  const elsewhere = await startReceiver();
  const { detail } = await refusal(svix.endpoint.patch(...at, { url: elsewhere.url }), 422);
  assert.deepEqual(detail[0].loc, ["body", "headers", "Authorization"]);
  await svix.endpoint.patchHeaders(...at, { headers: {}, deleteHeaders: ["authorization"] });
  await svix.endpoint.patch(...at, { url: elsewhere.url });
  await send();
  assert.equal((await elsewhere.received())[0].headers["x-b"], "2");
});

test("an example goes to one endpoint alone", async () => {
  const { app, endpoint, receiver } = await customer(api);
  await svix.endpoint.create(app.id, { url: receiver.url });
  const example = (body) => svix.endpoint.sendExample(app.id, endpoint.id, body);
  const { id } = await example({ eventType: "invoice.paid", exampleIndex: 1 });
  assert.deepEqual((await receiver.received())[0].json, { total: 2 });
  const reached = await svix.messageAttempt.listAttemptedDestinations(app.id, id);
  assert.deepEqual(ids(reached), [endpoint.id]);
  assert.deepEqual((await example({ eventType: "svix.ping" })).payload, { success: true });
  await refusal(example({ eventType: "unknown" }), 404, "not_found");
  await refusal(example({ eventType: "invoice.paid", exampleIndex: 2 }), 400, "invalid_scheme");
});

test("event types are archived, restored, expunged and read from OpenAPI", async () => {
  const name = "user.created";
  const listed = async (options) =>
    (await svix.eventType.list(options)).data.find((it) => it.name === name);
  await svix.eventType.create({ name, description: "One", deprecated: true });
  await refusal(svix.eventType.create({ name, description: "" }), 409, "event_type_exists");
  await refusal(svix.eventType.patch(name, { schemas: { 2: { type: "none" } } }), 422);
  await svix.eventType.delete(name);
  assert.equal(await listed(), undefined);
  assert.equal((await listed({ includeArchived: true })).deprecated, true);
  assert.equal((await svix.eventType.create({ name, description: "Two" })).deprecated, false);
  await svix.eventType.delete(name, { expunge: true });

  const specRaw = `
webhooks:
  ${name}:
    post:
      description: Three
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/User" } } } }
components: { schemas: { User: { type: object, required: [id] } } }`;
  await svix.eventType.importOpenapi({ specRaw, dryRun: true });
  await refusal(svix.eventType.get(name), 404, "not_found");
  assert.deepEqual((await svix.eventType.importOpenapi({ specRaw })).data.modified, [name]);
  assert.deepEqual((await listed({ withContent: true })).schemas, {
    1: { type: "object", required: ["id"] },
  });
});

test("what one API makes, the other edits, and neither drops what it cannot show", async () => {
  const { app, endpoint, native, receiver } = await customer(api, { throttleRate: 50 });
  const path = `/endpoints/${endpoint.id}`;
  const subscriptions = [{ event_name: "invoice.paid", filter_rules: { total: 7 } }];
  await native.patch(path, { subscriptions, timeout_seconds: 9, description: "Ours" });
  const read = await svix.endpoint.get(app.id, endpoint.id);
  assert.deepEqual([read.description, read.filterTypes], ["Ours", ["invoice.paid"]]);
  await svix.endpoint.update(app.id, endpoint.id, { ...read, description: "Theirs" });
  const stored = await native.get(path);
  assert.deepEqual(stored.subscriptions, subscriptions);
  assert.deepEqual(
    [stored.description, stored.timeout_seconds, stored.rate_limit_config, stored.max_retries],
    ["Theirs", 9, { duration_ms: 1000, max_requests: 50 }, 8],
  );

  const ours = await api.createApp();
  await ours.addEndpoint(receiver.url);
  await svix.message.create(ours.slug, { eventType: "a", payload: { n: 1 } });
  const [{ json, headers }] = await receiver.received();
  assert.deepEqual([json.data, headers["svix-id"]], [{ n: 1 }, undefined]);
});
