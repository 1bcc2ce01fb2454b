import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import { Svix, Webhook } from "svix";

import { Api, eventually, startReceiver } from "../support/index.js";

export const [SUCCESS, PENDING, FAIL, SENDING, CANCELED] = [0, 1, 2, 3, 4];

export const clientOf = ({ url, key }, token = key) => new Svix(token, { serverUrl: url });
/** For what the library hides: statuses, and the fields of its other major version. */
export const wireOf = ({ url, key }) => new Api(`${url}/api/v1`, key);
export const newUid = () => `customer-${randomBytes(4).toString("hex")}`;
export const newSecret = (bytes = 24) => `whsec_${randomBytes(bytes).toString("base64")}`;
export const ids = ({ data }) => data.map(({ id }) => id);
export const minuteAgo = () => new Date(Date.now() - 60_000);

/** An app with one endpoint and its receiver. `native` is the app in Hookhaul's own API. */
export async function customer(api, fields = {}, answer) {
  const [svix, receiver] = [clientOf(api), await startReceiver(answer)];
  const app = await svix.application.create({ name: "Acme", uid: newUid() });
  const endpoint = await svix.endpoint.create(app.id, { url: receiver.url, ...fields });
  const native = new Api(`${api.url}/webhooks/apps/${app.uid}`, api.key);
  const send = (more) =>
    svix.message.create(app.id, { eventType: "invoice.paid", payload: { total: 7 }, ...more });
  /** Waits until the message stands so at the endpoint. */
  const reaches = (message, status) =>
    eventually(async () => {
      const { data } = await svix.messageAttempt.listAttemptedDestinations(app.id, message.id);
      assert.equal(data.find(({ id }) => id === endpoint.id).status, status);
    });
  return { app, endpoint, receiver, native, send, reaches };
}

/** As a receiver that reads only Svix's own headers. Gives the payload. */
export function verified({ text, headers }, secret) {
  const own = Object.entries(headers).filter(([name]) => name.startsWith("svix-"));
  return new Webhook(secret).verify(text, Object.fromEntries(own));
}

/** A call of the library that must fail so. Gives the body of the error. */
export async function refusal(call, status, code) {
  const error = await call.then(
    (answer) => assert.fail(`it was answered: ${JSON.stringify(answer)}`),
    (error) => error,
  );
  assert.equal(error.code, status, error.message);
  const body = typeof error.body === "string" ? JSON.parse(error.body) : error.body;
  assert.equal(body.code, code);
  return body;
}

export async function finished(svix, { id }) {
  return eventually(async () => {
    const task = await svix.backgroundTask.get(id);
    return task.status === "finished" && task;
  });
}
