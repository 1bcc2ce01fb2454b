import { randomBytes } from "node:crypto";

import { Broker } from "./broker.js";
import { run } from "./child.js";
import { onCleanup } from "./cleanup.js";
import { freePort } from "./ports.js";
import { query } from "./postgres.js";
import { hookhaulBinary } from "./programs.js";
import { environment, Role } from "./role.js";

/**
 * An empty database and an AMQP prefix, with no role running yet. They are on the shared servers
 * unless private ones are given. `settings` have no `HOOKHAUL_` prefix; `undefined` unsets one.
 */
export async function install(settings = {}, { postgres, rabbitmq } = {}) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  const serverUrl = postgres?.url ?? sharedServer("TEST_DATABASE_URL");
  const broker = new Broker(rabbitmq?.url ?? sharedServer("TEST_AMQP_URL"), name);
  const databaseUrl = Object.assign(new URL(serverUrl), { pathname: name }).href;
  const installation = new Installation(databaseUrl, broker, settings);

  await query(serverUrl, `CREATE DATABASE ${name}`);
  if (!postgres) onCleanup(() => query(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`));
  if (!rabbitmq) onCleanup(() => broker.removeTopology(installation.delays));
  return installation;
}

/** An installation with `hookhaul all` running and ready, as its `role`, and that role's `api`. */
export async function startHookhaul(settings, servers) {
  const installation = await install(settings, servers);
  const role = await installation.start("all");
  return Object.assign(installation, { role, api: role.api });
}

class Installation {
  /** Every role ever started, ended ones included. */
  roles = [];

  constructor(databaseUrl, broker, settings) {
    Object.assign(this, { databaseUrl, broker });
    this.settings = {
      DATABASE_URL: databaseUrl,
      AMQP_URL: broker.url,
      AMQP_PREFIX: broker.prefix,
      ADMIN_KEY: randomBytes(16).toString("hex"),
      ENCRYPTION_KEY: randomBytes(32).toString("base64"),
      ALLOW_NETWORKS: "127.0.0.0/8,::1/128",
      ...settings,
    };
  }

  /**
   * Starts a role on ports of its own, and waits until it is ready. `options` are a `Child`'s, and
   * `binary` for another than the one under test.
   */
  async start(role, settings, options) {
    return (await this.launch(role, settings, options)).ready();
  }

  /** The same without waiting. `role` may be a whole list of arguments. */
  async launch(role, settings, options) {
    const listeners = {
      LISTEN: `127.0.0.1:${await freePort()}`,
      METRICS_LISTEN: `127.0.0.1:${await freePort()}`,
    };
    const started = new Role(
      [role].flat(),
      { ...listeners, ...this.settings, ...settings },
      options,
    );
    this.roles.push(started);
    return started;
  }

  /** Starts a role that has ended once more, on the same ports. */
  startAgain(role, settings) {
    return this.start(role.args, { ...role.settings, ...settings }, { binary: role.binary });
  }

  /** Runs a command of the binary to its end: `{ code, stdout, stderr }`. */
  async run(args, settings, { binary = hookhaulBinary, ...options } = {}) {
    const env = environment({ ...this.settings, ...settings });
    return run(binary, args, { env, ...options });
  }

  /** Runs a statement in its database, and gives the rows. */
  query(text, values) {
    return query(this.databaseUrl, text, values);
  }

  /** Every retry delay that it has been given. */
  get delays() {
    const given = [this, ...this.roles].map(({ settings }) => settings.RETRY_DELAYS);
    return [...new Set(given.flatMap((delays = "1m,5m,30m,2h") => delays.split(",")))];
  }
}

function sharedServer(variable) {
  const url = process.env[variable];
  if (!url) throw new Error(`${variable} is not set; run the tests through tests/run.sh`);
  return url;
}
