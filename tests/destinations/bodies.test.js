import assert from "node:assert/strict";
import { test } from "node:test";

import { HTTP } from "cloudevents";

import { refused } from "../api/refusal.js";
import { startHookhaul, verifyJwt } from "../support/index.js";
import { handling, subscribe } from "./scene.js";

const { api, broker } = await startHookhaul();
const xml = {
  event_name: "order.paid",
  body: '\ufeff<?xml version="1.0"?>\r\n<order buyer="Zoë" />\n',
  content_type: "application/xml; charset=utf-8",
};
const asCloudEvent = ({ headers, text }) => HTTP.toEvent({ headers, body: text });

test("a body arrives byte for byte, and the token's hash is of those bytes", async () => {
  const { app, receiver } = await subscribe(api);
  const { event_id } = await app.post("/trigger", xml);

  const [request] = await receiver.received();
  assert.deepEqual(request.body, Buffer.from(xml.body));
  assert.equal(request.headers["content-type"], xml.content_type);
  verifyJwt(request, app.created.application_public_key_pem);
  const { body, content_type, payload } = await app.get(`/messages/${event_id}`);
  assert.deepEqual([body, content_type, payload], [xml.body, xml.content_type, null]);
});

test("over AMQP any bytes with a content type do, and broken JSON is still set aside", async () => {
  const { app, receiver } = await subscribe(api);
  const latin = Buffer.from("<name>Zo\xeb</name>", "latin1");
  await broker.publish(`${app.slug}.a`, latin, { contentType: "text/xml; charset=iso-8859-1" });
  await broker.publish(`${app.slug}.a`, '{"cut": ', { contentType: "application/json" });

  const [request] = await receiver.received();
  assert.deepEqual(request.body, latin);
  assert.equal(request.headers["content-type"], "text/xml; charset=iso-8859-1");
  const [rejected] = await broker.take("ingest.rejected");
  assert.equal(rejected.content.toString(), '{"cut": ');
});

test("a filter never matches a body, even one that reads as JSON", async () => {
  const filter_rules = { a: 1 };
  const { app } = await subscribe(api, { subscriptions: [{ event_name: "*", filter_rules }] });
  const text = { event_name: "a", body: '{"a": 1}', content_type: "text/plain" };
  assert.equal((await app.post("/trigger", text)).filtered_count, 1);
  assert.equal((await app.trigger("a", { a: 1 })).delivered_count, 1);
});

test("a body needs its type, and excludes a payload", async () => {
  const app = await api.createApp();
  const trigger = (fields, cause) =>
    refused(app, "POST /trigger", { ...xml, ...fields }, 400, cause);
  await trigger({ content_type: undefined }, /content_type/);
  await trigger({ content_type: "xml" }, /content_type.*media type/);
  await trigger({ content_type: "text/xml\r\nX: y" }, /content_type/);
  await trigger({ payload: {} }, /payload/);
});

test("a script gets a body as a string", async () => {
  const { app, receiver } = await subscribe(api, handling("webhook.payload += '<!-- seen -->'"));
  await app.post("/trigger", xml);
  const [{ text, headers }] = await receiver.received();
  assert.equal(text, `${xml.body}<!-- seen -->`);
  assert.equal(headers["content-type"], xml.content_type);
});

test("the CloudEvents SDK reads a payload, a body and bytes", async () => {
  const { app, receiver } = await subscribe(api, { body_format: "cloudevents" });
  const { event_id } = await app.deliver("order.paid", { buyer: "Zoë" });
  await app.post("/trigger", xml);
  await receiver.received(2);
  await broker.publish(`${app.slug}.a`, Buffer.from([0xff, 0]), { contentType: "image/png" });

  const [json, text, bytes] = (await receiver.received(3)).map(asCloudEvent);
  for (const event of [json, text, bytes]) assert.ok(event.validate());
  assert.deepEqual(
    [json.id, json.type, json.source, json.data],
    [event_id, "order.paid", `/webhooks/apps/${app.slug}`, { buyer: "Zoë" }],
  );
  assert.deepEqual([text.data, text.datacontenttype], [xml.body, xml.content_type]);
  assert.equal(bytes.data_base64, "/wA=");
});

test("it reads a batch of them too", async () => {
  const batch = { max_events: 2, max_wait_ms: 60_000 };
  const { app, receiver } = await subscribe(api, { body_format: "cloudevents", batch });
  await app.triggerBatch([{ event_name: "a", payload: 1 }, xml]);
  const events = asCloudEvent((await receiver.received())[0]);
  assert.deepEqual(
    events.map(({ data }) => data),
    [1, xml.body],
  );
});
