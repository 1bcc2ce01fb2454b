// What lesser keys are not shown, and how long an app's history is kept.
import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { appWithEndpoint, assertHas, LONG_AGO } from "../api/scenes.js";
import { makeLink } from "../portal/visitor.js";
import { Api, eventually, startHookhaul, startReceiver } from "../support/index.js";
import { CARD, echo, NOTE } from "./tenant.js";

const hookhaul = await startHookhaul();
const { api } = hookhaul;
const holderOf = async (scope) =>
  new Api(api.url, (await api.post("/keys", { name: scope, scope })).key);
const [reader, support] = [await holderOf("read"), await holderOf("support")];
const payload = { card: { number: CARD, brand: "visa" }, note: NOTE };

async function redacting(paths, answer, endpointFields) {
  const app = await api.createApp({ redact_paths: paths, allow_transformations: true });
  const receiver = await startReceiver(answer);
  const endpoint = await app.addEndpoint(receiver.url, endpointFields);
  const customer = new Api(api.url, (await makeLink(api, app)).ticket);
  return { app, receiver, endpoint, lesser: [reader, customer].map((it) => app.via(it)) };
}

test("the receiver and admins get the value, and others a mark in its place", async () => {
  const { app, receiver, lesser } = await redacting(["card.number"]);
  const { delivery_id: delivery, event_id: event } = await app.deliver("paid", payload);

  assert.deepEqual(receiver.requests[0].json.data, payload);
  for (const path of [`/messages/${event}`, `/deliveries/${delivery}`]) {
    assert.deepEqual((await app.get(path)).payload, payload);
    for (const client of lesser) {
      const card = { number: "[redacted]", brand: "visa" };
      assert.deepEqual((await client.get(path)).payload, { card, note: NOTE });
    }
  }
});

test("a path is followed however it and the payload are written, and all else stays as it was", async () => {
  const cases = [
    ["a.b", '{"a":{"b":@,"c":1.10},"b":12345678901234567890}'],
    ["$.a[*].b", '{"a":[{"b":@},{"c":2},{"b":@}]}'],
    ["a.b", '{"a":[[{"b":@}]]}'],
    ["a[1]", '{"a":[0,@,2]}'],
    ["/a/0/b", '{"a":[{"b":@},{"b":1}]}'],
    ["*.b", '{"x":{"b":@},"y":{"b":@},"b":1}'],
    ["a.b", '{"a.b":@}'],
    ["a", '{"\\u0061":@,"a":@}'],
    ["b", '[{"b":@}]'],
    ["größe", '{"größe":@}'],
  ];
  const app = await api.createApp();
  for (const [path, template] of cases) {
    await app.patch("", { redact_paths: [path] });
    const sent = template.replaceAll("@", `{"deep":["${CARD}"]}`);
    const { event_id: id } = await app.post("/trigger", `{"event_name":"a","payload":${sent}}`);
    const { text } = await app.via(reader).request("GET", `/messages/${id}`);
    assert.ok(text.includes(`"payload":${template.replaceAll("@", '"[redacted]"')},`), text);
  }
});

test("a text body is redacted by path if it is JSON, and otherwise whole", async () => {
  const app = await api.createApp({ redact_paths: ["card"] });
  const shown = async (body, type) => {
    const { event_id: id } = await app.post("/trigger", {
      event_name: "a",
      body,
      content_type: type,
    });
    return (await app.via(reader).get(`/messages/${id}`)).body;
  };
  assert.equal(await shown(`<card>${CARD}</card>`, "text/xml"), "[redacted]");
  assert.equal(await shown(`{ "card": ${CARD} }`, "application/json"), '{ "card": "[redacted]" }');
});

test("a search by a lesser key cannot tell what the value is", async () => {
  const { app, lesser } = await redacting(["card.number"]);
  await app.trigger("paid", payload);
  const found = async (client, text) =>
    (await client.get("/messages", { since: LONG_AGO, payload_contains: text })).total;

  assert.equal(await found(app, CARD), 1);
  for (const client of lesser) {
    const texts = [CARD, CARD.slice(0, 4), '"number":"4', NOTE];
    assert.deepEqual(await Promise.all(texts.map((text) => found(client, text))), [0, 0, 0, 1]);
  }
  const search = `GET /messages?since=${LONG_AGO}&payload_contains=${NOTE}`;
  await refused(app.via(support), search, undefined, 403, /payload_contains/);
});

