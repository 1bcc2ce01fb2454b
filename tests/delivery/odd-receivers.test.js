import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { deflateRawSync, deflateSync, gzipSync } from "node:zlib";

import { eventually, freePort, startHookhaul, startTcpReceiver } from "../support/index.js";
import { subscriber } from "./subscriber.js";

const CAPTURE_LIMIT = 4096;
const { api } = await startHookhaul({ MAX_PAYLOAD_BYTES: String(8 << 20) });

/** Makes one attempt at a receiver that runs `respond` when a connection's first bytes arrive. */
async function attemptAt(respond, { scheme = "http", payload, ...fields } = {}) {
  const receiver = await startTcpReceiver((socket) => socket.once("data", () => respond(socket)));
  const app = await api.createApp();
  await app.addEndpoint(`${scheme}://127.0.0.1:${receiver.port}`, { max_retries: 1, ...fields });
  const delivery = await app.deliver(undefined, payload);
  assert.ok(receiver.connections <= 1, `${receiver.connections} connections`);
  return delivery;
}

/** `head` and `body` are written a byte a character. */
function answering(body, head = "") {
  const answer = `HTTP/1.1 200 OK\r\n${head}content-length: ${body.length}\r\n\r\n${body}`;
  return (socket) => socket.end(answer, "latin1");
}

function repeatedly(socket, milliseconds, write) {
  const timer = setInterval(write, milliseconds);
  socket.on("close", () => clearInterval(timer));
}

describe("a 200 is delivered, with bounded text, when", { concurrency: true }, () => {
  test("its body is binary", async () => {
    const { status, response_body: body } = await attemptAt(answering("\x1f\x8b\x00\xff"));
    assert.equal(status, "delivered");
    assert.match(body, /^.\uFFFD.?\uFFFD$/s);
  });

  test("a header is not UTF-8", async () => {
    const { status, response_headers: headers } = await attemptAt(
      answering("", "x-name: caf\xe9\r\n"),
    );
    assert.equal(status, "delivered");
    assert.match(headers["x-name"], /^caf.$/);
  });

  test("a character lies across the capture limit", async () => {
    const start = "a".repeat(CAPTURE_LIMIT - 1);
    const { status, response_body: body } = await attemptAt(
      answering(`${start}\xe2\x82\xac and more`),
    );
    assert.deepEqual([status, body], ["delivered", start]);
  });

  test("its body is cut short", async () => {
    const cut = (socket) => socket.end("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf");
    const { status, response_body: body } = await attemptAt(cut);
    assert.deepEqual([status, body], ["delivered", "half"]);
  });

  for (const [pace, chunk] of [
    ["pours", "x".repeat(65_536)],
    ["trickles", "x"],
  ]) {
    test(`its body ${pace} without end`, async () => {
      let stream;
      const endless = (socket) => {
        (stream = socket).write("HTTP/1.1 200 OK\r\n\r\n");
        repeatedly(socket, 100, () => socket.write(chunk));
      };
      const delivery = await attemptAt(endless, { timeout_seconds: 60 });

      assert.equal(delivery.status, "delivered");
      assert.ok(delivery.response_time_ms < 60_000, "it read until the deadline");
      assert.ok(delivery.response_body.length <= CAPTURE_LIMIT);
      await eventually(() => stream.destroyed);
    });
  }
});

describe("a compressed answer is stored readable", { concurrency: true }, () => {
  const long = randomBytes(20_000).toString("hex");
  for (const [what, encoding, compress, text] of [
    ["gzip", "gzip", gzipSync, "no such customer: Müller"],
    ["deflate", "deflate", deflateSync, "no such customer"],
    ["deflate without its wrapping", "Deflate", deflateRawSync, "no such customer"],
    ["gzip that is longer than is kept", "x-gzip", gzipSync, long],
    ["gzip that swells to 50 MB", "gzip", gzipSync, "a".repeat(50e6)],
    ["plain text that claims to be gzip", "gzip", Buffer.from, "OK"],
  ]) {
    test(what, async () => {
      const answer = answering(
        compress(text).toString("latin1"),
        `content-encoding: ${encoding}\r\n`,
      );
      assert.equal((await attemptAt(answer)).response_body, text.slice(0, CAPTURE_LIMIT));
    });
  }
});

