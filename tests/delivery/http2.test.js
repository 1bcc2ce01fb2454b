import assert from "node:assert/strict";
import { once } from "node:events";
import http2 from "node:http2";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import {
  certificateAuthority,
  onCleanup,
  startHookhaul,
  startReceiver,
  verifyStandard,
} from "../support/index.js";

const authority = await certificateAuthority();
const [server, alice, bob] = await Promise.all(
  ["127.0.0.1", "alice", "bob"].map((name) => authority.issue(name)),
);
const { api } = await startHookhaul({ EXTRA_CA_FILE: authority.certFile });

/** `answer` gets Node's stream, and the number of the request from 1. */
async function startHttp2(answer = (stream) => stream.respond({}, { endStream: true }), options) {
  const receiver = { sessions: [], requests: [] };
  const listener = http2.createSecureServer({ ...server, ...options });
  listener.on("session", (session) => receiver.sessions.push(session.on("error", () => {})));
  listener.on("stream", async (stream, headers) => {
    stream.on("error", () => {});
    const { session } = stream;
    const client = session.socket.getPeerCertificate().subject?.CN;
    const chunks = await stream.iterator({ destroyOnReturn: false });
    answer(stream, receiver.requests.push({ headers, client, body: await buffer(chunks) }));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => {
    listener.close();
    for (const session of receiver.sessions) session.destroy();
  });
  return Object.assign(receiver, { url: `https://127.0.0.1:${listener.address().port}/in?a=1` });
}

async function subscribe(receiver, fields) {
  const app = await api.createApp();
  await app.addEndpoint(receiver.url, { http2: true, max_retries: 1, ...fields });
  return app;
}

const succeed = (stream) => stream.respond({}, { endStream: true });

/** Answers nothing until `count` requests are open at once. */
function whenOpen(count, open = []) {
  return (stream) => open.push(stream) === count && open.forEach(succeed);
}

async function deliverSideBySide(receiver, count) {
  const app = await subscribe(receiver);
  for (let more = 1; more < count; more += 1)
    await app.addEndpoint(receiver.url, { http2: true, max_retries: 1 });
  const { delivery_ids: ids } = await app.trigger();
  for (const id of ids) assert.equal((await app.finished(id)).status, "delivered");
}

test("requests go side by side on one connection", async () => {
  const receiver = await startHttp2(whenOpen(8));
  await deliverSideBySide(receiver, 8);

  assert.equal(receiver.sessions.length, 1);
});

test("another connection is made when the receiver's streams are used up", async () => {
  const receiver = await startHttp2(whenOpen(6), { settings: { maxConcurrentStreams: 2 } });
  await deliverSideBySide(receiver, 6);

  assert.equal(receiver.sessions.length, 3);
});

test("a large body arrives signed, and the start of a large answer is kept", async () => {
  const receiver = await startHttp2((stream) => {
    stream.respond({ ":status": 422, "x-why": "because" });
    stream.end("n".repeat(300_000));
  });
  const app = await subscribe(receiver, { headers: { "X-Own": "1" } });
  for (let round = 0; round < 25; round += 1) {
    const [attempt] = await app.attempts(
      (await app.deliver("big", { text: "x".repeat(round ? 1 : 200_000) })).delivery_id,
    );
    assert.equal(attempt.response_body, "n".repeat(4096));
    assert.match(JSON.stringify(attempt.response_headers), /x-why.*because/);
  }

  const [request] = receiver.requests;
  verifyStandard(request, app.created.signing_secret);
  assert.deepEqual(
    [request.headers[":path"], request.headers["x-own"], receiver.sessions.length],
    ["/in?a=1", "1", 1],
  );
});

test("it is offered only if asked for, and a receiver may decline", async () => {
  const both = await startHttp2(succeed, { allowHTTP1: false });
  assert.equal(
    (await (await subscribe(both, { http2: false })).deliver()).status === "delivered",
    false,
  );
  assert.equal(both.requests.length, 0);

  for (const receiver of [await startReceiver(200, { tls: server }), await startReceiver()]) {
    const app = await subscribe(receiver);
    assert.deepEqual(
      [(await app.deliver()).status, (await app.deliver()).status, receiver.connections],
      ["delivered", "delivered", 1],
    );
  }
});

test("a refused stream or a closed connection costs no attempt", async () => {
  const receiver = await startHttp2((stream, number) =>
    number === 2 ? stream.close(http2.constants.NGHTTP2_REFUSED_STREAM) : succeed(stream),
  );
  const app = await subscribe(receiver);
  await app.deliver();
  assert.equal((await app.deliver()).status, "delivered");

  receiver.sessions[0].close();
  assert.deepEqual([(await app.deliver()).status, receiver.sessions.length], ["delivered", 2]);
});

test("a reset and a silence fail their attempts, and the next one works", async () => {
  const answers = [
    (stream) => stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR),
    () => {},
    succeed,
  ];
  const receiver = await startHttp2((stream, number) => answers[number - 1](stream));
  const app = await subscribe(receiver, { timeout_seconds: 2 });

  assert.match((await app.deliver()).error, /^connection failed: .*INTERNAL_ERROR/);
  assert.match((await app.deliver()).error, /^timeout/);
  assert.deepEqual([(await app.deliver()).status, receiver.sessions.length], ["delivered", 2]);
});

test("identities share no connection", async () => {
  const receiver = await startHttp2(succeed, {
    ca: authority.cert,
    requestCert: true,
    rejectUnauthorized: true,
  });
  for (const { cert, key } of [alice, bob]) {
    await (
      await subscribe(receiver, { tls: { client_cert_pem: cert, client_key_pem: key } })
    ).deliver();
  }

  assert.equal((await (await subscribe(receiver)).deliver()).status, "expired");
  assert.deepEqual(
    receiver.requests.map(({ client }) => client),
    ["alice", "bob"],
  );
});
