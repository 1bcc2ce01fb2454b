// Every address here is one of this file's own receivers. The ranges beyond loopback are covered
// by the unit tests of the address policy, which dial nothing.
import assert from "node:assert/strict";
import { test } from "node:test";

import { freePort, install, startReceiver } from "../support/index.js";
import { startNameServer } from "./hosts.js";

const port = await freePort();
const [ipv4, ipv6, allowed] = await Promise.all(
  ["127.0.0.1", "::1", "127.0.0.2"].map((host) => startReceiver(200, { host, port })),
);

// The lenient replica saves what the guarded one must then refuse to dial.
const hookhaul = await install();
const lenient = await hookhaul.start("ingest");
const { NAME_SERVERS } = await startNameServer({ "mixed.test": ["127.0.0.1", "127.0.0.2"] });
const guarded = await hookhaul.start("all", { ALLOW_NETWORKS: "127.0.0.2/32", NAME_SERVERS });

const LITERALS = ["127.0.0.1", "[::1]", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1", "0177.0.0.1"];

async function deliverTo(host, api = lenient.api) {
  const app = await api.createApp();
  await app.addEndpoint(`http://${host}:${port}/`, { retry_on: "any_failure" });
  const delivery = await app.deliver();
  assert.deepEqual([ipv4.connections, ipv6.connections], [0, 0]);
  return delivery;
}

function assertBlocked({ status, attempt_number: attempts, error }) {
  assert.deepEqual([status, attempts], ["failed", 1]);
  assert.match(error, /ALLOW_NETWORKS/);
}

for (const host of LITERALS) {
  test(`${host} is refused on save`, async () => {
    const app = await guarded.api.createApp();
    const body = { url: `http://${host}:${port}/`, subscriptions: [{ event_name: "*" }] };
    const { status, body: error } = await app.request("POST", "/endpoints", { body });

    assert.deepEqual([status, error.details.field], [400, "url"]);
    assert.match(error.message, /ALLOW_NETWORKS/);
  });
}

for (const host of [...LITERALS, "localhost"]) {
  test(`${host} is not dialled`, async () => assertBlocked(await deliverTo(host)));
}

test("an address that ALLOW_NETWORKS covers is dialled", async () => {
  assert.equal((await deliverTo("127.0.0.2", guarded.api)).status, "delivered");
  assert.equal(allowed.requests.at(-1).headers.host, `127.0.0.2:${port}`);
});

test("of a name's addresses, only the allowed one is dialled", async () => {
  assert.equal((await deliverTo("mixed.test")).status, "delivered");
  assert.equal(allowed.requests.at(-1).headers.host, `mixed.test:${port}`);
});

test("the guard is on by default", async () => {
  const { api } = await (
    await install({ ALLOW_NETWORKS: undefined })
  ).start("all", { NAME_SERVERS });
  assertBlocked(await deliverTo("localhost", api));
});
