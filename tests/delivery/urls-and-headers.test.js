import assert from "node:assert/strict";
import { test } from "node:test";

import { freePort, install, startReceiver, startTcpReceiver } from "../support/index.js";
import { startNameServer } from "./hosts.js";

const { NAME_SERVERS } = await startNameServer({
  "xn--bcher-kva.test": ["127.0.0.1"],
  "dual.test": ["::1", "127.0.0.1"],
});
const role = await (await install()).start("all", { LOG_LEVEL: "debug", NAME_SERVERS });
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
  const { request } = await deliverTo(`http://bücher.test:${receiver.port}/`);
  assert.equal(request.headers.host, `xn--bcher-kva.test:${receiver.port}`);
});

test("a name with a dead IPv6 and a live IPv4 address takes one attempt", async () => {
  const { request } = await deliverTo(`http://dual.test:${receiver.port}/`);
  assert.equal(request.headers.host, `dual.test:${receiver.port}`);
});

test("an endpoint's headers are sent, one of each whatever its case", async () => {
  const headers = { "User-Agent": "Acme/1", AUTHORIZATION: "Bearer token", "X-Tenant": "7" };
  const { headersDistinct: sent } = (await deliverTo(receiver.url, { headers })).request;

  assert.deepEqual(sent["user-agent"], ["Acme/1"]);
  assert.deepEqual(sent.authorization, ["Bearer token"]);
  assert.deepEqual(sent["x-tenant"], ["7"]);
});

/** The lines of a request's head, as they were written. */
async function headSent(headers) {
  let head;
  const raw = await startTcpReceiver((socket) =>
    socket.once("data", (bytes) => {
      head = bytes.toString().split("\r\n\r\n")[0];
      socket.end("HTTP/1.1 204 No Content\r\n\r\n");
    }),
  );
  await deliverTo(raw.url, { headers });
  return head.split("\r\n").slice(1);
}

test("Host comes first, our headers are in title case, and the endpoint's as typed", async () => {
  const lines = await headSent({ "X-API-Key": "k", x_lower: "v" });
  assert.deepEqual(
    lines.map((line) => line.split(":")[0]),
    [
      ...["Host", "Content-Type", "User-Agent", "X-API-Key", "x_lower"],
      ...["Webhook-Id", "Webhook-Timestamp", "Webhook-Signature", "X-Wildo-Webhook-Signature"],
      ...["Accept", "Content-Length"],
    ],
  );
  assert.ok(lines.includes("Accept: */*"));
});

test("an endpoint's own Accept replaces ours", async () => {
  const lines = await headSent({ ACCEPT: "text/xml" });
  assert.deepEqual(
    lines.filter((line) => /^accept:/i.test(line)),
    ["ACCEPT: text/xml"],
  );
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
