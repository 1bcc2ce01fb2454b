import assert from "node:assert/strict";
import { test } from "node:test";

import aws4 from "aws4";

import { refused } from "../api/refusal.js";
import {
  startHookhaul,
  startReceiver,
  startSqs,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { assertFails, EVERYTHING, numbered, subscribe } from "./scene.js";

const [{ api }, server] = await Promise.all([
  startHookhaul({ RETRY_DELAYS: "500ms", ALLOW_NETWORKS: "127.0.0.1/32" }),
  startSqs(),
]);

async function sending(attributes, fields) {
  const sqs = await server.createQueue(attributes);
  return { sqs, ...(await subscribe(api, { type: "sqs", sqs, max_retries: 1, ...fields })) };
}

/** For what moto does not do: it checks no signature, and never throttles. */
async function sendingToStandIn(answer, fields) {
  const standIn = await startReceiver(answer);
  const sqs = { ...(await server.createQueue()), queue_url: `${standIn.url}/123456789012/q` };
  return { standIn, ...(await sending({}, { sqs, ...fields })), sqs };
}

const accepted = { body: JSON.stringify({ MessageId: "1" }) };
const refusal = (status, code) => ({
  status,
  body: JSON.stringify({ __type: `com.amazonaws.sqs#${code}`, message: "No." }),
});

test("a delivery is a message that the usual libraries verify", async () => {
  const { app, sqs, endpoint } = await sending();
  const { status, event_id } = await app.deliver("order.paid", { buyer: "Zoë 🙂" });
  const [message] = await server.take(sqs);

  assert.equal(status, "delivered");
  assert.deepEqual(JSON.parse(message.body).data, { buyer: "Zoë 🙂" });
  assert.equal(message.headers["webhook-id"], event_id);
  verifyStandard(message, app.created.signing_secret);
  verifyJwt(message, app.created.application_public_key_pem);
  assert.equal(endpoint.sqs.secret_access_key, "********");
});

test("in a FIFO queue the ordering key is the group, and the delivery deduplicates", async () => {
  const { app, sqs } = await sending({ fifo: true }, { ordered: true });
  const keys = ["order-1", "a key with spaces", undefined];
  const triggered = await app.triggerBatch(numbered(3, (n) => ({ ordering_key: keys[n] })));
  await app.drained();
  const serial = ({ body }) => JSON.parse(body).data.serial;
  const messages = (await server.take(sqs, 3)).sort((a, b) => serial(a) - serial(b));

  assert.deepEqual(
    messages.map(({ system }) => system.MessageDeduplicationId),
    triggered.map(({ delivery_ids }) => delivery_ids[0]),
  );
  assert.match(
    messages.map(({ system }) => system.MessageGroupId).join(),
    /^order-1,[0-9a-f]{64},ep_\w+$/,
  );
});

test("requests are signed as an independent signer signs them", async () => {
  const { app, standIn, sqs } = await sendingToStandIn(accepted);
  await app.deliver("a", { buyer: "Zoë" });
  const [{ headers, body, path }] = standIn.requests;
  const signed = ["content-type", "host", "x-amz-date", "x-amz-target"];
  const request = {
    ...{ service: "sqs", region: sqs.region, method: "POST", path, body },
    headers: Object.fromEntries(signed.map((name) => [name, headers[name]])),
    extraHeadersToIgnore: { "content-length": true },
  };
  const login = { accessKeyId: sqs.access_key_id, secretAccessKey: sqs.secret_access_key };
  assert.equal(headers.authorization, aws4.sign(request, login).headers.Authorization);
});

test("throttling is retried, though its status is 400", async () => {
  const answers = [refusal(400, "RequestThrottled"), accepted];
  const { app } = await sendingToStandIn(() => answers.shift(), { max_retries: 2 });
  const { delivery_id: id, status } = await app.deliver();
  assert.equal(status, "delivered");
  assert.match((await app.attempts(id))[0].error, /^throttled/);
});

test("a refused login, and a 200 from what is no queue, are failures", async () => {
  const { app, standIn } = await sendingToStandIn(refusal(403, "InvalidClientTokenId"));
  await assertFails(app, /^login refused/);
  standIn.answer = { body: "<html>Welcome</html>" };
  await assertFails(app, /^queue failed/);
});

test("a queue that is gone is a failure", async () => {
  const { app, sqs } = await sending();
  await server.call("DeleteQueue", { QueueUrl: sqs.queue_url });
  await assertFails(app, /^queue not found/);
});

test("what the queue cannot take fails at once", async () => {
  const { app } = await sending({ MaximumMessageSize: "2048" }, { max_retries: 5 });
  for (const [cause, payload] of [
    [/^message too large/, "x".repeat(3000)],
    [/^message too large/, "x".repeat(2 ** 20 - 10)],
    [/^message not allowed/, "\uffff"],
  ]) {
    const { status, attempt_number } = await assertFails(app, cause, payload);
    assert.deepEqual([status, attempt_number], ["failed", 1]);
  }
});

test("its settings are checked, and its key stays with its host", async () => {
  const { app, sqs, endpoint, path } = await sending();
  const create = (fields, cause) =>
    refused(
      app,
      "POST /endpoints",
      { type: "sqs", subscriptions: EVERYTHING, sqs, ...fields },
      400,
      cause,
    );
  await create({ sqs: { ...sqs, queue_url: "arn:aws:sqs:eu-west-1:1:q" } }, /queue_url.*ARN/);
  await create({ sqs: { ...sqs, queue_url: "http://127.0.0.2/1/q" } }, /queue_url.*127\.0\.0\.2/);
  await create({ headers: Object.fromEntries([..."abcdef"].map((n) => [n, n])) }, /five/);

  const moved = { ...endpoint.sqs, queue_url: "http://127.0.0.1:1/1/q" };
  await refused(app, `PATCH ${path}`, { sqs: moved }, 400, /secret_access_key.*again/);
});
