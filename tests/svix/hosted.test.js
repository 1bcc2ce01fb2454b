// What only Svix's hosted service has: operational endpoints, pollers, transformations and timing.
import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, startHookhaul, startReceiver } from "../support/index.js";
import {
  CANCELED,
  clientOf,
  customer,
  finished,
  ids,
  minuteAgo,
  PENDING,
  refusal,
  SUCCESS,
  verified,
  wireOf,
} from "./scene.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const [svix, wire] = [clientOf(api), wireOf(api)];

test("operational webhooks have Svix's names and bodies", async () => {
  const operations = svix.operationalWebhookEndpoint;
  assert.deepEqual((await operations.list()).data, []);
  const operator = await startReceiver();
  const { id } = await operations.create({ url: operator.url });
  const { key } = await operations.getSecret(id);
  const told = async (type) => {
    const [request] = await operator.received(1, { where: ({ json }) => json.type === type });
    return verified(request, key).data;
  };

  const { app, endpoint, receiver, native, send } = await customer(api, { uid: "main" }, 500);
  const about = { appId: app.id, appUid: app.uid, endpointId: endpoint.id, endpointUid: "main" };
  assert.deepEqual(await told("endpoint.created"), about);
  await native.patch("/endpoints/main", { retry_delays: ["1s"], max_retries: 5 });
  assert.deepEqual(await told("endpoint.updated"), about);
  const doomed = await send({ eventId: "doomed" });
  receiver.answer = ({ id }) =>
    id !== doomed.id && receiver.requests.filter((it) => it.id === id).length === 5 ? 200 : 500;
  const lucky = await send();

  assert.equal((await told("message.attempt.failing")).lastAttempt.responseStatusCode, 500);
  assert.equal((await told("message.attempt.recovered")).msgId, lucky.id);
  const { msgId, msgEventId, lastAttempt } = await told("message.attempt.exhausted");
  assert.deepEqual([msgId, msgEventId], [doomed.id, "doomed"]);
  assert.equal(lastAttempt.id, (await svix.messageAttempt.listByMsg(app.id, msgId)).data[0].id);

  await svix.endpoint.patch(app.id, "main", { disabled: true });
  assert.equal((await told("endpoint.disabled")).trigger, "manual");
  const task = await finished(svix, await svix.message.expungeAllContents(app.id));
  assert.equal((await told("background_task.finished")).taskId, task.id);
  await svix.endpoint.delete(app.id, "main");
  assert.deepEqual(await told("endpoint.deleted"), about);
  assert.deepEqual(ids(await svix.application.list()), [app.id]);
  await operations.delete(id);
});

test("a transformation is set a field at a time, and reshapes or cancels", async () => {
  const scene = await customer(api);
  const at = [scene.app.id, scene.endpoint.id];
  const patch = (fields) => svix.endpoint.patchTransformation(...at, fields);
  assert.equal((await svix.endpoint.transformationGet(...at)).enabled, false);
  for (const fields of [{ enabled: true }, { code: "function handler( {" }]) {
    assert.deepEqual((await refusal(patch(fields), 422)).detail[0].loc, ["body", "code"]);
  }
  const code = `function handler(webhook) {
    webhook.cancel = webhook.payload.total === 0;
    webhook.payload = { text: webhook.env.prefix + webhook.eventType };
    return webhook;
  }`;
  await patch({ code, variables: { prefix: "Got " } });
  await scene.reaches(await scene.send(), SUCCESS);
  await patch({ enabled: true });
  await scene.reaches(await scene.send(), SUCCESS);
  const cancelled = await scene.send({ payload: { total: 0 } });
  await eventually(async () => {
    const { data } = await svix.messageAttempt.listAttemptedMessages(...at);
    assert.equal(data.find(({ id }) => id === cancelled.id).status, CANCELED);
  });
  const { key } = await svix.endpoint.getSecret(...at);
  assert.deepEqual(
    scene.receiver.requests.map((request) => verified(request, key)),
    [{ total: 7 }, { text: "Got invoice.paid" }],
  );
  assert.equal((await svix.endpoint.transformationGet(...at)).code, code);
  await patch({ code: null });
  assert.equal((await scene.native.get(`/endpoints/${at[1]}`)).transformation, null);
});

