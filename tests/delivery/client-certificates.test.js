import assert from "node:assert/strict";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { SMTPServer } from "smtp-server";

import { refused } from "../api/refusal.js";
import { selfSigned } from "../support/certificates.js";
import {
  certificateAuthority,
  eventually,
  freePort,
  install,
  onCleanup,
  outputOf,
  startHookhaul,
  startReceiver,
} from "../support/index.js";

const [authority, stranger] = await Promise.all([1, 2].map(certificateAuthority));
const [server, alice, bob] = await Promise.all(
  ["127.0.0.1", "alice", "bob"].map((name) => authority.issue(name)),
);
const { api } = await startHookhaul();

const as = ({ cert, key }) => ({
  client_cert_pem: cert,
  client_key_pem: key,
  ca_pem: authority.cert,
});

/** It demands a client certificate, and notes whose each request came under. */
function startBank() {
  const note = (request, { socket }) => {
    Object.assign(request, {
      client: socket.getPeerCertificate().subject.CN,
      resumed: socket.isSessionReused(),
    });
    return 200;
  };
  return startReceiver(note, { tls: { ...server, ca: authority.cert, requestCert: true } });
}

async function subscribe(receiver, tls, through = api) {
  const app = await through.createApp();
  const endpoint = await app.addEndpoint(receiver.url, { tls, max_retries: 1 });
  return { app, endpoint, path: `/endpoints/${endpoint.id}` };
}

test("each app has connections and sessions of its own, under its own certificate", async () => {
  const bank = await startBank();
  const apps = await Promise.all([alice, bob, alice].map((who) => subscribe(bank, as(who))));
  for (const { app } of [...apps, ...apps]) await app.deliver();

  assert.deepEqual(
    bank.requests.map(({ client }) => client),
    ["alice", "bob", "alice", "alice", "bob", "alice"],
  );
  assert.equal(bank.connections, 3);
  assert.ok(bank.requests.every(({ resumed }) => !resumed));
  assert.equal(
    (await (await subscribe(bank, { ca_pem: authority.cert })).app.deliver()).status,
    "expired",
  );
  assert.match(
    (await (await subscribe(bank, { ca_pem: stranger.cert })).app.deliver()).error,
    /^TLS error: the receiver's certificate/,
  );
  assert.equal(bank.requests.length, 6);
});

test("a server's own self-signed certificate can be the root", async () => {
  const own = await selfSigned("127.0.0.1");
  const { app } = await subscribe(await startReceiver(200, { tls: own }), { ca_pem: own.cert });

  assert.equal((await app.deliver()).status, "delivered");
});

test("PEM works as it is pasted, and the key is never shown", async () => {
  const [bank, middle] = [await startBank(), await authority.intermediate()];
  const carol = await middle.issue("carol");
  const cert = `Bag Attributes\n${carol.cert}${middle.cert}`.replaceAll("\n", "\r\n");
  const key = createPrivateKey(carol.key).export({ format: "pem", type: "sec1" });
  const { app, endpoint, path } = await subscribe(bank, as({ cert, key }));

  assert.equal(endpoint.tls.client_key_pem, "********");
  assert.equal(
    Date.parse(endpoint.client_cert_expires_at),
    Date.parse(new X509Certificate(carol.cert).validTo),
  );
  await app.put(path, endpoint);
  await app.deliver();
  assert.equal(bank.requests[0].client, "carol");
  await refused(
    app,
    `PATCH ${path}`,
    { url: "https://localhost:1/" },
    400,
    /tls\.client_key_pem: must be given again/,
  );
});

