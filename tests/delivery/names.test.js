import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

import { eventually, freePort, install, onCleanup, startReceiver } from "../support/index.js";
import { startNameServer } from "./hosts.js";

const zone = {
  "cached.test": ["127.0.0.1"],
  "moving.test": ["127.0.0.1"],
  "billing.corp.test": ["127.0.0.1"],
  "no-ipv6.test": ["127.0.0.1"],
  "healthy.test": ["127.0.0.1"],
  "one-silent.test": ["127.0.0.3", "127.0.0.1"],
  "two-silent.test": ["127.0.0.3", "127.0.0.4", "127.0.0.1"],
};
const { NAME_SERVERS, asked } = await startNameServer(zone, {
  ignores: (name, family) => name.includes(".mute.") || (name === "no-ipv6.test" && family === 6),
  ttl: (name) => (name === "moving.test" ? 0 : 60),
});
const env = { LOCALDOMAIN: "corp.test" };
const { api } = await (await install()).start("all", { NAME_SERVERS }, { env });
// Each delivery then needs a new connection, and so an address.
const closing = { headers: { connection: "close" } };
const { port } = await startReceiver(closing, { port: await freePort() });

async function deliverTo(host, fields) {
  const app = await api.createApp();
  await app.addEndpoint(`http://${host}:${port}/`, { max_retries: 1, ...fields });
  return app.deliver();
}

async function assertDelivered(host, fields) {
  const { status, error } = await deliverTo(host, fields);
  assert.equal(status, "delivered", error);
}

/** A listener that never accepts and whose queue is full, so that a new connection gets no reply at all. */
async function silence(host) {
  const worker = new Worker(
    `const { parentPort, workerData } = require("node:worker_threads");
    require("node:net").createServer().listen(workerData, () => {
      parentPort.postMessage("listening");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    });`,
    { eval: true, workerData: { host, port, backlog: 1 } },
  );
  await once(worker, "message");
  const sockets = [1, 2, 3, 4].map(() => connect(port, host).on("error", () => {}));
  onCleanup(() => (sockets.forEach((socket) => socket.destroy()), worker.terminate()));
  await once(sockets[0], "connect");
}

test("an answer is kept for its TTL", async () => {
  await assertDelivered("cached.test");
  zone["cached.test"] = ["127.0.0.2"];
  await assertDelivered("cached.test");
});

test("and no longer", async () => {
  const moved = await startReceiver(200, { host: "127.0.0.2", port });
  await assertDelivered("moving.test");
  zone["moving.test"] = ["127.0.0.2"];
  await assertDelivered("moving.test");
  assert.equal(moved.requests.length, 1);
});

test("a short name is tried in the search domains", () => assertDelivered("billing"));

test("a name server that ignores questions for IPv6 costs no attempt", () =>
  assertDelivered("no-ipv6.test", { timeout_seconds: 4 }));

test("a name that does not exist is named in the error", async () => {
  assert.match((await deliverTo("typo.test")).error, /^DNS error: typo.test has no address/);
});

test("silent addresses are passed over in one attempt", async () => {
  await Promise.all(["127.0.0.3", "127.0.0.4"].map(silence));
  assert.match(
    (await deliverTo("127.0.0.3", { timeout_seconds: 1 })).error,
    /^timeout: .*while connecting/,
  );
  await assertDelivered("one-silent.test");
  await assertDelivered("two-silent.test");
});

test("a lookup that outlasts the timeout says so", async () => {
  const { error } = await deliverTo("one.mute.test", { timeout_seconds: 1 });
  assert.match(error, /^timeout: .*while looking up the name/);
});

test("600 lookups that get no answer hold up no other", async () => {
  const app = await api.createApp();
  for (let batch = 0; batch < 30; batch++) {
    const hosts = Array.from({ length: 20 }, (_, index) => `n${batch}-${index}.mute.test`);
    await Promise.all(
      hosts.map((host) => app.addEndpoint(`http://${host}:${port}/`, { max_retries: 1 })),
    );
  }
  await app.trigger();
  await eventually(
    () => new Set(asked.filter((name) => /^n\d.*mute.test$/.test(name))).size === 600,
  );

  await assertDelivered("healthy.test");
  assert.deepEqual(await app.list("/deliveries", { status: "expired" }), []);
});
