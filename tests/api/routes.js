// Who may call each route, and a body that it accepts.
import { randomUUID } from "node:crypto";

import { FAR_AHEAD, LONG_AGO } from "./scenes.js";

const A = "/webhooks/apps/{app}";
const C = "/webhooks/event-catalogs";
const event = { event_name: "ping", payload: {} };

/** Anyone, with or without a key. */
const open = () => ({ open: true });
const reading = () => ({ scopes: ["admin", "read"] });
const publishing = (body) => ({ scopes: ["admin", "publish"], body });
const writing = (body) => ({ scopes: ["admin"], body });
/** Only an admin key that is bound to no app. */
const operating = (body) => ({ scopes: ["admin"], unboundOnly: true, body });

/** A body may be a function of the things that the path's names stand for. */
export const ROUTES = {
  "GET /health": open(),
  "GET /openapi.json": open(),
  [`GET ${A}/jwks.json`]: open(),

  "GET /keys": operating(),
  "POST /keys": operating({ name: "made", scope: "admin" }),
  "DELETE /keys/{key}": operating(),

  "GET /webhooks/apps": reading(),
  "POST /webhooks/apps": operating({ name: "Made" }),
  [`GET ${A}`]: reading(),
  [`PUT ${A}`]: writing({ name: "Replaced" }),
  [`PATCH ${A}`]: writing({ name: "Changed" }),
  [`DELETE ${A}`]: writing(),
  [`POST ${A}/rotate-secret`]: writing(),
  [`POST ${A}/rotate-key`]: writing(),
  [`POST ${A}/trigger`]: publishing(event),
  [`POST ${A}/trigger/batch`]: publishing({ events: [event] }),
  "POST /webhooks/broadcast": { ...publishing(event), unboundOnly: true },
  "GET /webhooks/broadcast/{broadcast}": { ...publishing(), unboundOnly: true },

  [`GET ${C}`]: reading(),
  [`POST ${C}`]: operating(() => ({ slug: randomUUID(), name: "Made", events: [] })),
  [`GET ${C}/{catalog}`]: reading(),
  [`PUT ${C}/{catalog}`]: operating({ name: "Changed" }),
  [`DELETE ${C}/{unusedCatalog}`]: operating(),
  [`POST ${C}/{catalog}/append-events`]: operating({ events: [{ name: "b", description: "B" }] }),
  [`POST ${C}/{catalog}/archive-event`]: operating({ event_name: "ping", is_archived: true }),
  [`GET ${A}/catalog`]: reading(),
  [`GET ${A}/events`]: reading(),

  [`GET ${A}/endpoints`]: reading(),
  [`POST ${A}/endpoints`]: writing(({ url }) => ({ url, subscriptions: [{ event_name: "*" }] })),
  [`GET ${A}/endpoints/{endpoint}`]: reading(),
  [`PUT ${A}/endpoints/{endpoint}`]: writing(({ url }) => ({
    url,
    subscriptions: [{ event_name: "*" }],
  })),
  [`PATCH ${A}/endpoints/{endpoint}`]: writing({ description: "Changed" }),
  [`DELETE ${A}/endpoints/{endpoint}`]: writing(),
  [`POST ${A}/endpoints/{endpoint}/rotate-secret`]: writing(),
  [`POST ${A}/endpoints/{endpoint}/test`]: writing(event),
  [`POST ${A}/endpoints/{endpoint}/recover`]: writing({ since: LONG_AGO }),
  "POST /webhooks/endpoints/{endpoint}/reactivate": writing(),

  "GET /webhooks/messages": { ...reading(), query: "?tag=tagged" },
  [`GET ${A}/messages`]: reading(),
  [`GET ${A}/messages/{event}`]: reading(),
  [`DELETE ${A}/messages/{event}`]: writing(),

  [`GET ${A}/deliveries`]: reading(),
  [`GET ${A}/deliveries/{delivery}`]: reading(),
  [`GET ${A}/deliveries/{delivery}/attempts`]: reading(),
  [`POST ${A}/deliveries/{delivery}/retry`]: writing(),
  [`POST ${A}/deliveries/cleanup`]: writing({ before: FAR_AHEAD }),
  [`GET ${A}/deliveries/replay`]: reading(),
  [`POST ${A}/deliveries/replay`]: writing({ start_date: LONG_AGO }),
  [`GET ${A}/deliveries/replay/{task}`]: reading(),
  [`POST ${A}/deliveries/replay/{task}/cancel`]: writing(),

  [`GET ${A}/analytics`]: reading(),
  [`GET ${A}/stats`]: reading(),
  [`GET ${A}/timeseries`]: reading(),

  "POST /session/tickets": {
    ...writing(({ app }) => ({ ticket_type: "webhook_app_access", webhook_app_slug: app })),
    namesAppInBody: true,
  },
  [`DELETE ${A}/sessions`]: writing(),
};
