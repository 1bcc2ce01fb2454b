import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import { eventually } from "./eventually.js";

const FINISHED = ["delivered", "failed", "expired"];

/** A client of the HTTP API. The verbs give the parsed body, and fail on anything but 200. */
export class Api {
  constructor(url, key) {
    Object.assign(this, { url, key });
  }

  /**
   * Any request, whatever its answer: `{ status, headers, text, body }`. A `body` that is a string
   * or bytes is sent as it is, anything else as JSON. `key: null` sends no key.
   */
  async request(method, path, { body, headers, key = this.key, timeout = 60_000 } = {}) {
    const verbatim = typeof body === "string" || body instanceof Uint8Array;
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...(key && { authorization: `Bearer ${key}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
      body: verbatim ? body : JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.timeout(timeout),
    });
    const text = await response.text();
    const isJson = text && response.headers.get("content-type")?.includes("json");
    const parsed = isJson ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, body: parsed };
  }

  get(path, query) {
    return this.#succeed("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
  }

  post(path, body, headers) {
    return this.#succeed("POST", path, { body, headers });
  }

  put(path, body) {
    return this.#succeed("PUT", path, { body });
  }

  patch(path, body) {
    return this.#succeed("PATCH", path, { body });
  }

  delete(path) {
    return this.#succeed("DELETE", path);
  }

  /** Every row of a list, page after page. */
  async list(path, query) {
    const rows = [];
    let cursor;
    do {
      const page = await this.get(path, { limit: 500, ...query, ...(cursor && { cursor }) });
      rows.push(...page.data);
      cursor = page.next_cursor;
    } while (cursor);
    return rows;
  }

  async createApp(fields) {
    const slug = `app-${randomBytes(4).toString("hex")}`;
    const created = await this.post("/webhooks/apps", { name: slug, app_slug: slug, ...fields });
    return new App(this, created);
  }

  async #succeed(method, path, options) {
    const { status, text, body } = await this.request(method, path, options);
    assert.equal(status, 200, `${method} ${this.url}${path} answered ${status}: ${text}`);
    return body;
  }
}

/** The same client, with paths relative to one app. `created` is the app as it was made. */
class App extends Api {
  constructor(api, created) {
    super(`${api.url}/webhooks/apps/${created.app_slug}`, api.key);
    this.slug = created.app_slug;
    this.created = created;
  }

  /** This app through another replica, or with another key. */
  via(api) {
    return new App(api, this.created);
  }

  /** Subscribed to everything, unless `fields` says otherwise. */
  addEndpoint(url, fields) {
    return this.post("/endpoints", { url, subscriptions: [{ event_name: "*" }], ...fields });
  }

  trigger(eventName = "order.created", payload = {}, idempotencyKey) {
    const headers = idempotencyKey && { "idempotency-key": idempotencyKey };
    return this.post("/trigger", { event_name: eventName, payload }, headers);
  }

  async triggerBatch(events) {
    return (await this.post("/trigger/batch", { events })).data;
  }

  attempts(deliveryId) {
    return this.list(`/deliveries/${deliveryId}/attempts`);
  }

  /** Waits for a delivery to end, and gives it. */
  finished(deliveryId, options) {
    return eventually(
      async () => {
        const delivery = await this.get(`/deliveries/${deliveryId}`);
        assert.ok(FINISHED.includes(delivery.status), JSON.stringify(delivery).slice(0, 1000));
        return delivery;
      },
      { what: `${deliveryId} to end`, ...options },
    );
  }

  /** Triggers an event that makes one delivery, and gives that delivery once it has ended. */
  async deliver(eventName, payload) {
    const { delivery_ids: ids } = await this.trigger(eventName, payload);
    assert.equal(ids.length, 1);
    return this.finished(ids[0]);
  }

  /** Waits until none of its deliveries is unfinished. */
  drained(options) {
    return eventually(
      async () => {
        // A retried delivery moves back to pending, so that list is read on both sides.
        for (const status of ["pending", "delivering", "pending"]) {
          assert.deepEqual((await this.get("/deliveries", { status, limit: 1 })).data, []);
        }
      },
      { what: `the deliveries of ${this.slug} to end`, ...options },
    );
  }
}
