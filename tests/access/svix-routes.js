import { asking, destroys, inApp, reads, unbound } from "./needs.js";
import { administer, holdLink, manage, open, own, publish, read, resend, view } from "./needs.js";
import { CREDENTIAL } from "./tenant.js";

const A = "/app/{app}";
const E = `${A}/endpoint/{endpoint}`;
const M = `${A}/msg/{event}`;
const O = "/operational-webhook/endpoint";
const endpoint = { url: "{url}", disabled: true };
const headers = { headers: { "x-token": CREDENTIAL } };
const lately = { since: new Date(Date.now() - 3_600_000).toISOString() };
const withMessages = asking("with_msg=true");

const ROUTES = {
  "GET /health": open(),
  "GET /health/ping": open(),
  "POST /admin/redrive-dlq": own(undefined, reads),
  "POST /import": own({ dry_run: true }, reads),

  "GET /app": read(),
  "POST /app": own({ name: "Made" }),
  [`GET ${A}`]: view(),
  [`PUT ${A}`]: administer({ name: "Replaced" }),
  [`PATCH ${A}`]: administer({ name: "Changed" }),
  [`DELETE ${A}`]: administer(),

  "POST /auth/app-portal-access/{app}": administer({}),
  "POST /auth/dashboard-access/{app}": administer({}),
  "POST /auth/app/{app}/expire-all": administer({}, destroys),
  "POST /auth/logout": holdLink(undefined, destroys),

  [`GET ${A}/endpoint`]: view(),
  [`POST ${A}/endpoint`]: manage(endpoint),
  [`GET ${E}`]: view(),
  [`PUT ${E}`]: manage(endpoint),
  [`PATCH ${E}`]: manage({ description: "Changed" }),
  [`DELETE ${E}`]: manage(),
  [`GET ${E}/secret`]: manage(),
  [`POST ${E}/secret/rotate`]: manage({ gracePeriodSeconds: 0 }),
  [`GET ${E}/headers`]: view(),
  [`PUT ${E}/headers`]: manage(headers),
  [`PATCH ${E}/headers`]: manage(headers),
  [`GET ${E}/transformation`]: view(),
  [`PATCH ${E}/transformation`]: manage({ enabled: true }),
  [`GET ${E}/stats`]: view(),
  [`GET ${E}/attempt-stats`]: view(),
  [`GET ${E}/msg`]: view(),
  [`POST ${E}/send-example`]: resend({ eventType: "ping" }, destroys),
  [`POST ${E}/recover`]: resend(lately),
  [`POST ${E}/replay-missing`]: resend(lately),
  [`POST ${E}/bulk-replay`]: resend(lately),

  [`GET ${A}/poller/{poller}`]: manage(),
  [`GET ${A}/poller/{poller}/consumer/{unique}`]: manage(),
  [`POST ${A}/poller/{poller}/consumer/{unique}/seek`]: manage({ after: lately.since }, reads),

  [`GET ${O}`]: view(),
  [`POST ${O}`]: own(endpoint),
  [`GET ${O}/{operational}`]: view(undefined, unbound),
  [`PUT ${O}/{operational}`]: own(endpoint),
  [`DELETE ${O}/{operational}`]: own(),
  [`GET ${O}/{operational}/secret`]: own(),
  [`POST ${O}/{operational}/secret/rotate`]: own({}),
  [`GET ${O}/{operational}/headers`]: view(undefined, unbound),
  [`PUT ${O}/{operational}/headers`]: own(headers),

  [`GET ${A}/msg`]: view(),
  [`POST ${A}/msg`]: publish({ eventType: "unwanted", payload: {} }),
  [`POST ${A}/msg/precheck/active`]: publish({ eventType: "ping" }),
  [`POST ${A}/msg/bulk-expunge`]: administer({ ids: ["{event}"] }, destroys),
  [`POST ${A}/msg/expunge-all-contents`]: administer(undefined, destroys),
  [`GET ${M}`]: view(),
  [`DELETE ${M}/content`]: administer(),
  [`GET ${M}/endpoint`]: view(),
  [`POST ${M}/endpoint/{endpoint}/resend`]: resend(undefined, destroys),

  [`GET ${A}/attempt/endpoint/{endpoint}`]: view(undefined, withMessages),
  [`GET ${A}/attempt/msg/{event}`]: view(undefined, withMessages),
  [`GET ${M}/attempt`]: view(),
  [`GET ${M}/endpoint/{endpoint}/attempt`]: view(),
  [`GET ${M}/attempt/{attempt}`]: view(),
  [`DELETE ${M}/attempt/{attempt}/content`]: administer(),

  "GET /event-type": view(),
  "POST /event-type": own({ name: "{unique}", description: "Made" }),
  "POST /event-type/import/openapi": own({
    spec: { webhooks: { imported: { post: { description: "Imported" } } } },
  }),
  // The tenant's app has a catalog of its own, so these are not its event types.
  "GET /event-type/{eventType}": view(undefined, unbound),
  "PUT /event-type/{eventType}": own({ description: "Replaced" }),
  "PATCH /event-type/{eventType}": own({ description: "Changed" }),
  "DELETE /event-type/{eventType}": own(),

  "GET /background-task": view(),
  "GET /background-task/{svixTask}": view(undefined, inApp),
};

export const SVIX = Object.fromEntries(
  Object.entries(ROUTES).map(([route, row]) => [route.replace(" ", " /api/v1"), row]),
);
