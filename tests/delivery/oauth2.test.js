import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";

import Provider from "oidc-provider";

import { refused } from "../api/refusal.js";
import {
  certificateAuthority,
  eventually,
  freePort,
  onCleanup,
  startHookhaul,
  startReceiver,
} from "../support/index.js";

const hookhaul = await startHookhaul({ RETRY_DELAYS: "100ms" });
const { api } = hookhaul;
const SECRET = "hunter2 +:%/&=";

/** A real token server, and a receiver that takes only the tokens which that still knows. */
async function startBank({ life = 600, method = "client_secret_basic" } = {}) {
  const server = http.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const client = { client_id: "shop:1", client_secret: SECRET };
  const provider = new Provider(issuer, {
    clients: [
      {
        ...client,
        grant_types: ["client_credentials"],
        redirect_uris: [],
        response_types: [],
        token_endpoint_auth_method: method,
      },
    ],
    clientAuthMethods: [method],
    scopes: ["hooks"],
    features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
    ttl: { ClientCredentials: life },
  });
  const issued = [];
  provider.on("client_credentials.saved", (token) => issued.push(token));
  server.on("request", provider.callback());
  const receiver = await startReceiver(async ({ headers }) => {
    const token = await provider.ClientCredentials.find(
      headers.authorization.replace(/^Bearer /, ""),
    );
    return token?.scope === "hooks" ? 200 : 401;
  });
  return { issued, receiver, oauth2: { ...client, token_url: `${issuer}/token`, scope: "hooks" } };
}

async function subscribe({ receiver, oauth2 }, fields) {
  const app = await api.createApp();
  const endpoint = await app.addEndpoint(receiver.url, { oauth2, max_retries: 1, ...fields });
  return { app, endpoint, path: `/endpoints/${endpoint.id}` };
}

const events = (count) => Array(count).fill({ event_name: "paid", payload: {} });

for (const [client_auth, method] of [
  ["basic", "client_secret_basic"],
  ["body", "client_secret_post"],
]) {
  test(`a burst shares one token, with the login in the ${client_auth} form`, async () => {
    const bank = await startBank({ method });
    const { app } = await subscribe({ ...bank, oauth2: { ...bank.oauth2, client_auth } });
    await app.triggerBatch(events(50));
    await app.drained();

    assert.equal((await app.list("/deliveries", { status: "delivered" })).length, 50);
    assert.equal(bank.issued.length, 1);
  });
}

test("a token outlives an edit of the endpoint, but not one of its grant", async () => {
  const bank = await startBank();
  const { app, endpoint, path } = await subscribe(bank);
  await app.deliver();
  await app.patch(path, { headers: { Edited: "yes" }, oauth2: endpoint.oauth2 });
  assert.equal((await app.deliver()).status, "delivered");
  assert.deepEqual([bank.receiver.requests[1].headers.edited, bank.issued.length], ["yes", 1]);

  await app.patch(path, { oauth2: { ...endpoint.oauth2, audience: "bank" } });
  await app.deliver();
  assert.equal(bank.issued.length, 2);
});

test("a revoked token is replaced once, and costs no attempt", async () => {
  const bank = await startBank();
  const { app } = await subscribe(bank);
  await app.deliver();
  await bank.issued[0].destroy();
  await app.triggerBatch(events(20));
  await app.drained();

  assert.equal((await app.list("/deliveries", { status: "delivered" })).length, 21);
  assert.equal(bank.issued.length, 2);
});

test("a 401 to a new token is final, and an echo of the token is not kept", async () => {
  const bank = await startBank();
  bank.receiver.answer = ({ headers }) => ({ status: 401, body: `not ${headers.authorization}` });
  const { app } = await subscribe(bank);
  await app.deliver();
  assert.equal(bank.receiver.requests.length, 1);

  const delivery = await app.deliver();
  assert.deepEqual([delivery.status, bank.receiver.requests.length], ["failed", 3]);
  const attempts = await app.attempts(delivery.delivery_id);
  assert.deepEqual(
    attempts.map((attempt) => attempt.response_body),
    ["not Bearer ********"],
  );
});

test("a token is replaced before it ends", async () => {
  const bank = await startBank({ life: 2 });
  bank.receiver.answer = 200;
  const { app } = await subscribe(bank);

  await eventually(async () => (await app.deliver()) && bank.issued.length === 2);
});

