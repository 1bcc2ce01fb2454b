// What the stories share, beyond the ordinary test support.
export * from "../../support/index.js";
export { refusingFirst, unhurried } from "./account.js";
export { Gate } from "./gate.js";
export { Ledger } from "./ledger.js";
export { Load } from "./load.js";
export { overAmqp, overHttp } from "./publishers.js";
export { relayDatabase, startRelay } from "./relay.js";
export { sentBy, startDispatcher, startRoles } from "./roles.js";
export { waitingRetries } from "./waiting-retries.js";
