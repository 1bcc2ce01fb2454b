import assert from "node:assert/strict";
import { test } from "node:test";

import { freePort, install, startReceiver } from "../support/index.js";
import { resolvingBy } from "./hosts.js";

const env = await resolvingBy(
  "127.0.0.1 xn--bcher-kva.localhost",
  "::1 dual.localhost",
  "127.0.0.1 dual.localhost",
);
const role = await (await install()).start("all", { LOG_LEVEL: "debug" }, { env });
const receiver = await startReceiver(200, { port: await freePort() });
const host = `127.0.0.1:${receiver.port}`;

async function deliverTo(url, fields) {
  const app = await role.api.createApp();
  const endpoint = await app.addEndpoint(url, fields);
  const delivery = await app.deliver();
  assert.deepEqual([delivery.status, delivery.attempt_number], ["delivered", 1]);
  return { app, endpoint, delivery, request: receiver.requests.at(-1) };
}

test("credentials in a URL become Basic auth, and show in no answer or log", async () => {
  const { app, endpoint, delivery, request } = await deliverTo(`http://u:p%40ss@${host}/`);
  const basic = Buffer.from("u:p@ss").toString("base64");

  assert.equal(request.headers.authorization, `Basic ${basic}`);
  assert.equal(endpoint.url, `http://${host}/`);
  const shown = JSON.stringify([endpoint, delivery, await app.get("/endpoints")]) + role.output;
  for (const secret of ["p%40ss", "p@ss", basic]) assert.ok(!shown.includes(secret), secret);
});

test("a query is sent as it was written", async () => {
  const { request } = await deliverTo(`http://${host}/hook?sp=%2Fa&sig=x%2By`);
  assert.equal(request.path, "/hook?sp=%2Fa&sig=x%2By");
});

test("a trailing space is trimmed, and a fragment is not sent", async () => {
  assert.equal((await deliverTo(`http://${host}/hook `)).request.path, "/hook");
  assert.equal((await deliverTo(`http://${host}/hook#part`)).request.path, "/hook");
});

test("an upper-case scheme is accepted", async () => {
  assert.equal((await deliverTo(`HTTP://${host}/Hook`)).request.path, "/Hook");
});

test("a host that is not ASCII is dialled by its punycode", async () => {
  const { request } = await deliverTo(`http://bücher.localhost:${receiver.port}/`);
  assert.equal(request.headers.host, `xn--bcher-kva.localhost:${receiver.port}`);
});

test("a name with a dead IPv6 and a live IPv4 address takes one attempt", async () => {
  const { request } = await deliverTo(`http://dual.localhost:${receiver.port}/`);
  assert.equal(request.headers.host, `dual.localhost:${receiver.port}`);
});

test("an endpoint's headers are sent, one of each whatever its case", async () => {
  const headers = { "User-Agent": "Acme/1", AUTHORIZATION: "Bearer token", "X-Tenant": "7" };
  const { headersDistinct: sent } = (await deliverTo(receiver.url, { headers })).request;

  assert.deepEqual(sent["user-agent"], ["Acme/1"]);
  assert.deepEqual(sent.authorization, ["Bearer token"]);
  assert.deepEqual(sent["x-tenant"], ["7"]);
});

for (const [what, fields, named] of [
  ["a header value with a line break", { headers: { "x-a": "1\r\nx-b: 2" } }, /x-a/],
  [
    "a header that signs the request",
    { headers: { "Webhook-Signature": "v1,x" } },
    /webhook-signature/i,
  ],
  ["a header that frames the request", { headers: { "Content-Length": "1" } }, /content-length/i],
  ["a URL without a scheme", { url: host }, /url/],
  ["a URL of another scheme", { url: `ftp://${host}/` }, /url/],
]) {
  test(`${what} is refused by name`, async () => {
    const app = await role.api.createApp();
    const body = { url: receiver.url, subscriptions: [{ event_name: "*" }], ...fields };
    const { status, body: error } = await app.request("POST", "/endpoints", { body });

    assert.equal(status, 400);
    assert.match(error.message, named);
  });
}
