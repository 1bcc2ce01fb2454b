import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";

import { onCleanup } from "./cleanup.js";
import { eventually } from "./eventually.js";

/**
 * An endpoint that records what arrives. `answer` is a status, `{ status, headers, body }`, or a
 * function, async or not, from `(request, response)` to either. If it gives nothing the request
 * stays open, and Node's `response` is its to use. Assign `receiver.answer` to change it later.
 */
export async function startReceiver(answer = 200, { tls, ...address } = {}) {
  const server = tls ? https.createServer(tls) : http.createServer();
  server.keepAliveTimeout = 0;
  return new Receiver(server, answer).listen(tls ? "https" : "http", address);
}

/** An endpoint below HTTP, for answers that no HTTP server would give. */
export function startTcpReceiver(onSocket, address = {}) {
  return new Listener(net.createServer(onSocket)).listen("http", address);
}

class Listener {
  /** How many connections were ever made to it. */
  connections = 0;
  #sockets = new Set();

  constructor(server) {
    this.server = server.on("connection", (socket) => {
      this.connections += 1;
      this.#sockets.add(socket);
      // Senders hang up on purpose, and are killed.
      socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    });
    onCleanup(() => this.close());
  }

  async listen(scheme, { host = "127.0.0.1", port = 0 }) {
    await once(this.server.listen({ host, port, backlog: 4096 }), "listening");
    this.port = this.server.address().port;
    this.url = `${scheme}://${net.isIPv6(host) ? `[${host}]` : host}:${this.port}`;
    return this;
  }

  close() {
    this.server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}

class Receiver extends Listener {
  /** In order of arrival. */
  requests = [];

  constructor(server, answer) {
    super(server);
    this.answer = answer;
    server.on("request", (incoming, response) => {
      const chunks = [];
      incoming.on("data", (chunk) => chunks.push(chunk));
      incoming.on("end", () => this.#respond(new Request(incoming, chunks), response));
    });
  }

  /** Waits until `count` requests have arrived, counting those that pass `where`, and gives them. */
  received(count = 1, { where = () => true, ...options } = {}) {
    return eventually(
      () => {
        const requests = this.requests.filter(where);
        assert.ok(requests.length >= count, `${requests.length} arrived`);
        return requests;
      },
      { what: `${count} requests at ${this.url}`, ...options },
    );
  }

  async #respond(request, response) {
    this.requests.push(request);
    const { answer } = this;
    const reply = typeof answer === "function" ? await answer(request, response) : answer;
    if (reply === undefined) return;
    const { status = 200, headers, body } = typeof reply === "number" ? { status: reply } : reply;
    response.writeHead(status, headers).end(body);
  }
}

class Request {
  at = performance.now();

  constructor({ method, url, headers, headersDistinct, socket }, chunks) {
    Object.assign(this, { method, path: url, headers, headersDistinct });
    this.id = headers["webhook-id"];
    this.remotePort = socket.remotePort;
    this.body = Buffer.concat(chunks);
  }

  get text() {
    return this.body.toString();
  }

  get json() {
    return JSON.parse(this.text);
  }
}
