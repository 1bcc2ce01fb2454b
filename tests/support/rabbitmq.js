import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

import amqp from "amqplib";

import { Child, outputOf } from "./child.js";
import { temporaryFolder } from "./cleanup.js";
import { freePort } from "./ports.js";
import { findProgram, rabbitmqProgram } from "./programs.js";
import { Server } from "./server.js";

const LOOPBACK_ONLY = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false";
const NO_BUSY_WAITING = "+sbwt none +sbwtdcpu none +sbwtdio none";

// The nodes of one test file share a cookie and a name server, so that they can form a cluster.
const cookie = randomBytes(16).toString("hex");
let nameServer;

/** A RabbitMQ of one's own, called `<name>@localhost`. `config` holds `rabbitmq.conf` settings. */
export async function startRabbitmq({ name, config = {} } = {}) {
  const ports = {
    amqp: await freePort(),
    distribution: await freePort(),
    nameServer: await (nameServer ??= startNameServer()),
  };
  return new Rabbitmq(name ?? `rabbit${ports.amqp}`, ports, config).start();
}

class Rabbitmq extends Server {
  #folder = temporaryFolder("rabbitmq");
  #ports;

  constructor(name, ports, config) {
    super();
    this.#ports = ports;
    this.config = config;
    this.node = `${name}@localhost`;
    this.port = ports.amqp;
    this.url = `amqp://guest:guest@127.0.0.1:${this.port}/%2f`;
    this.data = join(this.#folder, "data");
    writeFileSync(join(this.#folder, ".erlang.cookie"), cookie, { mode: 0o600 });
    writeFileSync(join(this.#folder, "enabled_plugins"), "[].");
  }

  launch() {
    const settings = Object.entries({
      "listeners.tcp.1": `127.0.0.1:${this.port}`,
      "distribution.listener.interface": "127.0.0.1",
      ...this.config,
    }).map(([name, value]) => `${name} = ${value}\n`);
    writeFileSync(join(this.#folder, "rabbitmq.conf"), settings.join(""));
    return new Child(rabbitmqProgram("rabbitmq-server"), [], this.#options());
  }

  async probe() {
    const connection = await amqp.connect(this.url, { timeout: 10_000 });
    await connection.close();
  }

  async stop() {
    await this.child.stop();
  }

  /** Kills it and removes its data; `start` then gives an empty broker. */
  async wipe() {
    await this.kill();
    rmSync(this.data, { recursive: true });
  }

  /** Runs `rabbitmqctl` against this node, and gives its output. */
  ctl(...args) {
    return this.tool("rabbitmqctl", ...args);
  }

  /** The same for `rabbitmq-queues` and `rabbitmq-diagnostics`. */
  async tool(program, ...args) {
    const port = await freePort();
    const range = { RABBITMQ_CTL_DIST_PORT_MIN: port, RABBITMQ_CTL_DIST_PORT_MAX: port };
    return outputOf(rabbitmqProgram(program), ["--quiet", ...args], this.#options(range));
  }

  #options(more) {
    const inFolder = (name) => join(this.#folder, name);
    const env = {
      PATH: searchPath().join(delimiter),
      HOME: this.#folder,
      LANG: "C.UTF-8",
      ERL_CRASH_DUMP_SECONDS: 0,
      ERL_EPMD_ADDRESS: "127.0.0.1",
      ERL_EPMD_PORT: this.#ports.nameServer,
      RABBITMQ_NODENAME: this.node,
      RABBITMQ_DIST_PORT: this.#ports.distribution,
      RABBITMQ_CONFIG_FILE: inFolder("rabbitmq.conf"),
      RABBITMQ_CONF_ENV_FILE: inFolder("rabbitmq-env.conf"),
      RABBITMQ_ADVANCED_CONFIG_FILE: inFolder("advanced.config"),
      RABBITMQ_ENABLED_PLUGINS_FILE: inFolder("enabled_plugins"),
      RABBITMQ_PID_FILE: inFolder("pid"),
      RABBITMQ_MNESIA_BASE: this.data,
      RABBITMQ_LOG_BASE: this.#folder,
      RABBITMQ_LOGS: "-",
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `${LOOPBACK_ONLY} ${NO_BUSY_WAITING}`,
      RABBITMQ_CTL_ERL_ARGS: `${LOOPBACK_ONLY} ${NO_BUSY_WAITING}`,
      ...more,
    };
    return { cwd: this.#folder, env };
  }
}

/** Left to itself, Erlang would start an `epmd` that outlives the tests. */
async function startNameServer() {
  const port = await freePort();
  const program = findProgram("epmd", searchPath());
  const epmd = new Child(program, ["-address", "127.0.0.1", "-port", port]);
  await epmd.until(() => outputOf(program, ["-port", port, "-names"]));
  return port;
}

/** The broker's scripts call plain `erl`, which must be the one installed with them. */
function searchPath() {
  return [dirname(rabbitmqProgram("rabbitmq-server")), ...process.env.PATH.split(delimiter)];
}
