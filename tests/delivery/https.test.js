import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { selfSigned } from "../support/certificates.js";
import {
  certificateAuthority,
  install,
  startReceiver,
  temporaryFolder,
  verifyStandard,
} from "../support/index.js";

const [system, extra, stranger] = await Promise.all([1, 2, 3].map(certificateAuthority));
const listed = {
  "its common name": await selfSigned("localhost"),
  "an alternative name": await selfSigned("Shop", "localhost"),
};
const misnamed = {
  "its common name": await selfSigned("other.test"),
  "an alternative name": await selfSigned("localhost", "other.test"),
};
const EXTRA_CA_FILE = join(temporaryFolder("trusted"), "extra.pem");
const trusted = [extra, ...Object.values(listed), ...Object.values(misnamed)];
writeFileSync(EXTRA_CA_FILE, trusted.map(({ cert }) => cert).join(""));
const hookhaul = await install({ EXTRA_CA_FILE, REQUIRE_HTTPS: "true" });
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

for (const by of Object.keys(listed)) {
  test(`a self-signed certificate in EXTRA_CA_FILE is trusted for ${by}, and no other`, async () => {
    assert.equal((await deliverTo("localhost", listed[by])).delivery.status, "delivered");
    assert.match(
      (await deliverTo("localhost", misnamed[by])).delivery.error,
      /is not for localhost/,
    );
  });
}

const [good, intermediate] = await Promise.all([extra.issue("localhost"), extra.intermediate()]);
const leaf = await intermediate.issue("localhost");

test("a certificate that comes with its intermediate is trusted", async () => {
  const { delivery } = await deliverTo("localhost", {
    ...leaf,
    cert: leaf.cert + intermediate.cert,
  });
  assert.equal(delivery.status, "delivered");
});

for (const [what, tls, words] of [
  ["a missing intermediate", leaf, /lacks an intermediate.*full chain/],
  ["a self-signed certificate", await selfSigned("localhost"), /self-signed.*EXTRA_CA_FILE/],
  [
    "only CBC suites",
    { ...good, maxVersion: "TLSv1.2", ciphers: "ECDHE-ECDSA-AES128-SHA256" },
    /no cipher suite.*AES-GCM/,
  ],
  [
    "only TLS 1.1",
    { ...good, minVersion: "TLSv1.1", maxVersion: "TLSv1.1", ciphers: "DEFAULT@SECLEVEL=0" },
    /needs TLS 1.3, or TLS 1.2/,
  ],
  [
    "a demand for a client certificate",
    { ...good, requestCert: true },
    /demands a client certificate/,
  ],
  ["a port without TLS", undefined, /does not answer in TLS.*http:/],
]) {
  test(`${what} is explained`, async () => {
    const { error } = (await deliverTo("localhost", tls)).delivery;
    assert.match(error, /^TLS error: /);
    assert.match(error, words);
  });
}

test("REQUIRE_HTTPS refuses an http:// endpoint", async () => {
  const [app, { url }] = [await api.createApp(), await startReceiver()];
  const body = { url, subscriptions: [{ event_name: "*" }] };
  const { status, body: error } = await app.request("POST", "/endpoints", { body });

  assert.deepEqual([status, error.details.field], [400, "url"]);
  assert.match(error.message, /https/i);
});
