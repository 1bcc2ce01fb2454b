import { startReceiver } from "../support/index.js";

/** A new app whose one endpoint is a new receiver. `fields` are the endpoint's. */
export async function subscriber(api, answer = 200, fields = {}) {
  const receiver = await startReceiver(answer);
  const app = await api.createApp();
  const endpoint = await app.addEndpoint(receiver.url, fields);
  return { app, endpoint, receiver };
}

/** An answer that gives these in turn, the last one from then on. */
export function inTurn(...answers) {
  return () => (answers.length > 1 ? answers.shift() : answers[0]);
}
