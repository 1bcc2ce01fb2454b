import { randomUUID } from "node:crypto";

import { Ledger } from "./ledger.js";

/** Starts the three roles of an installation as separate processes, with an app and its ledger. */
export async function startRoles(hookhaul) {
  const [ingest, dispatcher, scheduler] = await Promise.all([
    hookhaul.start("ingest"),
    startDispatcher(hookhaul),
    hookhaul.start("scheduler"),
  ]);
  const app = await ingest.api.createApp();
  return { hookhaul, ingest, dispatcher, scheduler, app, ledger: new Ledger(app) };
}

/** A dispatcher that signs in a header of its own, so that `sentBy` knows its requests. */
export function startDispatcher(hookhaul) {
  return hookhaul.start("dispatcher", { JWT_HEADER: `x-sender-${randomUUID()}` });
}

export function sentBy(dispatcher) {
  return (request) => dispatcher.settings.JWT_HEADER in request.headers;
}
