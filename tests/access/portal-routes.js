import { LONG_AGO } from "../api/scenes.js";
import { asking, destroys, inApp } from "./needs.js";
import { administer, manage, own, read, resend, view } from "./needs.js";
import { TAG } from "./tenant.js";

const A = "/apps/{app}";
const E = `${A}/endpoints/{endpoint}`;
const C = "/catalogs/{catalog}";
const endpoint = { url: "{url}", pattern: "never", filter: "", original: "form" };
const script = "function handler(webhook) { return webhook; }";

/** These need no session. The tests of signing in have them. */
export const ENTRANCES = [
  "GET /",
  "GET /portal",
  "GET /portal/",
  "GET /enter",
  "GET /ended",
  "GET /sign-in",
  "POST /sign-in",
  "POST /sign-out",
  "GET /oidc-sign-in",
  "GET /oidc-callback",
  "GET /assets/{name}",
];

export const PORTAL = {
  // It leads a customer to their app.
  "GET /apps": view(),
  "GET /reference": view(),
  "GET /search": read(undefined, asking(`q=${TAG}`)),
  "GET /health": read(),
  "GET /audit": read(),
  "GET /usage": read(),
  "GET /usage.csv": read(),
  "GET /new-app": own(),
  "POST /new-app": own({ name: "Made" }),
  "GET /keys": own(),
  "POST /keys": own({ name: "Made", scope: "support" }),
  "POST /keys/{key}/revoke": own({}, destroys),

  "GET /catalogs": read(),
  "POST /catalogs": own({ name: "Made", slug: "{unique}" }),
  [`GET ${C}`]: read(undefined, inApp),
  [`GET ${C}/event`]: own(),
  [`POST ${C}/event`]: own({ name: "{unique}", description: "Made" }),
  [`POST ${C}/archive`]: own({ event_name: "ping", is_archived: "yes" }, destroys),
  [`POST ${C}/delete-event/{place}`]: own({ event_name: "ping" }, destroys),
  "POST /catalogs/{unusedCatalog}/delete": own({}, destroys),

  [`GET ${A}`]: view(),
  [`GET ${A}/audit`]: read(),
  [`GET ${A}/catalog`]: view(),
  [`GET ${A}/signing`]: view(),
  [`POST ${A}/signing/rotate-secret`]: manage(),
  [`POST ${A}/signing/rotate-key`]: manage(),
  [`GET ${A}/settings`]: view(),
  [`POST ${A}/settings`]: administer({ description: "Changed", original: "form" }, destroys),
  [`POST ${A}/settings/emails`]: manage({ failure_notification_emails: "ops@example.com" }),
  [`POST ${A}/settings/link`]: administer(),
  [`POST ${A}/settings/end-links`]: administer({}, destroys),
  [`POST ${A}/settings/delete`]: administer({}, destroys),

  [`GET ${A}/endpoints`]: view(),
  [`GET ${A}/endpoints/new`]: manage(),
  [`POST ${A}/endpoints/new`]: manage(endpoint),
  [`GET ${E}`]: view(),
  [`GET ${E}/edit`]: manage(),
  [`POST ${E}/edit`]: manage({ description: "{unique}", original: "form" }, destroys),
  [`POST ${E}/test`]: resend({ event_name: "ping" }),
  [`POST ${E}/enable`]: manage(),
  [`POST ${E}/disable`]: manage({}, destroys),
  [`POST ${E}/rotate-secret`]: manage(),
  [`POST ${E}/recover`]: resend({ since: LONG_AGO }),
  [`POST ${E}/dismiss`]: manage(),
  [`GET ${E}/transformation`]: manage(),
  [`POST ${E}/transformation`]: manage({ "transformation.code": script }, destroys),
  [`POST ${E}/transformation/delete`]: manage({}, destroys),
  [`POST ${A}/endpoints/{poller}/rotate-poll-token`]: manage(),
  [`POST ${E}/delete`]: manage({}, destroys),

  [`GET ${A}/events`]: view(),
  [`GET ${A}/events/{event}`]: view(),
  [`POST ${A}/events/{event}/erase`]: administer({}, destroys),
  [`GET ${A}/deliveries`]: view(),
  [`GET ${A}/deliveries/{delivery}`]: view(),
  [`POST ${A}/deliveries/{delivery}/retry`]: resend({}, destroys),
  [`GET ${A}/replays`]: view(),
  [`GET ${A}/replays/new`]: resend(),
  [`POST ${A}/replays/new`]: resend({ start_date: LONG_AGO }),
  [`GET ${A}/replays/{task}`]: view(),
  [`POST ${A}/replays/{task}/cancel`]: resend({}, destroys),
};
