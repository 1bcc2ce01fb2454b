// An app with one of everything, and the addresses of all the portal's pages and forms.
import { randomUUID } from "node:crypto";

import { eventually } from "../support/eventually.js";
import { startReceiver } from "../support/receiver.js";

/** A credential that no page may show. */
export const HIDDEN = "never-shown";

/** `text` goes into every field that takes free text. It must be fit for an event's name. */
export async function makeScene(api, text = "order.created") {
  const example = { [text]: text, note: text };
  const { slug: catalog } = await api.post("/webhooks/event-catalogs", {
    slug: randomUUID(),
    name: text,
    description: text,
    events: [
      {
        name: text,
        description: text,
        group: text,
        example_payload: example,
        schema: { title: text, properties: { note: {} } },
      },
    ],
  });
  const app = await api.createApp({
    name: text,
    description: text,
    event_catalog_slug: catalog,
    allow_transformations: true,
  });
  const receiver = await startReceiver({ status: 400, headers: { "x-why": text }, body: text });
  const { id: endpoint } = await app.addEndpoint(`${receiver.url}/?${text}`, {
    description: text,
    headers: { "x-token": text },
    transformation: {
      code: `function handler(webhook) { return webhook; } // ${text}`,
      variables: { [text]: text },
    },
    subscriptions: [{ event_name: text, filter_rules: { note: text } }],
  });
  const { event_id: event, delivery_ids: deliveries } = await app.trigger(text, example, text);
  await app.finished(deliveries[0]);
  await eventually(async () => (await app.get("/analytics")).failed_deliveries === 1);
  const { task_id: task } = await app.post("/deliveries/replay", {
    start_date: "2020-01-01",
    status: "delivered",
  });
  await eventually(
    async () => (await app.get(`/deliveries/replay/${task}`)).status === "completed",
  );
  const { id: key } = await api.post("/keys", { name: text, scope: "publish" });
  const others = await addEndpointsWithNoUrl(app, text);
  return { app, catalog, endpoint, others, event, delivery: deliveries[0], task, key };
}

/** Nothing is ever sent to them. */
export async function addEndpointsWithNoUrl(app, text) {
  const sqs = {
    queue_url: "http://127.0.0.1:9/1/orders",
    region: "eu-west-1",
    access_key_id: "AKIDEXAMPLE",
    secret_access_key: HIDDEN,
  };
  const amqp = { url: `amqp://shop:${HIDDEN}@127.0.0.1:9/shop`, exchange: text, routing_key: text };
  const ids = [];
  for (const fields of [{ type: "poll" }, { type: "amqp", amqp }, { type: "sqs", sqs }])
    ids.push((await app.addEndpoint(undefined, { ...fields, channels: ["unused"] })).id);
  return ids;
}

/** By who is the least that may see them. */
export function pagesOf({ app, catalog, endpoint, others, event, delivery, task }) {
  const within = (paths) => paths.map((path) => `apps/${app.slug}${path}`);
  return {
    anyone: within([
      ...[
        "",
        "/endpoints",
        "/events",
        "/deliveries",
        "/replays",
        "/catalog",
        "/signing",
        "/settings",
      ],
      ...[
        `/endpoints/${endpoint}`,
        `/events/${event}`,
        `/deliveries/${delivery}`,
        `/replays/${task}`,
      ],
      ...others.map((id) => `/endpoints/${id}`),
    ]),
    customer: within([
      "/endpoints/new",
      `/endpoints/${endpoint}/edit`,
      `/endpoints/${others[1]}/edit`,
      `/endpoints/${endpoint}/transformation`,
      "/replays/new",
    ]),
    operator: [
      "apps",
      "new-app",
      "keys",
      "audit",
      "health",
      "catalogs",
      `catalogs/${catalog}`,
      `catalogs/${catalog}/event`,
    ],
  };
}

export function formsOf({ app, catalog, endpoint, event, delivery, task, key }) {
  const within = (paths) => paths.map((path) => `apps/${app.slug}${path}`);
  const actions = [
    "edit",
    "test",
    "recover",
    "enable",
    "disable",
    "rotate-secret",
    "rotate-poll-token",
    "transformation",
    "transformation/delete",
    "dismiss",
    "delete",
  ];
  return {
    customer: within([
      ...actions.map((action) => `/endpoints/${endpoint}/${action}`),
      ...[
        "/endpoints/new",
        `/deliveries/${delivery}/retry`,
        "/replays/new",
        `/replays/${task}/cancel`,
      ],
      ...["/signing/rotate-secret", "/signing/rotate-key", "/settings/emails"],
    ]),
    operator: [
      ...within([
        "/settings",
        "/settings/link",
        "/settings/end-links",
        "/settings/delete",
        `/events/${event}/erase`,
      ]),
      ...[
        "new-app",
        "keys",
        `keys/${key}/revoke`,
        "catalogs",
        `catalogs/${catalog}/event`,
        `catalogs/${catalog}/archive`,
      ],
    ],
  };
}
