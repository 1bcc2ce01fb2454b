// If curl reads a 2xx from a receiver, so do we.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { TLSSocket } from "node:tls";

import { certificateAuthority, run, startHookhaul, startTcpReceiver } from "../support/index.js";
import { ANSWERS } from "./odd-answers.js";

const authority = await certificateAuthority();
const { api } = await startHookhaul({ EXTRA_CA_FILE: authority.certFile });

/** Calls `respond` whenever a whole request has come. */
function onRequest(socket, respond) {
  let request = "";
  socket.on("data", (bytes) => {
    request += bytes.toString("latin1");
    const [head, body] = request.split("\r\n\r\n");
    if (body?.length !== Number(head.match(/content-length: (\d+)/i)?.[1])) return;
    request = "";
    respond();
  });
}

async function statusByCurl(url) {
  const options = ["-q", "-s", "--noproxy", "*", "--cacert", authority.certFile, "-m", "20"];
  const { stdout } = await run("curl", [
    ...options,
    "-o",
    "/dev/null",
    "-w",
    "%{http_code}",
    "-d",
    "{}",
    url,
  ]);
  return Number(stdout);
}

/** Sends two events in turn, and gives the deliveries and how many connections they took. */
async function deliverTwice(receiver, url = receiver.url) {
  const [app, before] = [await api.createApp(), receiver.connections];
  await app.addEndpoint(url, { max_retries: 1 });
  const deliveries = [await app.deliver(), await app.deliver()];
  return { deliveries, connections: receiver.connections - before };
}

function assertDelivered(deliveries, body) {
  for (const { status, error, response_body: stored } of deliveries) {
    assert.deepEqual([status, error, stored], ["delivered", null, body]);
  }
}

describe("an answer is delivered, once, with", { concurrency: 8 }, () => {
  for (const [what, bytes, { body, reused, closes, beyond }] of ANSWERS) {
    test(what, async (context) => {
      let requests = 0;
      const receiver = await startTcpReceiver((socket) =>
        onRequest(socket, () => (requests++, socket[closes ? "end" : "write"](bytes, "latin1"))),
      );
      const { deliveries, connections } = await deliverTwice(receiver);
      assertDelivered(deliveries, body);
      assert.deepEqual([requests, connections], [2, reused ? 1 : 2]);

      const judged = await statusByCurl(receiver.url);
      if (beyond && judged === 0) return context.diagnostic(`this curl refuses ${what}`);
      assert.equal(deliveries[0].http_status_code, judged);
    });
  }
});

test("an answer that comes a byte at a time is read the same", async () => {
  const answer =
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nX-A: 1\r\n 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
  const receiver = await startTcpReceiver((socket) =>
    onRequest(socket.setNoDelay(), async () => {
      for (const byte of answer) await setImmediate(socket.write(byte));
    }),
  );
  const { deliveries } = await deliverTwice(receiver);
  assertDelivered(deliveries, "ok");
  assert.deepEqual(deliveries[0].response_headers, {
    "x-a": "1 2",
    "transfer-encoding": "chunked",
  });
});

test("what comes on an idle connection is not taken for the next answer", async () => {
  const sockets = [];
  const receiver = await startTcpReceiver((socket) => {
    sockets.push(socket);
    onRequest(socket, () => socket.write("HTTP/1.1 204 No Content\r\n\r\n"));
  });
  const app = await api.createApp();
  await app.addEndpoint(receiver.url, { max_retries: 1 });
  await app.deliver();
  sockets[0].write("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n");
  assert.deepEqual([(await app.deliver()).http_status_code, receiver.connections], [204, 2]);
});

test("TLS that ends without close_notify is delivered", async () => {
  const { cert, key } = await authority.issue("localhost");
  const receiver = await startTcpReceiver((socket) => {
    const secure = new TLSSocket(socket, { isServer: true, cert, key }).on("error", () => {});
    onRequest(secure, () => secure.write("HTTP/1.1 200 OK\r\n\r\nok", () => socket.destroy()));
  });
  const url = `https://localhost:${receiver.port}`;
  assert.equal(await statusByCurl(url), 200);
  assertDelivered((await deliverTwice(receiver, url)).deliveries, "ok");
});

describe("nothing is taken for a 2xx in", { concurrency: true }, () => {
  for (const [what, bytes] of [
    ["a body without a head", "200 OK\r\n\r\n"],
    ["an interim answer alone", "HTTP/1.1 100 Continue\r\n\r\n"],
    ["a status that is cut short", "HTTP/1.1 20"],
    [
      "a 500 with a 200 behind it",
      "HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
    ],
  ]) {
    test(what, async () => {
      const receiver = await startTcpReceiver((socket) =>
        onRequest(socket, () => socket.end(bytes)),
      );
      const { deliveries } = await deliverTwice(receiver);
      assert.deepEqual(
        deliveries.map(({ status }) => status),
        ["expired", "expired"],
      );
      assert.notEqual(await statusByCurl(receiver.url), 200);
    });
  }
});
