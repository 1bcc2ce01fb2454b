import assert from "node:assert/strict";
import { test } from "node:test";

import { certificateAuthority, install, startReceiver, verifyStandard } from "../support/index.js";

const [system, extra, stranger] = await Promise.all([1, 2, 3].map(certificateAuthority));
const hookhaul = await install({ EXTRA_CA_FILE: extra.certFile, REQUIRE_HTTPS: "true" });
const { api } = await hookhaul.start("all", {}, { env: { SSL_CERT_FILE: system.certFile } });

async function deliverTo(host, tls) {
  const receiver = await startReceiver(200, { tls });
  const app = await api.createApp();
  await app.addEndpoint(`https://${host}:${receiver.port}/`, { max_retries: 1 });
  return { app, receiver, delivery: await app.deliver() };
}

for (const host of ["localhost", "127.0.0.1"]) {
  test(`a certificate for ${host} from EXTRA_CA_FILE is trusted`, async () => {
    const { app, receiver, delivery } = await deliverTo(host, await extra.issue(host));

    assert.equal(delivery.status, "delivered");
    verifyStandard(receiver.requests[0], app.created.signing_secret);
  });
}

test("the system's roots are trusted beside it", async () => {
  const { delivery } = await deliverTo("localhost", await system.issue("localhost"));
  assert.equal(delivery.status, "delivered");
});

test("a receiver that has only TLS 1.2 is reached", async () => {
  const tls = { ...(await extra.issue("localhost")), maxVersion: "TLSv1.2" };
  assert.equal((await deliverTo("localhost", tls)).delivery.status, "delivered");
});

for (const [what, authority, name] of [
  ["from another authority", stranger, "localhost"],
  ["for another name", extra, "other.localhost"],
]) {
  test(`a certificate ${what} gets no request, and the error says why`, async () => {
    const { receiver, delivery } = await deliverTo("localhost", await authority.issue(name));

    assert.equal(delivery.status, "expired");
    assert.match(delivery.error, /certificate/);
    assert.equal(receiver.requests.length, 0);
  });
}

test("REQUIRE_HTTPS refuses an http:// endpoint", async () => {
  const [app, { url }] = [await api.createApp(), await startReceiver()];
  const body = { url, subscriptions: [{ event_name: "*" }] };
  const { status, body: error } = await app.request("POST", "/endpoints", { body });

  assert.deepEqual([status, error.details.field], [400, "url"]);
  assert.match(error.message, /https/i);
});
