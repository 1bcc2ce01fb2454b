import { execFileSync } from "node:child_process";
import { chownSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import pg from "pg";

import { Child, outputOf } from "./child.js";
import { temporaryFolder } from "./cleanup.js";
import { eventually } from "./eventually.js";
import { freePort } from "./ports.js";
import { postgresProgram } from "./programs.js";
import { Server } from "./server.js";

/**
 * A PostgreSQL of one's own. `config` holds server settings, and `files` (name to content) are put
 * in its data folder: certificates, or a `pg_hba.conf`.
 */
export async function startPostgres({ config = {}, files = {} } = {}) {
  return new Postgres(await freePort(), config, files).start();
}

/** Runs one statement on a connection of its own, and gives the rows. */
export async function query(url, text, values) {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 30_000 });
  // The pending call fails too, which is where a lost connection is reported.
  client.on("error", () => {});
  try {
    await client.connect();
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

class Postgres extends Server {
  #folder = temporaryFolder("postgres");
  #owner = unprivilegedOwner();
  #primary;

  constructor(port, config, files, primary) {
    super();
    this.#primary = primary;
    Object.assign(this, { port, config, files });
    this.url = `postgres://postgres@127.0.0.1:${port}/postgres`;
    this.data = join(this.#folder, "data");
    this.#handOver(this.#folder);
  }

  async launch() {
    const options = { ...this.#owner, cwd: this.#folder, env: { PATH: process.env.PATH } };
    if (!existsSync(this.data)) {
      await (this.#primary ? this.#copyPrimary(options) : this.#initialise(options));
    }
    const settings = Object.entries({
      port: this.port,
      listen_addresses: "127.0.0.1",
      unix_socket_directories: "",
      max_connections: 300,
      // Unlike the default kind, these go with the folder when the server is killed.
      dynamic_shared_memory_type: "mmap",
      ...this.config,
    }).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    return new Child(postgresProgram("postgres"), ["-D", this.data, ...settings], options);
  }

  probe() {
    return query(this.url, "SELECT 1");
  }

  /** A server that follows this one. If it is `synchronous`, commits wait for it from now on. */
  async startStandby({ config = {}, synchronous = false } = {}) {
    const standby = await new Postgres(await freePort(), config, {}, this).start();
    if (synchronous) {
      await query(this.url, "ALTER SYSTEM SET synchronous_standby_names = '*'");
      await query(this.url, "SELECT pg_reload_conf()");
      const inStep = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
      await eventually(async () => (await query(this.url, inStep)).length > 0, { what: inStep });
    }
    return standby;
  }

  /** Makes a standby the primary, and returns as soon as it takes writes. */
  async promote() {
    await query(this.url, "SELECT pg_promote(wait => false)");
    const promoted = "SELECT WHERE NOT pg_is_in_recovery()";
    await eventually(async () => (await query(this.url, promoted)).length > 0, { what: promoted });
  }

  /** A clean shutdown that does not wait for clients to leave. */
  async stop() {
    await this.child.stop("SIGINT");
  }

  /** Kills it and removes its data; `start` then gives an empty server. */
  async wipe() {
    await this.kill();
    rmSync(this.data, { recursive: true });
  }

  /** Unlike SIGKILL, an immediate shutdown gives its shared memory back. */
  discard() {
    this.thaw();
    return this.child.stop("SIGQUIT");
  }

  async #initialise(options) {
    const flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"];
    await outputOf(postgresProgram("initdb"), [...flags, "--no-sync", this.data], options);
    for (const [name, content] of Object.entries(this.files)) {
      writeFileSync(join(this.data, name), content, { mode: 0o600 });
      this.#handOver(join(this.data, name));
    }
  }

  #copyPrimary(options) {
    const flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
    const places = ["--dbname", this.#primary.url, "--pgdata", this.data];
    return outputOf(postgresProgram("pg_basebackup"), [...flags, ...places], options);
  }

  #handOver(path) {
    if (this.#owner) chownSync(path, this.#owner.uid, this.#owner.gid);
  }
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export function unprivilegedOwner() {
  if (process.getuid() !== 0) return null;
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: id("-u"), gid: id("-g") };
}
