import assert from "node:assert/strict";

import { startReceiver } from "../support/index.js";

export const EVERYTHING = [{ event_name: "*" }];

/** An app that may transform, with one endpoint. An `http` one gets a receiver. */
export async function subscribe(api, fields = {}, answer) {
  const app = await api.createApp({ allow_transformations: true });
  const receiver = fields.type ? undefined : await startReceiver(answer);
  const endpoint = await app.addEndpoint(receiver?.url, fields);
  return { app, receiver, endpoint, path: `/endpoints/${endpoint.id}` };
}

/** A transformation whose handler has these statements, the first of them on line 2. */
export function handling(statements, variables) {
  const code = `function handler(webhook) {\n${statements};\nreturn webhook;\n}`;
  return { transformation: { code, variables } };
}

/** Events whose payloads are `{ serial }`, from 0. */
export function numbered(count, more = () => ({})) {
  return Array.from({ length: count }, (_, serial) => ({
    event_name: "order.created",
    payload: { serial },
    ...more(serial),
  }));
}

/** Sends one event to an endpoint with a single attempt, which must fail for `cause`, with advice. */
export async function assertFails(app, cause, payload) {
  const delivery = await app.deliver("order.created", payload);
  assert.notEqual(delivery.status, "delivered");
  const attempt = (await app.attempts(delivery.delivery_id)).at(-1);
  assert.match(attempt.error, cause);
  assert.ok(attempt.advice.length > 40, attempt.advice);
  return delivery;
}
