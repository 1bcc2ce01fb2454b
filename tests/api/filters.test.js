// Rules and payloads are JSON text, because JavaScript would round some of their numbers.
import assert from "node:assert/strict";
import { test } from "node:test";

import { install } from "../support/index.js";
import { refused } from "./refusal.js";
import { assertHas, NOWHERE } from "./scenes.js";

// Matching is done on acceptance, so nothing need be sent.
const { api } = await (await install()).start("ingest");

const endpointWith = (rule) =>
  `{"url": "${NOWHERE}", "subscriptions": [{"event_name": "*", "filter_rules": ${rule}}]}`;

/** A rule, the payloads that pass it, and those that don't. */
const RULES = [
  ["{}", ["{}", "[]", "1"], []],
  [
    '{"a": 1}',
    ['{"a": 1}', '{"a": 1.0}', '{"a": 10e-1}'],
    ['{"a": "1"}', '{"a": true}', "{}", "1"],
  ],
  ['{"a": null}', ['{"a": null}'], ["{}", '{"a": 0}']],
  ['{"a": [1, 2]}', ['{"a": [1.0, 2]}'], ['{"a": [2, 1]}', '{"a": 1}']],
  ['{"a": "é/"}', ['{"a": "\\u00e9\\/"}', '{"\\u0061": "é/"}'], ['{"a": "É/"}']],
  ['{"a": {}}', ['{"a": null}'], ["{}"]],
  ['{"a": 1, "b": 2}', ['{"a": 1, "b": 2}'], ['{"a": 1}']],
  ['{"a.b": 1}', ['{"a": {"b": 1}}'], ['{"a.b": 1}', '{"a": [{"b": 1}]}']],
  ['{"a.0": 1}', ['{"a": {"0": 1}}'], ['{"a": [1]}']],
  ['{"a": {"$eq": 9007199254740993}}', ['{"a": 9007199254740993}'], ['{"a": 9007199254740992}']],
  ['{"a": {"$eq": {"x": 1, "y": 2}}}', ['{"a": {"y": 2.0, "x": 1}}'], ['{"a": {"x": 1}}']],
  ['{"a": {"$ne": 1}}', ['{"a": 2}', '{"a": null}'], ['{"a": 1.0}', "{}"]],
  [
    '{"a": {"$gt": 1}}',
    ['{"a": 1.00000000000000000001}', '{"a": 1e400}'],
    ['{"a": 1}', '{"a": "2"}'],
  ],
  ['{"a": {"$gte": "b"}}', ['{"a": "b"}', '{"a": "c"}'], ['{"a": "B"}', '{"a": 1}']],
  ['{"a": {"$lt": 0}}', ['{"a": -1e-400}'], ['{"a": -0}', '{"a": null}']],
  ['{"a": {"$lte": "b"}}', ['{"a": "b"}', '{"a": ""}'], ['{"a": "ba"}']],
  ['{"a": {"$gt": 1, "$lt": 3}}', ['{"a": 2}'], ['{"a": 3}']],
  ['{"a": {"$in": [1, "x"]}}', ['{"a": 1.0}', '{"a": "x"}'], ['{"a": [1]}', "{}"]],
  ['{"a": {"$nin": [1]}}', ['{"a": 2}'], ['{"a": 1}', "{}"]],
  [
    '{"a": {"$contains": "b"}}',
    ['{"a": "abc"}', '{"a": ["b"]}'],
    ['{"a": ["abc"]}', '{"a": {"b": 1}}'],
  ],
  ['{"a": {"$exists": true}}', ['{"a": null}'], ["{}"]],
  ['{"a": {"$exists": false, "$eq": 1}}', ["{}"], ['{"a": 1}']],
  [
    '{"$or": [{"a": 1}, {"$and": [{"b": 1}, {"c": 1}]}]}',
    ['{"a": 1}', '{"b": 1, "c": 1}'],
    ['{"b": 1}'],
  ],
  ['{"$or": [{"a": 1}], "b": 1}', ['{"a": 1, "b": 1}'], ['{"a": 1}']],
  ['{"a": 1}', ['{"a": 1, "s": "a\\u0000b", "t": "\\ud800"}', '{"a": 0, "a": 1}'], []],
];

for (const [rule, passing, failing] of RULES) {
  test(`the filter ${rule}`, async () => {
    const app = await api.createApp();
    await app.post("/endpoints", endpointWith(rule));

    const passed = [];
    for (const payload of [...passing, ...failing]) {
      const answer = await app.post("/trigger", `{"event_name": "a", "payload": ${payload}}`);
      assert.equal(answer.delivered_count + answer.filtered_count, 1);
      if (answer.delivered_count === 1) passed.push(payload);
    }
    assert.deepEqual(passed, passing);
  });
}

test("a bad filter is refused on save, with its fault", async () => {
  const app = await api.createApp();
  const { id } = await app.addEndpoint(NOWHERE);
  const faults = [
    ["[]", /object/],
    ['{"a": {"$regex": "x"}}', /\$regex/],
    ['{"a": {"b": 1}}', /operator/],
    ['{"$not": {"a": 1}}', /\$not/],
    ['{"$and": []}', /\$and/],
    ['{"$or": {"a": 1}}', /\$or/],
    ['{"$or": [1]}', /object/],
    ['{"a": {"$in": 1}}', /\$in/],
    ['{"a": {"$nin": "x"}}', /\$nin/],
    ['{"a": {"$exists": 1}}', /\$exists/],
  ];
  for (const [rule, cause] of faults) {
    for (const route of ["POST /endpoints", `PATCH /endpoints/${id}`]) {
      await refused(app, route, endpointWith(rule), 400, /filter_rules/, cause);
    }
  }
});

test("a filter reads back with its numbers whole, after other edits too", async () => {
  const app = await api.createApp();
  const { id } = await app.post("/endpoints", endpointWith('{"a": 9007199254740993}'));
  await app.patch(`/endpoints/${id}`, { description: "edited" });

  assert.match((await app.request("GET", `/endpoints/${id}`)).text, /9007199254740993/);
});

test("a wildcard covers a family at any depth, and nothing beside it", async () => {
  const app = await api.createApp();
  await app.addEndpoint(NOWHERE, { subscriptions: [{ event_name: "invoice.*" }] });

  const made = { "invoice.paid": 1, "invoice.line.added": 1, invoice: 0, "invoices.paid": 0 };
  for (const [name, count] of Object.entries(made)) {
    assertHas(await app.trigger(name), { delivered_count: count, filtered_count: 0 });
  }
  for (const name of ["*.paid", "invoice*", "a.*.b", "a b", ""]) {
    const body = { url: NOWHERE, subscriptions: [{ event_name: name }] };
    await refused(app, "POST /endpoints", body, 400, /event_name/);
  }
});

test("several subscriptions make one delivery if any filter passes", async () => {
  const app = await api.createApp();
  await app.addEndpoint(NOWHERE, {
    subscriptions: [
      { event_name: "*", filter_rules: { a: 1 } },
      { event_name: "order.created", filter_rules: { b: 1 } },
    ],
  });

  const once = { delivered_count: 1, filtered_count: 0 };
  assertHas(await app.trigger("order.created", { a: 1, b: 1 }), once);
  assertHas(await app.trigger("order.created", { b: 1 }), once);
  assertHas(await app.trigger("order.paid", { b: 1 }), { delivered_count: 0, filtered_count: 1 });
});
