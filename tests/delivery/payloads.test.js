import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { startHookhaul, verifyJwt, verifyStandard } from "../support/index.js";
import { inTurn, subscriber } from "./subscriber.js";

const { api, broker } = await startHookhaul({ RETRY_DELAYS: "100ms" });

// Each would change if it were parsed and written out again.
const PAYLOADS = {
  "key order and big numbers": '{"b":1.0,"a":9007199254740993,"c":1e400}',
  "a NUL escape": '{"s":"a\\u0000b"}',
  "three spellings of text": '"é\\u00e9\\/"',
  "a repeated key": '{"a":1,"a":2}',
  "indentation with CRLF": '{\r\n\t"a": [ 1, 2 ]\r\n}',
  "a negative zero": "-0",
  null: "null",
};

const event = (payload) => `{"event_name":"odd.bytes","payload":${payload}}`;
const ROUTES = {
  trigger: (app, payload) => app.post("/trigger", event(payload)),
  batch: (app, payload) => app.post("/trigger/batch", `{"events":[${event(payload)}]}`),
  AMQP: (app, payload) => broker.publish(`${app.slug}.odd.bytes`, payload),
};

for (const [route, publish] of Object.entries(ROUTES)) {
  describe(`a payload published by ${route} keeps`, { concurrency: true }, () => {
    for (const [name, payload] of Object.entries(PAYLOADS)) {
      test(`${name} in the first attempt, the retry and the API`, async () => {
        const { app, receiver } = await subscriber(api, inTurn(503, 200));
        await publish(app, payload);

        for (const request of await receiver.received(2)) {
          assert.ok(request.text.endsWith(`"data":${payload}}`), request.text);
          verifyStandard(request, app.created.signing_secret);
          const { jti } = verifyJwt(request, app.created.application_public_key_pem);
          const { text } = await app.request("GET", `/deliveries/${jti}`);
          assert.ok(text.includes(`"payload":${payload}`), text);
        }
      });
    }
  });
}

describe("a raw body behind a filter is the payload alone, with", { concurrency: true }, () => {
  const objects = Object.entries(PAYLOADS).filter(([, payload]) => payload.startsWith("{"));
  for (const [name, payload] of objects) {
    test(`${name}, on delivery and on replay`, async () => {
      const subscriptions = [{ event_name: "*", filter_rules: { absent: { $exists: false } } }];
      const { app, receiver } = await subscriber(api, 200, { body_format: "raw", subscriptions });
      const { delivery_ids: ids } = await ROUTES.trigger(app, payload);
      await app.finished(ids[0]);
      await app.post("/deliveries/replay", { delivery_ids: ids });

      const requests = await receiver.received(2);
      assert.deepEqual(
        requests.map((request) => request.text),
        [payload, payload],
      );
      verifyStandard(requests[1], app.created.signing_secret);
    });
  }
});

test("a payload of exactly the largest size arrives whole", async () => {
  const { app, receiver } = await subscriber(api, 200, { body_format: "raw" });
  const payload = JSON.stringify("x".repeat(1024 * 1024 - 2));
  for (const publish of Object.values(ROUTES)) await publish(app, payload);

  for (const request of await receiver.received(3)) assert.ok(request.text === payload);
});

test("an event name that needs escaping stays text in the envelope and the token", async () => {
  const { app, receiver } = await subscriber(api);
  const name = 'größe."geändert"\\<b>';
  await app.trigger(name);
  const [request] = await receiver.received();

  assert.equal(request.json.type, name);
  assert.equal(verifyJwt(request, app.created.application_public_key_pem).eventName, name);
});
