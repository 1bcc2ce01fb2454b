import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { plain, startCollector } from "../support/collector.js";
import { eventually, install, startReceiver } from "../support/index.js";

const collector = await startCollector();
const hookhaul = await install({ RETRY_DELAYS: "100ms" });
const env = {
  OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  OTEL_EXPORTER_OTLP_HEADERS: "x-team=platform",
  OTEL_EXPORTER_OTLP_TIMEOUT: "1000",
  OTEL_BSP_SCHEDULE_DELAY: "20",
};
const gzip = { OTEL_EXPORTER_OTLP_COMPRESSION: "gzip" };
const ingest = await hookhaul.start("ingest", {}, { env: { ...env, ...gzip } });
await hookhaul.start("scheduler");
let dispatcher = await hookhaul.start("dispatcher", { PROPAGATE_TRACES: "true" }, { env });
const [app, receiver] = [await ingest.api.createApp(), await startReceiver()];
const endpoint = await app.addEndpoint(`${receiver.url}/?token=hunter2`);
const event = { event_name: "a", payload: "hunter2" };

function publisher(flags = "01") {
  const [trace, id] = [16, 8].map((bytes) => randomBytes(bytes).toString("hex"));
  return { trace, id, traceparent: `00-${trace}-${id}-${flags}` };
}
const spansOf = ({ trace }) => collector.spans().filter((span) => span.trace === trace);
async function traced(from, attempts = 1) {
  await eventually(() => assert.equal(spansOf(from).length, 1 + attempts));
  const [accept, ...rest] = spansOf(from).sort((a, b) => a.name.localeCompare(b.name));
  assert.deepEqual([accept.name, accept.parent], ["accept", from.id]);
  for (const { name, parent } of rest) assert.deepEqual([name, parent], ["attempt", accept.id]);
  return [accept, ...rest];
}
async function sent(traceparent) {
  const { event_id } = await app.post("/trigger", event, traceparent && { traceparent });
  return (await receiver.received(1, { where: ({ id }) => id === event_id }))[0];
}

test("accepting and every attempt are spans of the publisher's trace", async () => {
  receiver.answer = () => (receiver.requests.length === 1 ? 503 : 200);
  const from = publisher();
  const receipt = await app.post("/trigger", event, { traceparent: from.traceparent });

  const [accept, failed, delivered] = await traced(from, 2);
  const named = { "hookhaul.event_id": receipt.event_id, "hookhaul.event_name": "a" };
  assert.deepEqual(accept.attributes, {
    ...named,
    "hookhaul.app_slug": app.slug,
    "hookhaul.deliveries": 1,
    "hookhaul.duplicate": false,
  });
  assert.deepEqual(delivered.attributes, {
    ...named,
    "hookhaul.endpoint_id": endpoint.id,
    "hookhaul.delivery_id": receipt.delivery_ids[0],
    "hookhaul.attempt_number": 2,
    "http.response.status_code": 200,
  });
  assert.deepEqual(
    [failed.failed, failed.attributes["error.type"], delivered.failed],
    [true, "503", false],
  );
  assert.deepEqual(
    receiver.requests.map(({ headers }) => headers.traceparent),
    [failed, delivered].map(({ id }) => `00-${from.trace}-${id}-01`),
  );
  assert.equal(accept.resource["service.name"], "hookhaul");
  assert.ok(collector.requests.some(({ headers }) => headers["content-encoding"] === "gzip"));
  for (const request of collector.requests) {
    const { path, headers, body } = plain(request);
    assert.deepEqual(
      [path, headers["x-team"], body.includes("hunter2")],
      ["/v1/traces", "platform", false],
    );
  }
});

test("a message, one for Svix's API and each event of a batch bring their own trace", async () => {
  const [message, svix, request, own] = Array.from({ length: 4 }, () => publisher());
  const body = { eventType: "a", payload: {} };
  await ingest.api.request("POST", `/api/v1/app/${app.slug}/msg`, {
    body,
    headers: { traceparent: svix.traceparent },
  });
  await hookhaul.broker.publish(
    `${app.slug}.a`,
    {},
    { headers: { traceparent: message.traceparent } },
  );
  const events = [event, { ...event, traceparent: own.traceparent }];
  await app.post("/trigger/batch", { events }, { traceparent: request.traceparent });
  for (const from of [message, svix, request, own]) await traced(from);
});

test("a trace that is not sampled leaves no span, and a malformed one starts another", async () => {
  const unsampled = publisher("00");
  assert.equal((await sent(unsampled.traceparent)).headers.traceparent, unsampled.traceparent);

  const [, trace] = (await sent("00-nonsense")).headers.traceparent.split("-");
  await traced({ trace, id: undefined });
  assert.deepEqual(spansOf(unsampled), []);
});

test("each event of a batch has its span, and a script's cancel or failure shows", async () => {
  const [other, batched, scripted] = [
    await ingest.api.createApp({ allow_transformations: true }),
    await startReceiver(),
    await startReceiver(),
  ];
  await other.addEndpoint(batched.url, {
    subscriptions: [{ event_name: "a" }],
    batch: { max_events: 2, max_wait_ms: 1000 },
  });
  const code =
    "function handler(webhook) { webhook.cancel = webhook.payload.must.cancel; return webhook; }";
  await other.addEndpoint(scripted.url, {
    subscriptions: [{ event_name: "b" }],
    transformation: { code },
  });
  const events = [
    event,
    event,
    ...[{ must: { cancel: true } }, {}, { must: { cancel: false } }].map((payload) => ({
      event_name: "b",
      payload,
    })),
  ];
  const publishers = events.map(() => publisher());
  await other.triggerBatch(
    events.map((one, place) => ({ ...one, traceparent: publishers[place].traceparent })),
  );

  const [first, second, cancelled, thrown, passed] = await Promise.all(
    publishers.map(async (from) => (await traced(from))[1]),
  );
  assert.deepEqual(
    [first, second, cancelled, thrown, passed].map(({ failed }) => failed),
    [false, false, false, true, false],
  );
  assert.equal(cancelled.attributes["hookhaul.cancelled"], true);
  assert.deepEqual(
    batched.requests.map(({ headers }) => headers.traceparent),
    [undefined],
  );
  assert.equal(scripted.requests[0].headers.traceparent, `00-${passed.trace}-${passed.id}-01`);
});

test("a collector that hangs or is gone stops nothing", async () => {
  collector.answer = () => {};
  await sent();
  await ingest.logged(/the trace collector takes no spans/);
  await sent();
  collector.close();
  await sent();
  assert.deepEqual(await dispatcher.stop(), { code: 0, signal: null });
});

test("receivers get no traceparent unless that is asked for", async () => {
  dispatcher = await hookhaul.start("dispatcher", {}, { env });
  assert.equal((await sent(publisher().traceparent)).headers.traceparent, undefined);
});
