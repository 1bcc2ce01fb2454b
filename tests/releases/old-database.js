// Has an earlier release write some of everything, through its API alone.
import { randomBytes } from "node:crypto";

import { asAsked, awaitingRetry, LONG_AGO, replayed } from "../api/scenes.js";
import { makeLink, Visitor } from "../portal/visitor.js";
import { eventually, install, startReceiver } from "../support/index.js";
import { stopCleanly } from "./database.js";

/** Each would change if it were parsed and written out again, or would be refused by `jsonb`. */
export const ODD_PAYLOAD = '{"z":1.0,"big":9007199254740993,"huge":1e400,"s":"a\\u0000b é\\u00e9"}';
export const ODD_FILTER = '{"big":{"$in":[9007199254740993,1e400]},"s":{"$contains":"a\\u0000b"}}';

export const oddEvent = (payload = ODD_PAYLOAD) => `{"event_name":"odd.json","payload":${payload}}`;
export const oddSubscriptions = `"subscriptions":[{"event_name":"odd.*","filter_rules":${ODD_FILTER}}]`;
export const newSecret = () => `whsec_${randomBytes(24).toString("base64")}`;

/** An installation that `release` has filled and left, with what it takes to check each part. */
export async function writtenBy({ binary }) {
  const hookhaul = await install({ RETRY_DELAYS: "1s" });
  const written = { hookhaul, postponed: await postponed(hookhaul, binary) };
  const start = (role) => hookhaul.start(role, {}, { binary });
  const [ingest, dispatcher, scheduler] = await Promise.all(
    ["ingest", "dispatcher", "scheduler"].map(start),
  );
  const { api } = ingest;
  const scenes = { catalogued, history, missed, options, access, removed };
  await Promise.all(
    Object.entries(scenes).map(async ([name, write]) => (written[name] = await write(api))),
  );

  // What follows leaves work for whoever comes next.
  written.halfReplayed = await halfReplayed(api);
  await stopCleanly(dispatcher);
  await eventually(async () => (await hookhaul.query("SELECT FROM tallies")).length === 0);
  await stopCleanly(scheduler);
  await leaveWork(written.options);
  await stopCleanly(ingest);
  return written;
}

async function withEndpoint(api, answer, fields, appFields) {
  const [app, receiver] = await Promise.all([api.createApp(appFields), startReceiver(answer)]);
  return { app, receiver, endpoint: await app.addEndpoint(receiver.url, fields) };
}

async function catalogued(api) {
  const schema =
    '{"type":"object","required":["n"],"properties":{"n":{"maximum":9007199254740993}}}';
  await api.post(
    "/webhooks/event-catalogs",
    `{"slug":"billing","name":"Billing","description":"Größe","events":[
      {"name":"paid","description":"Paid","group":"Money","schema":${schema},"example_payload":{"n":1.0,"s":"\\u0000"}},
      {"name":"dropped","description":"No more"}]}`,
  );
  await api.post("/webhooks/event-catalogs/billing/archive-event", {
    event_name: "dropped",
    is_archived: true,
  });
  return withEndpoint(api, 200, undefined, {
    description: "Every field of an app",
    event_catalog_slug: "billing",
    validate_payloads: true,
    signature_schemes: ["standard"],
    signing_secret: newSecret(),
    failure_notification_emails: ["ops@example.com"],
    endpoint_defaults: { body_format: "raw", retry_on: "any_failure", max_retries: 7 },
  });
}

/** Deliveries that ended in every way, one of them erased, and replays that ended in both. */
async function history(api) {
  const answer = (request) => ({
    status: asAsked(request),
    headers: { "x-seen": "yes" },
    body: "Größe",
  });
  const scene = await withEndpoint(api, answer, { max_retries: 2 });
  const { app } = scene;
  await app.addEndpoint(scene.receiver.url, {
    subscriptions: [{ event_name: "*", filter_rules: { never: true } }],
  });
  const [delivered, , , erased] = await Promise.all(
    [200, 400, 503, 200].map((answer) => app.deliver("asked", { answer })),
  );
  await app.delete(`/messages/${erased.event_id}`);
  const receipt = await app.post("/trigger", oddEvent(), { "idempotency-key": "once" });
  await app.drained();
  const replay = { delivery_ids: [delivered.delivery_id], idempotency_key: "replay once" };
  const task = await replayed(app, await app.post("/deliveries/replay", replay));
  const cancelled = await app.post("/deliveries/replay", {
    start_date: LONG_AGO,
    rate_per_second: 1,
  });
  await app.post(`/deliveries/replay/${cancelled.task_id}/cancel`);
  await app.drained();
  return { ...scene, receipt, replay, task };
}

