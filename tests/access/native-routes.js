import { FAR_AHEAD, LONG_AGO } from "../api/scenes.js";
import { asking, destroys, inApp, reads } from "./needs.js";
import { administer, broadcast, manage, open, own, publish, read, resend, view } from "./needs.js";
import { CARD, TAG } from "./tenant.js";

const A = "/webhooks/apps/{app}";
const E = `${A}/endpoints/{endpoint}`;
const C = "/webhooks/event-catalogs";
const event = { event_name: "unwanted", payload: {} };
const withCard = { event_name: "ping", payload: { card: { number: CARD } } };
const endpoint = { url: "{url}", subscriptions: [{ event_name: "never" }] };
const link = { ticket_type: "webhook_app_access", webhook_app_slug: "{app}" };

export const NATIVE = {
  "GET /health": open(),
  "GET /openapi.json": open(),
  [`GET ${A}/jwks.json`]: open(),

  "GET /keys": own(),
  "POST /keys": own({ name: "made", scope: "admin" }),
  "DELETE /keys/{key}": own(),
  "GET /audit": read(),
  [`GET ${A}/audit`]: read(),

  "GET /webhooks/apps": read(),
  "POST /webhooks/apps": own({ name: "Made" }),
  "POST /webhooks/plan": own({ apps: [{ app: { app_slug: "{app}", name: "Planned" } }] }, reads),
  "GET /webhooks/search": read(undefined, asking(`q=${TAG}`)),
  "GET /webhooks/usage": read(),
  [`GET ${A}`]: view(),
  [`PUT ${A}`]: administer({ name: "Replaced" }),
  [`PATCH ${A}`]: manage({ failure_notification_emails: ["ops@example.com"] }),
  [`DELETE ${A}`]: administer(),
  [`POST ${A}/rotate-secret`]: manage(),
  [`POST ${A}/rotate-key`]: manage(),
  [`POST ${A}/trigger`]: publish(event),
  [`POST ${A}/trigger/batch`]: publish({ events: [event] }),
  "POST /webhooks/broadcast": broadcast(event),
  "GET /webhooks/broadcast/{broadcast}": broadcast(),

  [`GET ${C}`]: read(),
  [`POST ${C}`]: own({ slug: "{unique}", name: "Made", events: [] }),
  [`GET ${C}/{catalog}`]: read(undefined, inApp),
  [`PUT ${C}/{catalog}`]: own({ name: "Changed" }),
  [`DELETE ${C}/{unusedCatalog}`]: own(),
  [`POST ${C}/{catalog}/append-events`]: own({ events: [{ name: "b", description: "B" }] }),
  [`POST ${C}/{catalog}/archive-event`]: own({ event_name: "ping", is_archived: true }, destroys),
  [`GET ${A}/catalog`]: view(),
  [`GET ${A}/events`]: view(),

  "GET /webhooks/endpoints": read(),
  [`GET ${A}/endpoints`]: view(),
  [`POST ${A}/endpoints`]: manage(endpoint),
  [`GET ${E}`]: view(),
  [`PUT ${E}`]: manage(endpoint),
  [`PATCH ${E}`]: manage({ description: "Changed" }),
  [`DELETE ${E}`]: manage(),
  [`POST ${E}/rotate-secret`]: manage(),
  [`POST ${E}/test`]: resend(withCard),
  [`POST ${E}/recover`]: resend({ since: LONG_AGO }),
  [`POST ${E}/transformation/preview`]: manage(withCard, reads),
  [`POST ${A}/endpoints/{poller}/poll`]: manage({ wait_seconds: 0 }, reads),
  [`POST ${A}/endpoints/{poller}/rotate-poll-token`]: manage(),
  "POST /webhooks/endpoints/{endpoint}/reactivate": manage(undefined, inApp),

  "GET /webhooks/messages": read(undefined, asking(`tag=${TAG}`)),
  [`GET ${A}/history`]: administer(),
  [`GET ${A}/messages`]: view(),
  [`GET ${A}/messages/{event}`]: view(),
  [`DELETE ${A}/messages/{event}`]: administer(),

  [`GET ${A}/deliveries`]: view(),
  [`GET ${A}/deliveries/{delivery}`]: view(),
  [`GET ${A}/deliveries/{delivery}/attempts`]: view(),
  [`POST ${A}/deliveries/{delivery}/retry`]: resend(undefined, destroys),
  [`POST ${A}/deliveries/cleanup`]: administer({ before: FAR_AHEAD }, destroys),
  [`GET ${A}/deliveries/replay`]: view(),
  [`POST ${A}/deliveries/replay`]: resend({ start_date: LONG_AGO }),
  [`GET ${A}/deliveries/replay/{task}`]: view(),
  [`POST ${A}/deliveries/replay/{task}/cancel`]: resend(undefined, destroys),

  [`GET ${A}/analytics`]: view(),
  [`GET ${A}/stats`]: view(),
  [`GET ${A}/timeseries`]: view(),

  "POST /session/tickets": administer(link, inApp),
  [`DELETE ${A}/sessions`]: administer(),
};
