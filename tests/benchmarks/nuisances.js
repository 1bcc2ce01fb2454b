// What one careless customer can do. Each prepares, and gives what it then does over and over.
// `fairness.js` runs this file as a thread, so that making the trouble does not delay the measuring.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread, parentPort, workerData } from "node:worker_threads";

import { makeLink, Visitor } from "../portal/visitor.js";
import { Api } from "../support/api.js";
import { Broker } from "../support/broker.js";

const NOWHERE = "http://127.0.0.1:9/";
const text = (bytes) => randomBytes(bytes / 2).toString("hex");
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const batchOf = (count, payload) =>
  Buffer.from(JSON.stringify({ events: Array(count).fill({ event_name: "a", payload }) }));
const send = (app, body) => app.request("POST", "/trigger/batch", { body });
const atOnce = (count, act) => Promise.all(times(count, act));

/** Adds endpoints until there are `count`, or one is refused. */
async function appWith(api, count, fields) {
  const app = await api.createApp();
  for (let made = 0; made < count; made++) {
    const body = { url: NOWHERE, subscriptions: [{ event_name: "*" }], ...fields(made) };
    if ((await app.request("POST", "/endpoints", { body })).status !== 200) break;
  }
  return app;
}

const filtering = (rules) => () => ({
  subscriptions: times(200, () => ({ event_name: "a", filter_rules: rules() })),
});
const HELD = () => ({ rate_limit_config: { max_requests: 1, duration_ms: 3_600_000 } });

async function stall(api, path, headers) {
  const { hostname: host, port } = new URL(api.url);
  const socket = net.connect({ host, port }).on("error", () => {});
  socket.write(`POST ${path} HTTP/1.1\r\nhost: ${host}\r\ntransfer-encoding: chunked\r\n`);
  socket.write(`${headers.join("\r\n")}\r\n\r\n2\r\n{"\r\n`);
  await once(socket.resume(), "close").catch(() => {});
}

export const NUISANCES = {
  async "odd-amqp-messages"(api, broker) {
    const { slug } = await api.createApp();
    const odd = { routingKey: `${slug}.a`, body: "{", messageId: "a\0b" };
    const good = times(200, () => ({ routingKey: `${slug}.a`, body: "{}" }));
    return () => broker.publishAll([odd, ...good]).then(() => sleep(500));
  },

  async "8-mib-amqp-messages"(api, broker) {
    const message = { routingKey: "nobody.a", body: Buffer.alloc(8 << 20, " ") };
    let left = 100;
    return () => (left-- > 0 ? broker.publishAll([message]) : sleep(1000));
  },

  async "large-filters"(api) {
    const rules = () => ({ n: { $in: times(380, () => text(8)) } });
    const app = await appWith(api, 40, filtering(rules));
    return async () => {
      await app.patch("", { description: text(8) });
      await app.trigger("a", { n: "none" });
    };
  },

  async "slow-filters"(api) {
    const rules = () => ({ $or: times(200, () => ({ t: { $contains: `z${text(4)}` } })) });
    const app = await appWith(api, 1, filtering(rules));
    const body = batchOf(100, { t: text(30_000) });
    return () => atOnce(2, () => send(app, body).catch(() => {}));
  },

  async "held-endpoints"(api) {
    const app = await appWith(api, 1000, HELD);
    await send(app, batchOf(3, {}));
    return () => sleep(1000);
  },

  async "stalled-bodies"(api) {
    const app = await api.createApp();
    const { setCookie } = await Visitor.following(
      (await makeLink(api, app, { read_only: true })).url,
    );
    const asLink = [
      `cookie: ${setCookie.split(";")[0]}`,
      "content-type: application/x-www-form-urlencoded",
    ];
    const asKey = [`authorization: Bearer ${api.key}`, "content-type: application/json"];
    return () =>
      Promise.all([
        atOnce(16, () => stall(api, `/portal/apps/${app.slug}/endpoints/new`, asLink)),
        atOnce(3, () => stall(api, `/webhooks/apps/${app.slug}/trigger/batch`, asKey)),
        sleep(500),
      ]);
  },

  async "abandoned-searches"(api) {
    const app = await api.createApp();
    for (let batch = 0; batch < 10; batch++) await send(app, batchOf(1000, { t: text(10_000) }));
    const path = "/messages?since=2020-01-01&payload_contains=absent";
    return () =>
      Promise.all([app.request("GET", path, { timeout: 150 }).catch(() => {}), sleep(150)]);
  },

  async "huge-fan-outs"(api) {
    const app = await appWith(api, 250, HELD);
    const body = batchOf(1000, {});
    let rounds = 1;
    return () => (rounds-- > 0 ? atOnce(3, () => send(app, body)) : sleep(1000));
  },

  async "15-mb-batches"(api) {
    const [app, body] = [await api.createApp(), batchOf(1000, { t: text(15_000) })];
    return () => atOnce(20, () => send(app, body).catch(() => {}));
  },
};

if (!isMainThread) {
  const { names, url, key, amqpUrl, prefix } = workerData;
  const [api, broker] = [new Api(url, key), new Broker(amqpUrl, prefix)];
  const acts = await Promise.all(names.map((name) => NUISANCES[name](api, broker)));
  parentPort.postMessage("prepared");
  await Promise.all(
    acts.map(async (act) => {
      for (;;) await act();
    }),
  );
}
