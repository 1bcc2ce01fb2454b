import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";

import {
  certificateAuthority,
  freePort,
  onCleanup,
  startHookhaul,
  startReceiver,
  startTcpReceiver,
} from "./rig/index.js";

const LOGIN = `Basic ${Buffer.from("egress:p@ss").toString("base64")}`;

/** An egress proxy that sends every request to loopback, and lists the hosts it was asked for. */
async function startProxy() {
  const asked = [];
  const admit = ({ headers }, target) => {
    if (headers["proxy-authorization"] !== LOGIN) return false;
    return asked.push(target.host);
  };
  const server = createServer((request, response) => {
    const target = new URL(request.url);
    if (!admit(request, target)) return response.writeHead(407).end();
    const { "proxy-authorization": _login, ...headers } = request.headers;
    const path = target.pathname + target.search;
    const options = { host: "127.0.0.1", port: target.port, method: "POST", path, headers };
    const relayed = (answer) => answer.pipe(response.writeHead(answer.statusCode));
    request.pipe(forward(options, relayed).on("error", () => response.destroy()));
  });
  server.on("connect", (request, client) => {
    const target = new URL(`http://${request.url}`);
    client.on("error", () => {});
    if (!admit(request, target)) return client.end("HTTP/1.1 407 Login Required\r\n\r\n");
    const upstream = connect(target.port, "127.0.0.1").on("error", () => client.destroy());
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => server.close());
  return { asked, url: `http://egress:p%40ss@127.0.0.1:${server.address().port}` };
}

const authority = await certificateAuthority();
const proxy = await startProxy();
const settings = { PROXY_URL: proxy.url, EXTRA_CA_FILE: authority.certFile };
// With the guard on, only the proxy can take a request to `localhost`.
const guarded = await startHookhaul({ ...settings, ALLOW_NETWORKS: undefined });

async function deliverTo(api, url) {
  const app = await api.createApp();
  await app.addEndpoint(url, { max_retries: 1 });
  return app.deliver();
}

for (const scheme of ["http", "https"]) {
  test(`${scheme} goes through the proxy, which resolves the name`, async () => {
    const tls = scheme === "https" && (await authority.issue("localhost"));
    const receiver = await startReceiver(200, { tls });
    const host = `localhost:${receiver.port}`;

    const delivery = await deliverTo(guarded.api, `${scheme}://${host}/hook?a=%2F`);
    assert.equal(delivery.status, "delivered", delivery.error);
    assert.ok(proxy.asked.includes(host));
    const [{ path, headers }] = receiver.requests;
    assert.deepEqual([path, headers.host], ["/hook?a=%2F", host]);
    assert.equal(headers["proxy-authorization"], undefined);
  });
}

test("the receiver's certificate is still checked", async () => {
  const receiver = await startReceiver(200, { tls: await authority.issue("other.test") });
  const delivery = await deliverTo(guarded.api, `https://localhost:${receiver.port}`);
  assert.match(delivery.error, /certificate/i);
  assert.deepEqual(receiver.requests, []);
});

test("a literal address is still checked", async () => {
  const lenient = await guarded.start("ingest", { ALLOW_NETWORKS: "127.0.0.0/8" });
  const receiver = await startReceiver();
  const delivery = await deliverTo(lenient.api, receiver.url);
  assert.equal(delivery.status, "failed");
  assert.match(delivery.error, /ALLOW_NETWORKS/);
  assert.equal(receiver.connections, 0);
});

test("a proxy that is down is named, and never gone round", async () => {
  const PROXY_URL = `http://egress:hunter2@127.0.0.1:${await freePort()}`;
  const { api, role } = await startHookhaul({ PROXY_URL });
  const receiver = await startReceiver();
  const delivery = await deliverTo(api, receiver.url);
  assert.equal(delivery.status, "expired");
  assert.match(delivery.error, /proxy/i);
  assert.doesNotMatch(delivery.error + role.stderr, /hunter2/);
  assert.equal(receiver.connections, 0);
});

for (const scheme of ["http", "https"]) {
  test(`the proxy's 407 for ${scheme} is retried, and is blamed on the proxy`, async () => {
    const PROXY_URL = proxy.url.replace("p%40ss", "hunter2");
    const { api } = await startHookhaul({ PROXY_URL, RETRY_DELAYS: "100ms" });
    const app = await api.createApp();
    await app.addEndpoint(`${scheme}://localhost:${await freePort()}`, { max_retries: 2 });
    const {
      status,
      attempt_number: attempts,
      http_status_code: answered,
      error,
    } = await app.deliver();

    assert.deepEqual([status, attempts, answered], ["expired", 2, null]);
    assert.match(error, /proxy answered 407.*HOOKHAUL_PROXY_URL/);
    assert.doesNotMatch(error, /hunter2/);
  });
}

test("the proxy's 403 to CONNECT is named, with the cure", async () => {
  const refusing = await startTcpReceiver((socket) =>
    socket.once("data", () => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")),
  );
  const { api } = await startHookhaul({ PROXY_URL: refusing.url });
  const { error } = await deliverTo(api, `https://localhost:${await freePort()}`);
  assert.match(error, /proxy answered 403.*allow this host/);
});

test("hosts in NO_PROXY are reached directly, through the guard, and get no proxy login", async () => {
  const bypass = {
    NO_PROXY: "localhost, 127.0.0.2/31",
    ALLOW_NETWORKS: "127.0.0.2/32,127.0.0.4/32",
  };
  const { api } = await startHookhaul({ ...settings, ...bypass });
  const [direct, proxied] = [
    await startReceiver(200, { host: "127.0.0.2" }),
    await startReceiver(),
  ];
  const asked = proxy.asked.length;

  assert.equal((await deliverTo(api, direct.url)).status, "delivered");
  assert.equal(direct.requests[0].headers["proxy-authorization"], undefined);
  assert.match((await deliverTo(api, `http://localhost:${proxied.port}`)).error, /ALLOW_NETWORKS/);
  assert.equal((await deliverTo(api, `http://127.0.0.4:${proxied.port}`)).status, "delivered");
  assert.deepEqual(proxy.asked.slice(asked), [`127.0.0.4:${proxied.port}`]);
});