describe("an answer that comes before a large body has been read", () => {
  const payload = "x".repeat(7 << 20);

  for (const status of [200, 413]) {
    test(`counts when it is a ${status} and the socket is closed`, async () => {
      const early = (socket) =>
        socket
          .pause()
          .write(`HTTP/1.1 ${status} X\r\ncontent-length: 0\r\n\r\n`, () =>
            socket.resetAndDestroy(),
          );
      assert.equal((await attemptAt(early, { payload })).http_status_code, status);
    });
  }

  test("does not cut the body short for a receiver that reads on", async () => {
    let read = 0;
    const readingOn = (socket) => {
      socket.write("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
      socket.on("data", (bytes) => (read += bytes.length));
    };
    assert.equal((await attemptAt(readingOn, { payload })).status, "delivered");
    await eventually(() => read > payload.length - 65_536);
  });
});

describe("an attempt fails, and says why, when the receiver", { concurrency: true }, () => {
  const assertTimedOut = ({ status, error, response_time_ms: took }) => {
    assert.equal(status, "expired");
    assert.match(error, /time/i);
    assert.ok(took >= 1990, `gave up after ${took} ms`);
  };

  test("drips its status line a byte a second", async () => {
    const bytes = [..."HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"];
    const drip = (socket) => repeatedly(socket, 1000, () => socket.write(bytes.shift() ?? ""));
    assertTimedOut(await attemptAt(drip, { timeout_seconds: 2 }));
  });

  test("stalls in the TLS handshake", async () => {
    assertTimedOut(await attemptAt(() => {}, { scheme: "https", timeout_seconds: 2 }));
  });

  test("does not speak HTTP", async () => {
    const { status, error } = await attemptAt((socket) => socket.end("220 mail ready\r\n"));
    assert.equal(status, "expired");
    assert.match(error, /HTTP/);
  });

  test("sends interim answers without end", async () => {
    const interim = "HTTP/1.1 102 Processing\r\n\r\n".repeat(30_000);
    const { error } = await attemptAt((socket) => socket.write(interim));
    assert.match(error, /^invalid response: .*no final HTTP status/);
  });

  test("is not listening", async () => {
    const [app, port] = [await api.createApp(), await freePort()];
    await app.addEndpoint(`http://127.0.0.1:${port}`, { max_retries: 1 });
    assert.match(
      (await app.deliver()).error,
      RegExp(`^connection refused: nothing listens on port ${port}. Check`),
    );
  });

  test("hangs up on a new connection", async () => {
    const { status, error } = await attemptAt((socket) => socket.end());
    assert.equal(status, "expired");
    assert.match(error, /closed|reset/i);
  });
});

describe("when a kept-alive connection is closed as it is reused", () => {
  /** Delivers one event, then one more to a receiver that hangs up on its next `count` requests. */
  async function hangingUp(count) {
    const { app, receiver } = await subscriber(api, 200, { max_retries: 1 });
    await app.deliver();
    receiver.answer = (_, response) => (count-- > 0 ? void response.destroy() : 200);
    const delivery = await app.deliver();
    const [warm, ...ports] = receiver.requests.map((request) => request.remotePort);
    return { delivery, reused: ports.map((port) => port === warm) };
  }

  test("the request goes again on a new one, and no attempt is spent", async () => {
    const { delivery, reused } = await hangingUp(1);
    assert.deepEqual([delivery.status, delivery.attempt_number], ["delivered", 1]);
    assert.deepEqual(reused, [true, false]);
  });

  test("it goes again only once", async () => {
    const { delivery, reused } = await hangingUp(Infinity);
    assert.equal(delivery.status, "expired");
    assert.deepEqual(reused, [true, false]);
  });
});

test("a kept-alive connection that breaks a second after the request is a failed attempt", async () => {
  const { app, receiver } = await subscriber(api, 200, { max_retries: 1 });
  await app.deliver();
  receiver.answer = (_, response) => void setTimeout(() => response.destroy(), 1000);
  const { status, error } = await app.deliver();

  assert.deepEqual([status, receiver.requests.length, receiver.connections], ["expired", 2, 1]);
  assert.match(error, /^connection failed: it was (closed|reset) before any answer/);
});