test("a message waits for its deliverAt", async () => {
  const { app, endpoint, receiver, send, reaches } = await customer(api);
  await reaches(await send({ deliverAt: new Date(Date.now() + 3_600_000) }), PENDING);
  const deliverAt = new Date(Date.now() + 1500);
  const message = await send({ deliverAt });
  assert.deepEqual(message.deliverAt, deliverAt);
  await reaches(message, SUCCESS);
  const [{ timestamp }] = (await svix.messageAttempt.listByEndpoint(app.id, endpoint.id)).data;
  assert.ok(timestamp >= deliverAt);
  assert.equal(receiver.requests.length, 1);
});

test("a payload goes when its own retention ends, or when it is named", async () => {
  const { app, send } = await customer(api);
  const [brief, named, kept] = [
    await send({ payloadRetentionHours: 1 }),
    await send(),
    await send(),
  ];
  const payloadOf = async ({ id }) => (await svix.message.get(app.id, id)).payload;
  assert.deepEqual(await payloadOf(brief), { total: 7 });
  await hookhaul.query("UPDATE payload_expiries SET expires_at = expires_at - interval '1 hour'");
  const expunged = await wire.post(`/app/${app.id}/msg/bulk-expunge`, { ids: [named.id, "no"] });
  assert.deepEqual(expunged.results, { [named.id]: "expunged", no: "not-found" });
  await eventually(async () => (await payloadOf(brief)).expired === true);
  assert.deepEqual(
    [await payloadOf(named), await payloadOf(kept)],
    [{ expired: true }, { total: 7 }],
  );
});

async function sink() {
  const scene = await customer(api);
  const { poll_token: token } = await scene.native.post("/endpoints", {
    type: "poll",
    uid: "sink",
    subscriptions: [{ event_name: "invoice.*" }],
  });
  return {
    ...scene,
    token,
    at: [scene.app.id, "sink"],
    poller: clientOf(api, token).message.poller,
  };
}

test("a poller reads from any iterator, as often as it likes", async () => {
  const { at, poller, send, token } = await sink();
  const empty = await poller.poll(...at);
  assert.deepEqual([empty.data, empty.done], [[], true]);
  const sent = [
    await send(),
    await send({ eventType: "invoice.voided" }),
    await send({ channels: ["eu"] }),
  ];
  await send({ eventType: "user.created" });

  const first = await poller.poll(...at, { limit: 2, iterator: empty.iterator });
  const rest = await poller.poll(...at, { iterator: first.iterator });
  assert.deepEqual([first, rest].flatMap(ids), ids({ data: sent }));
  assert.deepEqual([first.done, rest.done, rest.data[0].payload], [false, true, { total: 7 }]);
  assert.deepEqual(ids(await poller.poll(...at, { eventType: "invoice.voided" })), [sent[1].id]);
  assert.deepEqual(ids(await poller.poll(...at, { channel: "eu" })), [sent[2].id]);
  assert.deepEqual(ids(await poller.poll(...at, { after: new Date(Date.now() + 1000) })), []);
  assert.equal((await svix.endpoint.getStats(...at)).success, 3);

  await refusal(poller.poll(...at, { iterator: "x" }), 422);
  await refusal(poller.poll(...(await sink()).at), 401, "authentication_failed");
  await refusal(poller.poll("nobody", "sink"), 401, "authentication_failed");
  await refusal(clientOf(api, token).message.list(at[0]), 401, "authentication_failed");
});

test("each consumer has its own place, and misses nothing that commits beside it", async () => {
  const { at, poller, send } = await sink();
  const sending = Promise.all(Array.from({ length: 60 }, () => send()));
  const consume = async (name) => {
    const seen = [];
    let iterator;
    await eventually(async () => {
      const page = await poller.consumerPoll(...at, name, { limit: 25, iterator });
      seen.push(...ids(page));
      iterator = page.iterator;
      return seen.length >= 60 && page.data.length === 0;
    });
    return seen;
  };
  const [one, two] = await Promise.all([consume("one"), consume("two")]);
  assert.deepEqual(one.toSorted(), ids({ data: await sending }).sort());
  assert.deepEqual(two, one);

  const last = await send();
  for (const unacknowledged of ["one", "one"]) {
    assert.deepEqual(ids(await poller.consumerPoll(...at, unacknowledged)), [last.id]);
  }
  await poller.consumerSeek(...at, "one", { after: minuteAgo() });
  assert.deepEqual(ids(await poller.consumerPoll(...at, "one", { limit: 3 })), one.slice(0, 3));
  assert.deepEqual(ids(await poller.consumerPoll(...at, "two")), [last.id]);
});
