import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver, verifyJwt } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const { api } = await startHookhaul();

const subscribedTo = (...names) => ({ subscriptions: names.map((name) => ({ event_name: name })) });

test("an event goes once to each endpoint with a subscription that matches", async () => {
  const receiver = await startReceiver();
  const app = await api.createApp();
  await app.addEndpoint(`${receiver.url}/exact`, subscribedTo("invoice.paid"));
  await app.addEndpoint(`${receiver.url}/family`, subscribedTo("invoice.*"));
  await app.addEndpoint(`${receiver.url}/all`, subscribedTo("*", "invoice.*", "invoice.paid"));
  const expected = {
    "invoice.paid": ["/all", "/exact", "/family"],
    "invoice.line.added": ["/all", "/family"],
    "invoices.paid": ["/all"],
    invoice: ["/all"],
  };

  for (const [name, paths] of Object.entries(expected)) {
    const { event_id: id, delivered_count: count } = await app.trigger(name);
    await app.drained();
    const arrived = receiver.requests.filter((request) => request.id === id);
    assert.deepEqual(arrived.map((request) => request.path).sort(), paths, name);
    assert.equal(count, paths.length);
  }
});

test("endpoints share the event's id, and each has its own delivery id", async () => {
  const { app, receiver } = await subscriber(api);
  await app.addEndpoint(`${receiver.url}/second`);
  const event = await app.trigger();
  const requests = await receiver.received(2);

  const jtis = requests.map(
    (request) => verifyJwt(request, app.created.application_public_key_pem).jti,
  );
  assert.deepEqual(
    requests.map((request) => request.id),
    [event.event_id, event.event_id],
  );
  assert.deepEqual(jtis.sort(), event.delivery_ids.toSorted());
  assert.notEqual(jtis[0], jtis[1]);
});

test("an event reaches no other app's endpoint", async () => {
  const [ours, theirs] = [await subscriber(api), await subscriber(api)];
  await ours.app.deliver("order.ours");
  await theirs.app.deliver("order.theirs");

  assert.deepEqual(
    theirs.receiver.requests.map(({ json }) => json.type),
    ["order.theirs"],
  );
});

test("an event that matches nothing is accepted and stored", async () => {
  const { app } = await subscriber(api, 200, subscribedTo("invoice.paid"));
  const event = await app.trigger("order.created", { n: 1 });

  assert.deepEqual([event.delivery_ids, event.delivered_count], [[], 0]);
  assert.deepEqual((await app.get(`/messages/${event.event_id}`)).payload, { n: 1 });
});

test("a batch answers for each event in order", async () => {
  const { app, receiver } = await subscriber(api);
  const events = Array.from({ length: 20 }, (_, n) => ({ event_name: "tick", payload: { n } }));
  const answers = await app.triggerBatch(events);

  const arrived = new Map((await receiver.received(20)).map(({ id, json }) => [id, json.data]));
  assert.deepEqual(
    answers.map(({ event_id: id }) => arrived.get(id)),
    events.map(({ payload }) => payload),
  );
});

test("the delivery and its attempt show what the receiver answered", async () => {
  const answer = { status: 202, headers: { "x-trace": "abc" }, body: "thanks" };
  const { app, endpoint, receiver } = await subscriber(api, answer);
  const delivery = await app.deliver("order.created", { n: 1 });

  const expected = {
    status: "delivered",
    event_id: receiver.requests[0].id,
    event_name: "order.created",
    endpoint_id: endpoint.id,
    payload: { n: 1 },
    attempt_number: 1,
    max_attempts: 5,
    http_status_code: 202,
    response_body: "thanks",
    error: null,
    next_retry_at: null,
  };
  assert.deepEqual(delivery, { ...delivery, ...expected });
  assert.equal(delivery.response_headers["x-trace"], "abc");
  assert.deepEqual(await app.attempts(delivery.delivery_id), [
    {
      attempt_number: 1,
      timestamp: delivery.last_attempt_at,
      http_status_code: 202,
      response_time_ms: delivery.response_time_ms,
      error: null,
      response_body: "thanks",
      response_headers: delivery.response_headers,
      url: `${receiver.url}/`,
      trigger: "scheduled",
      advice: null,
      request: null,
    },
  ]);
});
