import { connect } from "node:net";

import { freePort, startTcpReceiver } from "../../support/index.js";

/** The network between Hookhaul and a server, for breaking. `url` is the server's, through it. */
export async function startRelay(serverUrl) {
  return new Relay(new URL(serverUrl), await freePort()).start();
}

/** Puts a relay before an installation's database, for the roles that are started afterwards. */
export async function relayDatabase(hookhaul) {
  const relay = await startRelay(hookhaul.databaseUrl);
  hookhaul.settings.DATABASE_URL = relay.url;
  return relay;
}

class Relay {
  links = new Set();
  /** Sees each chunk as `(link, "client" | "server", bytes)` before it is passed on. */
  inspect = () => {};
  /** Milliseconds that each chunk takes, each way. Set it before anything connects. */
  latency = 0;
  #silent = false;

  constructor(target, port) {
    Object.assign(this, { target, port });
    this.url = Object.assign(new URL(target), { port }).href;
  }

  async start() {
    this.listener = await startTcpReceiver((client) => this.#join(client), { port: this.port });
    return this;
  }

  /** Closes every connection, and refuses new ones until `start`. */
  stop() {
    this.listener.close();
  }

  /** Swallows everything, with no word to either side. The connections it catches never recover. */
  silence() {
    this.#silent = true;
    for (const link of this.links) link.silent = true;
  }

  /** New connections work again. */
  restore() {
    this.#silent = false;
  }

  cutAll() {
    for (const link of this.links) link.cut();
  }

  #join(client) {
    const server = connect(this.target.port, this.target.hostname).on("error", () => {});
    const cut = () => {
      this.links.delete(link);
      client.destroy();
      server.destroy();
    };
    const link = { silent: this.#silent, cut };
    this.links.add(link);
    for (const [side, from, to] of [
      ["client", client, server],
      ["server", server, client],
    ]) {
      from.setNoDelay().on("data", (bytes) => {
        this.inspect(link, side, bytes);
        if (link.silent || to.destroyed) return;
        if (this.latency) setTimeout(() => to.write(bytes), this.latency);
        else to.write(bytes);
      });
    }
    client.on("close", cut);
    server.on("close", () => link.silent || client.end());
  }
}
