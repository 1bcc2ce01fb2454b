// Situations that several stories start from.
import assert from "node:assert/strict";

import { eventually, startReceiver } from "../support/index.js";

export const LONG_AGO = "2020-01-01T00:00:00Z";
export const FAR_AHEAD = "2200-01-01T00:00:00Z";

/** For endpoints to which nothing is ever sent. */
export const NOWHERE = "http://127.0.0.1:9/";

/** A receiver's answer: the status that the payload asks for, or else 200. */
export const asAsked = ({ json }) => json.data.answer ?? 200;

/** An app with one endpoint, whose receiver gives `answer`. */
export async function appWithEndpoint(api, answer = asAsked, endpointFields) {
  const receiver = await startReceiver(answer);
  const app = await api.createApp();
  const endpoint = await app.addEndpoint(receiver.url, endpointFields);
  return { app, endpoint, receiver };
}

/** Triggers a batch of payloads, waits for its deliveries to end, and gives the answers. */
export async function deliverAll(app, payloads, eventName = "order.created") {
  const events = payloads.map((payload) => ({ event_name: eventName, payload }));
  const answers = await app.triggerBatch(events);
  await app.drained();
  return answers;
}

export const numbered = (count) => Array.from({ length: count }, (_, n) => ({ n }));

/** Waits for a replay task and all that it queued, and gives the task. */
export async function replayed(app, { task_id: id }) {
  const task = await eventually(async () => {
    const task = await app.get(`/deliveries/replay/${id}`);
    assert.equal(task.status, "completed");
    return task;
  });
  await app.drained();
  return task;
}

/** Waits for a delivery's first failure, after which it awaits its retry. */
export function awaitingRetry(app, deliveryId) {
  return eventually(async () => {
    const delivery = await app.get(`/deliveries/${deliveryId}`);
    assertHas(delivery, { status: "pending", attempt_number: 1 });
    return delivery;
  });
}

/** Checks the fields of `actual` that `expected` names. */
export function assertHas(actual, expected) {
  const named = Object.keys(expected).map((field) => [field, actual[field]]);
  assert.deepEqual(Object.fromEntries(named), expected);
}

export const column = (rows, field) => rows.map((row) => row[field]);

/** The tables in which some row holds `text`, be it in a text or a binary column that is too short to be packed. */
export async function tablesHolding(hookhaul, text) {
  const tables = await hookhaul.query(
    `SELECT relname AS tablename FROM pg_class
     WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition`,
  );
  const searches = column(tables, "tablename").map(
    (table) => `SELECT '${table}' AS name FROM ${table} row
      WHERE strpos(row::text, $1) > 0 OR strpos(row::text, $2) > 0`,
  );
  const hex = Buffer.from(text).toString("hex");
  return column(await hookhaul.query(searches.join(" UNION "), [text, hex]), "name");
}