test("bad PEM is refused, with the field and the cause", async () => {
  const { app, path } = await subscribe(await startBank(), null);
  const encrypted = createPrivateKey(alice.key).export({
    format: "pem",
    type: "pkcs8",
    cipher: "aes-256-cbc",
    passphrase: "open",
  });
  for (const [change, cause] of [
    [{ client_key_pem: bob.key }, /tls\.client_key_pem: is not the key of/],
    [{ client_key_pem: encrypted }, /tls\.client_key_pem: is encrypted/],
    [{ client_key_pem: alice.key.slice(0, 100) }, /tls\.client_key_pem: is damaged/],
    [{ client_key_pem: null }, /tls\.client_key_pem: is needed/],
    [{ client_cert_pem: alice.cert + alice.key }, /tls\.client_cert_pem: holds a private key/],
    [{ ca_pem: "none" }, /tls\.ca_pem: holds no/],
  ]) {
    await refused(app, `PATCH ${path}`, { tls: { ...as(alice), ...change } }, 400, cause);
  }
});

test("the installation's certificate serves endpoints that have none", async () => {
  const hookhaul = await startHookhaul({
    CLIENT_CERT_FILE: bob.certFile,
    CLIENT_KEY_FILE: bob.keyFile,
    EXTRA_CA_FILE: authority.certFile,
  });
  const bank = await startBank();
  for (const tls of [null, null, { ca_pem: authority.cert }, as(alice)]) {
    await (await subscribe(bank, tls, hookhaul.api)).app.deliver();
  }

  assert.deepEqual(
    bank.requests.map(({ client }) => client),
    ["bob", "bob", "bob", "alice"],
  );
  assert.equal(bank.connections, 4);
  assert.match(hookhaul.role.output, /CLIENT_CERT_FILE needs renewing/);
  const { code, stdout, stderr } = await hookhaul.run(["dispatcher"], {
    CLIENT_KEY_FILE: alice.keyFile,
    METRICS_LISTEN: `127.0.0.1:${await freePort()}`,
  });
  assert.notEqual(code, 0);
  assert.match(stdout + stderr, /HOOKHAUL_CLIENT_KEY_FILE: is not the key/);
});

test("the app is told once of a certificate that ends within 14 days", async () => {
  const mails = [];
  const onData = (stream, _session, done) =>
    text(stream).then((mail) => done(void mails.push(mail.replaceAll("=\r\n", ""))));
  const smtp = new SMTPServer({
    disabledCommands: ["STARTTLS", "AUTH"],
    disableReverseLookup: true,
    closeTimeout: 1,
    onData,
  }).on("error", () => {});
  await once(smtp.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => smtp.close());
  const hookhaul = await install({
    SMTP_URL: `smtp://127.0.0.1:${smtp.server.address().port}`,
    SMTP_FROM: "hookhaul@example.com",
  });
  const [{ api }] = await Promise.all([hookhaul.start("all"), hookhaul.start("scheduler")]);
  const operator = await startReceiver();
  await api.post("/webhooks/apps/hookhaul/endpoints", {
    url: operator.url,
    subscriptions: [{ event_name: "endpoint.certificate_expiring" }],
  });
  const app = await api.createApp({ failure_notification_emails: ["oncall@example.com"] });
  const lasting = async (days) => {
    const cert = await outputOf("openssl", [
      "req",
      "-x509",
      "-days",
      `${days}`,
      "-subj",
      "/CN=shop",
      "-key",
      alice.keyFile,
    ]);
    return app.addEndpoint("https://localhost:1/?key=hunter2", { tls: as({ ...alice, cert }) });
  };

  await lasting(15);
  const first = await lasting(13);
  await operator.received();
  await app.put(`/endpoints/${first.id}`, first);
  const second = await lasting(1);

  const told = (await operator.received(2)).map(({ json }) => json.data);
  assert.deepEqual(
    told.map((data) => data.endpoint_id),
    [first.id, second.id],
  );
  assert.deepEqual(told[0], {
    app_slug: app.slug,
    endpoint_id: first.id,
    url: "https://localhost:1/",
    expires_at: first.client_cert_expires_at,
  });
  await eventually(() => mails.length === 2);
  assert.match(
    mails.find((mail) => mail.includes(first.id)),
    new RegExp(`expires: ${first.client_cert_expires_at.slice(0, 10)}`),
  );
});