test("a receiver or a script cannot give the value away", async () => {
  const handler = (code) => ({ transformation: { code: `function handler(w) { ${code} }` } });
  const ways = {
    "an answer": [echo],
    "a redirect": [{ status: 302, headers: { location: `/${CARD}` } }],
    "no HTTP": [(_, response) => void response.socket.end(`${CARD}\r\n\r\n`), { max_retries: 1 }],
    "a script's error": [200, handler("throw new Error(w.payload.card.number)")],
    "a script's URL": [200, handler("w.url += '/' + w.payload.card.number; return w")],
    "a script's body": [200, handler("w.payload = { moved: w.payload.card.number }; return w")],
  };
  const stories = Object.entries(ways).map(async ([way, [answer, fields]]) => {
    const { app, endpoint, lesser } = await redacting(["card.number"], answer, fields);
    const { delivery_id: id, event_id: event } = await app.deliver("paid", payload);
    await eventually(async () => (await app.get("/analytics")).endpoint_performance.length > 0);
    const paths = ["/deliveries", `/deliveries/${id}`, `/deliveries/${id}/attempts`];
    paths.push(`/messages/${event}`, "/analytics");
    if (way !== "no HTTP") assert.match(JSON.stringify(await app.attempts(id)), RegExp(CARD), way);

    for (const client of [...lesser, app.via(support)]) {
      const seen = await Promise.all(paths.map((path) => client.get(path)));
      const test = { body: { event_name: "paid", payload } };
      seen.push((await client.request("POST", `/endpoints/${endpoint.id}/test`, test)).text);
      assert.doesNotMatch(JSON.stringify(seen), RegExp(CARD), way);
    }
  });
  await Promise.all(stories);
});

test("support sees what happened but no payload or answer, and can send it again", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, ({ text }) => ({
    status: 400,
    body: text,
  }));
  const { delivery_id: id } = await app.deliver("paid", payload);
  const helper = app.via(support);

  assertHas(await helper.get(`/deliveries/${id}`), {
    status: "failed",
    http_status_code: 400,
    payload: null,
    payload_withheld: true,
    response_body: null,
  });
  assertHas((await helper.attempts(id))[0], { response_body: null, url: `${receiver.url}/` });
  const tested = await helper.post(`/endpoints/${endpoint.id}/test`, { event_name: "a" });
  assertHas(tested, { status_code: 400, response_body: null });

  receiver.answer = 200;
  await app.patch(`/endpoints/${endpoint.id}`, { is_active: false });
  await helper.post(`/endpoints/${endpoint.id}/recover`, { since: LONG_AGO });
  await eventually(async () => (await app.get(`/deliveries/${id}`)).status === "delivered");
});

test("a path that could hide nothing, and a retention that is too long, are refused", async () => {
  const app = await api.createApp({ retention: "7d", redact_paths: ["a"] });
  assertHas(app.created, { retention: "7d", redact_paths: ["a"] });
  for (const path of ["", "$..card", "card_*", "a[?(@.b)]"]) {
    await refused(app, "PATCH", { redact_paths: ["a", path] }, 400, /redact_paths\[1\]/);
  }
  await refused(app, "PATCH", { redact_paths: Array(51).fill("a") }, 400, /50/);
  for (const retention of ["31d", "0s", "soon"]) {
    await refused(app, "PATCH", { retention }, 400, /retention/);
  }
  const cleared = { retention: null, redact_paths: null };
  assertHas(await app.patch("", cleared), { retention: null, redact_paths: [] });
});

test("an app's own retention removes its history, but not another's, nor what awaits a retry", async () => {
  const [brief, usual] = [await appWithEndpoint(api), await appWithEndpoint(api)];
  const kept = await usual.app.deliver();
  const { event_id: waiting } = await brief.app.trigger("paid", { answer: 503 });
  const gone = await brief.app.deliver();

  await brief.app.patch("", { retention: "1s" });

  await eventually(() => refused(brief.app, `GET /messages/${gone.event_id}`, undefined, 404));
  await refused(brief.app, `GET /deliveries/${gone.delivery_id}`, undefined, 404);
  assert.equal((await brief.app.get(`/messages/${waiting}`)).deliveries[0].status, "pending");
  await usual.app.get(`/deliveries/${kept.delivery_id}`);
});
