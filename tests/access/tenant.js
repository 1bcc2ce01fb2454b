// An app with one of everything that a route can name, and one of each kind of caller. Each part is
// made when it is first asked for, so that a route that destroys something can have a tenant of its own.
import { randomUUID } from "node:crypto";

import { LONG_AGO, NOWHERE } from "../api/scenes.js";
import { makeLink, Visitor } from "../portal/visitor.js";

/** At a redacted path of every payload. */
export const CARD = "4242424242420077";
/** Elsewhere in it. */
export const NOTE = "leave-at-the-door";
/** In every credential that is given to the service. */
export const CREDENTIAL = "hunter2hunter2";
/** In the URLs of the endpoints that get operational events. */
export const OPERATIONS = "for-operators-only";
export const TAG = "order_1042";

export const ownSecret = `whsec_${Buffer.alloc(24, 1).toString("base64")}`;

/** A receiver's answer that repeats the request, and ends its delivery as failed. */
export const echo = ({ text }) => ({ status: 400, headers: { "x-echo": text }, body: text });

const ping = { name: "ping", description: "Ping", example_payload: {} };
const subscribed = (name) => ({ subscriptions: [{ event_name: name }] });

async function svix({ api }, path, body) {
  const answer = await api.request("POST", `/api/v1${path}`, { body });
  if (answer.status >= 300) throw new Error(`${path} answered ${answer.status}: ${answer.text}`);
  return answer.body;
}

const MAKERS = {
  url: (tenant) => tenant.receiver.url,
  catalog: (tenant) => makeCatalog(tenant),
  unusedCatalog: (tenant) => makeCatalog(tenant),
  client: async (tenant) =>
    tenant.api.createApp({
      event_catalog_slug: await tenant.get("catalog"),
      redact_paths: ["card.number"],
      allow_transformations: true,
    }),
  app: async (tenant) => (await tenant.get("client")).slug,
  endpoint: (tenant) =>
    addEndpoint(tenant, `${tenant.receiver.url}/`, {
      ...subscribed("ping"),
      signing_secret: ownSecret,
      headers: { "x-token": CREDENTIAL },
      custom_signature: { secret: CREDENTIAL, headers: { "x-signature": "{signature}" } },
      transformation: {
        code: "function handler(webhook) { webhook.url += webhook.payload.card?.number; return webhook; }",
        variables: { token: CREDENTIAL },
      },
    }),
  unusedEndpoint: (tenant) =>
    addEndpoint(tenant, NOWHERE, {
      ...subscribed("never"),
      oauth2: { token_url: NOWHERE, client_id: "us", client_secret: CREDENTIAL },
    }),
  poller: (tenant) => addEndpoint(tenant, undefined, { ...subscribed("never"), type: "poll" }),
  async sent(tenant) {
    const [client] = await Promise.all([tenant.get("client"), tenant.get("endpoint")]);
    const event = { event_name: "ping", payload: { card: { number: CARD }, note: NOTE } };
    const { delivery_ids: ids } = await client.post("/trigger", { ...event, tags: [TAG] });
    return client.finished(ids[0]);
  },
  event: async (tenant) => (await tenant.get("sent")).event_id,
  delivery: async (tenant) => (await tenant.get("sent")).delivery_id,
  attempt: async (tenant) =>
    (await tenant.api.get(await tenant.fill("/api/v1/app/{app}/attempt/msg/{event}"))).data[0].id,
  async task(tenant) {
    const [client] = await Promise.all([tenant.get("client"), tenant.get("sent")]);
    return (await client.post("/deliveries/replay", { start_date: LONG_AGO })).task_id;
  },
  async svixTask(tenant) {
    const path = await tenant.fill("/app/{app}/endpoint/{endpoint}/bulk-replay");
    return (await svix(tenant, path, { since: LONG_AGO })).id;
  },
  eventType: async (tenant) =>
    (await svix(tenant, "/event-type", { name: randomUUID(), description: "Made" })).name,
  async operational(tenant) {
    const endpoint = { url: NOWHERE + OPERATIONS, disabled: true };
    return (await svix(tenant, "/operational-webhook/endpoint", endpoint)).id;
  },
  broadcast: async ({ api }) =>
    (await api.post("/webhooks/broadcast", { event_name: "unwanted", payload: {} })).task_id,
  key: async ({ api }) => (await api.post("/keys", { name: "spare", scope: "read" })).id,
  place: () => 0,
};

async function makeCatalog({ api }) {
  const catalog = { slug: randomUUID(), name: "Catalog", events: [ping] };
  return (await api.post("/webhooks/event-catalogs", catalog)).slug;
}

async function addEndpoint(tenant, url, fields) {
  return (await (await tenant.get("client")).addEndpoint(url, fields)).id;
}

export class Tenant {
  #made = new Map();

  constructor(api, receiver) {
    Object.assign(this, { api, receiver });
  }

  get(name, make = MAKERS[name]) {
    if (!this.#made.has(name)) this.#made.set(name, make(this));
    return this.#made.get(name);
  }

  /** Puts the tenant's own in place of each `{name}`, and something new in place of `{unique}`. */
  async fill(text) {
    for (const [placeholder, name] of text.matchAll(/\{(\w+)\}/g)) {
      text = text.replace(placeholder, name === "unique" ? randomUUID() : await this.get(name));
    }
    return text;
  }

  /** `{ name, token }` of a key with a scope, or of a `customer`'s or a `viewer`'s link. */
  holder(role, isBound) {
    return this.get(`${role} ${isBound}`, async () => {
      const [name, slug] = [randomUUID(), isBound ? await this.get("app") : undefined];
      if (role !== "customer" && role !== "viewer") {
        const { key } = await this.api.post("/keys", { name, scope: role, app_slug: slug });
        return { name, token: key };
      }
      const link = { actor: name, read_only: role === "viewer" };
      const { ticket, url } = await makeLink(this.api, { slug }, link);
      return { name, token: ticket, url };
    });
  }

  /** The same caller in the portal: `{ visitor, csrf }`. */
  session(role, isBound) {
    return this.get(`${role} ${isBound} session`, async () => {
      const { token, url } = await this.holder(role, isBound);
      const visitor = await (url ? Visitor.following(url) : Visitor.signingIn(this.api, token));
      return { visitor, csrf: await visitor.token() };
    });
  }
}
