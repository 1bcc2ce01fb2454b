import assert from "node:assert/strict";
import { test } from "node:test";

import { assertRefusal } from "../api/refusal.js";
import { appWithEndpoint, assertHas, column, LONG_AGO, replayed } from "../api/scenes.js";
import { startHookhaul } from "../support/index.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "250ms" });
const { api } = hookhaul;

const order = (customer) => ({ customer, lines: Array(80).fill({ sku: "A-1", note: "größer" }) });
const WORDY = { headers: { "x-note": "thank you" }, body: "received in good order. ".repeat(40) };
const uuid = (id) => id.replace(/^[a-z]+_/, "");

test("a payload is stored packed, and is shown, searched, sent and replayed as it came", async () => {
  const { app, receiver } = await appWithEndpoint(api, 200, { body_format: "raw" });
  const text = JSON.stringify(order("Müller"), null, 1);
  const body = `{"event_name": "packed", "payload": ${text}}`;
  const { event_id: id } = await app.post("/trigger", body);
  await app.trigger("packed", order("Meier"));
  await app.drained();

  const stored = await hookhaul.query("SELECT length(payload) FROM events WHERE name = 'packed'");
  assert.ok(stored.every(({ length }) => length < text.length / 10));
  assert.ok((await app.request("GET", `/messages/${id}`)).text.includes(text));
  assert.deepEqual(
    column(
      await app.list("/messages", { payload_contains: "müller", since: LONG_AGO }),
      "event_id",
    ),
    [id],
  );

  const filter_rules = { customer: "Müller" };
  const [endpoint] = await app.list("/endpoints");
  const subscriptions = [{ event_name: "packed", filter_rules }];
  await app.patch(`/endpoints/${endpoint.id}`, { subscriptions });
  await replayed(app, await app.post("/deliveries/replay", { start_date: LONG_AGO }));
  const sent = receiver.requests.filter((request) => request.id === id);
  assert.deepEqual(column(sent, "text"), [text, text]);
});

test("a first success needs no row of its own, and reads the same once it has a second", async () => {
  const { app, receiver } = await appWithEndpoint(api, WORDY);
  const { delivery_id: id } = await app.deliver();
  const [first] = await app.attempts(id);
  assertHas(first, { attempt_number: 1, http_status_code: 200, response_body: WORDY.body });
  assert.equal(first.response_headers["x-note"], "thank you");
  assert.deepEqual(
    await hookhaul.query("SELECT FROM attempts WHERE delivery_id = $1", [uuid(id)]),
    [],
  );

  await app.post(`/deliveries/${id}/retry`);
  await receiver.received(2);
  await app.finished(id);
  const attempts = await app.attempts(id);
  assert.deepEqual(attempts[0], first);
  assertHas(attempts[1], { attempt_number: 2, response_body: WORDY.body });
});

test("erasing an event takes its packed answers", async () => {
  let failures = 1;
  const { app } = await appWithEndpoint(api, ({ json }) => ({
    ...WORDY,
    status: json.type === "twice" && failures-- > 0 ? 503 : 200,
  }));
  for (const name of ["once", "twice"]) {
    const { delivery_id: id, event_id: event } = await app.deliver(name, order("erased"));
    await app.delete(`/messages/${event}`);
    const attempts = await app.attempts(id);
    assert.equal(attempts.length, name === "once" ? 1 : 2);
    for (const attempt of attempts)
      assertHas(attempt, { response_body: null, response_headers: null });
  }
});

test("KEEP_ANSWERS=failures keeps nothing of a 2xx but its status and time", async () => {
  const sparing = await startHookhaul({ KEEP_ANSWERS: "failures", RETRY_DELAYS: "250ms" });
  const statuses = [503, 201, 200];
  const { app } = await appWithEndpoint(sparing.api, () => ({
    ...WORDY,
    status: statuses.shift(),
  }));

  const [failure, success] = await app.attempts((await app.deliver()).delivery_id);
  const [atOnce] = await app.attempts((await app.deliver()).delivery_id);
  assertHas(failure, { http_status_code: 503, response_body: WORDY.body });
  assertHas(success, { http_status_code: 201, response_body: null, response_headers: null });
  assertHas(atOnce, { http_status_code: 200, response_body: null, response_headers: null });
});

test("a damaged payload or answer fails alone, and is named", async () => {
  const { app, receiver } = await appWithEndpoint(api, WORDY);
  const [bad, good] = [await app.deliver("a", order("bad")), await app.deliver("a", order("good"))];
  const cut = (table, field, id) =>
    hookhaul.query(`UPDATE ${table} SET ${field} = substring(${field} for 12) WHERE id = $1`, [
      uuid(id),
    ]);
  await cut("events", "payload", bad.event_id);
  await cut("finished", "answer", bad.delivery_id);

  const answer = await app.request("GET", `/messages/${bad.event_id}`);
  assert.equal(answer.status, 500);
  assert.match(answer.body.message, new RegExp(`${bad.event_id} is damaged`));
  assert.match((await app.attempts(bad.delivery_id))[0].error, new RegExp(bad.delivery_id));
  assert.equal((await app.list("/deliveries")).length, 2);
  assert.deepEqual(
    column(await app.list("/messages", { payload_contains: "good", since: LONG_AGO }), "event_id"),
    [good.event_id],
  );

  await replayed(app, await app.post("/deliveries/replay", { start_date: LONG_AGO }));
  assert.deepEqual(column(receiver.requests.slice(2), "id"), [good.event_id]);
  const failed = await app.list("/deliveries", { status: "failed" });
  assertHas(failed[0], { delivery_id: bad.delivery_id, error: "payload damaged" });
  await app.delete(`/messages/${bad.event_id}`);
  assertRefusal(await app.request("POST", `/deliveries/${bad.delivery_id}/retry`), 409);
});