/** An endpoint that a 410 disabled, and that has missed an event since. */
async function missed(api) {
  const scene = await withEndpoint(api, 410);
  await scene.app.deliver("gone");
  await eventually(
    async () => (await scene.app.get(`/endpoints/${scene.endpoint.id}`)).auto_disabled,
  );
  await scene.app.trigger("missed");
  return scene;
}

/** Every option of an endpoint, and secrets and keys in overlap. A retry waits at each endpoint. */
async function options(api) {
  const [app, receiver] = await Promise.all([api.createApp(), startReceiver(503)]);
  const ownSecrets = [newSecret()];
  const endpoints = {};
  for (const [name, fields] of Object.entries({
    plain: {},
    own: { signing_secret: ownSecrets[0], description: "Größe", timeout_seconds: 7 },
    raw: { body_format: "raw", retry_on: "any_failure", headers: { "X-Token": "sealed" } },
    limited: { rate_limit_config: { max_requests: 5, duration_ms: 100 }, max_concurrency: 2 },
    ordered: { ordered: true },
    login: { url: receiver.url.replace("//", "//user:p%40ss@") + "/login" },
  })) {
    endpoints[name] = await app.addEndpoint(`${receiver.url}/${name}`, {
      max_retries: 32,
      ...fields,
    });
  }
  endpoints.filtered = await app.post(
    "/endpoints",
    `{"url":"${receiver.url}/filtered","max_retries":32,${oddSubscriptions}}`,
  );
  ownSecrets.push((await app.post(`/endpoints/${endpoints.own.id}/rotate-secret`)).signing_secret);
  const secrets = [app.created.signing_secret, (await app.post("/rotate-secret")).signing_secret];
  const { application_public_key_pem: publicKey } = await app.post("/rotate-key");
  // This one does not sign yet.
  await app.post("/rotate-key", { activate_in_seconds: 3600 });

  const { event_id: eventId } = await app.post("/trigger", oddEvent());
  await receiver.received(Object.keys(endpoints).length);
  return { app, receiver, endpoints, secrets, ownSecrets, publicKey, eventId };
}

/** A retry that is an hour away. */
async function postponed(hookhaul, binary) {
  const role = await hookhaul.start("all", { RETRY_DELAYS: "1h" }, { binary });
  const scene = await withEndpoint(role.api, 503);
  const [deliveryId] = (await scene.app.trigger()).delivery_ids;
  await awaitingRetry(scene.app, deliveryId);
  await stopCleanly(role);
  return { ...scene, deliveryId };
}

async function access(api) {
  const app = await api.createApp();
  const keys = {};
  for (const scope of ["admin", "publish", "read"]) {
    keys[scope] = (await api.post("/keys", { name: scope, scope, app_slug: app.slug })).key;
  }
  const revoked = await api.post("/keys", { name: "revoked", scope: "admin" });
  await api.delete(`/keys/${revoked.id}`);
  const link = await makeLink(api, app, { read_only: true });
  const visitors = [await Visitor.following(link.url), await Visitor.signingIn(api, api.key)];
  return { app, keys, revoked: revoked.key, link, visitors };
}

/** A deleted endpoint with history, and an app that is switched off. */
async function removed(api) {
  const scene = await withEndpoint(api, 200);
  await scene.app.deliver();
  await scene.app.delete(`/endpoints/${scene.endpoint.id}`);
  await scene.app.patch("", { is_active: false });
  return scene;
}

async function halfReplayed(api) {
  const scene = await withEndpoint(api, 200);
  const { app } = scene;
  await app.triggerBatch(Array(5).fill({ event_name: "again", payload: {} }));
  await app.drained();
  const task = await app.post("/deliveries/replay", { start_date: LONG_AGO, rate_per_second: 1 });
  await eventually(async () => (await app.get(`/deliveries/replay/${task.task_id}`)).processed > 0);
  return { ...scene, task };
}

/** Adds deliveries that were never tried, and waits until the retries are due, which shows in the API. */
async function leaveWork(options) {
  options.laterId = (await options.app.post("/trigger", oddEvent())).event_id;
  await eventually(async () => {
    const deliveries = await options.app.list("/deliveries");
    return !deliveries.some(({ next_retry_at: due }) => Date.parse(due) > Date.now());
  });
}
