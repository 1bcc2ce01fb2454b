import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const { api } = await startHookhaul();

const event = (payload, name = "paid") => `{"event_name":"${name}","payload":${payload}}`;
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const TOO_LARGE = event(JSON.stringify("x".repeat(1024 * 1024 - 1)));
const CODES = {
  400: "invalid_request",
  401: "unauthorized",
  404: "not_found",
  413: "payload_too_large",
};

const FAULTS = [
  ["a body that is not JSON", { body: "event_name=paid" }, 400, /JSON/],
  ["an empty body", { body: "" }, 400, /JSON|empty|event_name/],
  ["a body that is not UTF-8", { body: Buffer.from(event('"\xe9"'), "latin1") }, 400, /UTF-8/],
  ["a payload a byte too large", { body: TOO_LARGE }, 413, /1048576/],
  ["a payload a level too deep", { body: event(nested(101)) }, 400, /payload.*100/],
  ["a payload deep enough to end a stack", { body: event(nested(200_000)) }, 400, /100/],
  ["no event name", { body: { payload: {} } }, 400, /event_name/],
  ["a wildcard for an event name", { body: event("{}", "order.*") }, 400, /event_name/],
  ["a NUL in the event name", { body: event("{}", "a\\u0000b") }, 400, /event_name/],
  ["an event name of 257 bytes", { body: event("{}", "n".repeat(257)) }, 400, /event_name.*256/],
  ["a misspelt field", { body: { event_name: "paid", payload: {}, paylod: {} } }, 400, /paylod/],
  ["an unknown app", { slug: "nobody" }, 404, /nobody/],
  ["a wrong key", { key: "x".repeat(32) }, 401, /key/],
  ["no key", { key: null }, 401, /key|Authorization/],
];

for (const [what, { slug, ...fault }, status, cause] of FAULTS) {
  test(`${what} gets ${status} with the cause, and requests beside it are accepted`, async () => {
    const { app, receiver } = await subscriber(api);
    const path = `/webhooks/apps/${slug ?? app.slug}/trigger`;
    const neighbours = () => Array.from({ length: 4 }, () => app.trigger());
    const [before, answer, after] = await Promise.all([
      Promise.all(neighbours()),
      api.request("POST", path, { body: event("{}"), ...fault }),
      Promise.all(neighbours()),
    ]);

    assert.deepEqual([answer.status, answer.body.code], [status, CODES[status]]);
    assert.match(answer.body.message, cause);
    await app.drained();
    assert.deepEqual(
      receiver.requests.map((request) => request.id).sort(),
      [...before, ...after].map((accepted) => accepted.event_id).sort(),
    );
  });
}

test("the deepest payload allowed is delivered, and brackets in text don't count", async () => {
  const { app } = await subscriber(api);
  for (const payload of [JSON.parse(nested(100)), `\\"${nested(101)}`]) {
    assert.equal((await app.deliver("deep", payload)).status, "delivered");
  }
});

test("a body with a byte-order mark and CRLF is read like a clean one", async () => {
  const { app, receiver } = await subscriber(api);
  await app.post("/trigger", '\uFEFF{\r\n"event_name": "paid",\r\n"payload": 1\r\n}\r\n');

  assert.equal((await receiver.received())[0].json.data, 1);
});

for (const [what, events, status, cause] of [
  ["a bad name", [event("1"), event("2", "not good")], 400, /events\[1\]\.event_name/],
  ["a payload too large", [event("1"), TOO_LARGE], 413, /events\[1\]\.payload/],
  ["1,001 events", Array(1001).fill(event("1")), 400, /1,?000/],
]) {
  test(`a batch with ${what} is refused whole, and the error says where`, async () => {
    const { app } = await subscriber(api);
    const answer = await app.request("POST", "/trigger/batch", { body: `{"events":[${events}]}` });

    assert.equal(answer.status, status);
    assert.match(answer.body.message, cause);
    assert.deepEqual(await app.list("/messages"), []);
  });
}