test("a failing token server is named and retried, and no secret shows", async () => {
  const bank = await startBank();
  const answering = async (answer) => ({
    token_url: `${(await startReceiver(answer)).url}/token?key=hunter2`,
  });
  for (const [change, cause] of [
    [{ client_secret: "hunter2 is wrong" }, /answered 401 \(invalid_client\)/],
    [{ token_url: `http://127.0.0.1:${await freePort()}/token` }, /connection refused/],
    [await answering({ status: 410, body: '{"error": "hunter2"}' }), /answered 410$/],
    [await answering({ body: "<p>hunter2" }), /`access_token`/],
    [await answering(() => {}), /gave no answer/],
  ]) {
    const oauth2 = { ...bank.oauth2, ...change };
    const { app, path } = await subscribe(
      { ...bank, oauth2 },
      { max_retries: 2, timeout_seconds: 1 },
    );
    const delivery = await app.deliver();
    const attempts = await app.attempts(delivery.delivery_id);

    assert.deepEqual(
      [delivery.status, attempts.length, (await app.get(path)).is_active],
      ["expired", 2, true],
    );
    assert.ok(
      delivery.error.startsWith(`token server failed: ${oauth2.token_url.split("?")[0]} `),
      delivery.error,
    );
    assert.match(delivery.error, cause);
    assert.doesNotMatch(JSON.stringify(attempts), /hunter2/);
  }
  assert.equal(bank.receiver.requests.length, 0);
  assert.doesNotMatch(
    hookhaul.role.output + JSON.stringify(await hookhaul.query("SELECT * FROM audit_entries")),
    /hunter2/,
  );
});

test("a long token comes whole from a server under the endpoint's own authority", async () => {
  const [authority, access_token] = [await certificateAuthority(), "t".repeat(9000)];
  const server = await startReceiver(
    { body: JSON.stringify({ access_token, expires_in: "60" }) },
    { tls: await authority.issue("127.0.0.1") },
  );
  const [receiver, oauth2] = [
    await startReceiver(),
    { token_url: server.url, client_id: "a", client_secret: "b", audience: "the bank" },
  ];
  const { app } = await subscribe({ receiver, oauth2 }, { tls: { ca_pem: authority.cert } });
  await app.deliver();

  assert.equal(server.requests[0].text, "grant_type=client_credentials&audience=the+bank");
  assert.equal(receiver.requests[0].headers.authorization, `Bearer ${access_token}`);
});

test("the secret follows neither host to another, and the token URL is checked", async () => {
  const { app, endpoint, path } = await subscribe(await startBank());
  const withUrl = (token_url) => ({ oauth2: { ...endpoint.oauth2, token_url } });
  assert.equal(endpoint.oauth2.client_secret, "********");
  for (const [change, cause] of [
    [{ url: "http://localhost:1/" }, /oauth2\.client_secret: must be given again/],
    [withUrl("http://localhost:1/"), /oauth2\.client_secret: must be given again/],
    [withUrl("ftp://localhost/"), /oauth2\.token_url: must start with/],
    [withUrl("http://a:b@localhost/"), /oauth2\.token_url: must not hold a login/],
    [{ headers: { authorization: "x" } }, /also set by oauth2/],
  ]) {
    await refused(app, `PATCH ${path}`, change, 400, cause);
  }
});

test("the guard stops a token URL when it is saved, and when it is dialled", async () => {
  const guarded = await startHookhaul({ ALLOW_NETWORKS: "127.0.0.2/32" });
  const [app, server] = [await guarded.api.createApp(), await startReceiver()];
  const receiver = await startReceiver(200, { host: "127.0.0.2" });
  const grant = (host) => ({
    oauth2: { token_url: `http://${host}:${server.port}/`, client_id: "a", client_secret: "b" },
  });
  const { id } = await app.addEndpoint(receiver.url, grant("localhost"));

  await refused(app, `PATCH /endpoints/${id}`, grant("127.0.0.1"), 400, /oauth2\.token_url/);
  assert.match((await app.deliver()).error, /^token server failed: .*blocked address/);
  assert.equal(server.connections, 0);
});
