import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import {
  Child,
  findProgram,
  freePort,
  query,
  repository,
  temporaryFolder,
} from "../support/index.js";
import { unprivilegedOwner } from "../support/postgres.js";
import { at } from "./servers.js";

const manual = readFileSync(join(repository, "docs/database.md"), "utf8");
const [CONNECT_QUERY] = manual.match(/connect_query='.*'/);

/** A PgBouncer before one database, set up as the manual says for `mode`. Gives the URL through it. */
export async function startPgbouncer(databaseUrl, mode) {
  const { hostname, port, username, password, pathname } = new URL(databaseUrl);
  const login = `user=${username} ${password && `password=${password}`}`;
  const [folder, listener] = [temporaryFolder("pgbouncer"), { port: await freePort() }];
  const config = [
    "[databases]",
    `${pathname.slice(1)} = host=${hostname} port=${port} ${login} ${mode === "transaction" ? CONNECT_QUERY : ""}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${listener.port}`,
    "unix_socket_dir =",
    "auth_type = any",
    `pool_mode = ${mode}`,
    "max_prepared_statements = 200",
    // Far fewer than there are clients, taken in turn, so that none keeps getting the same.
    ...(mode === "transaction"
      ? ["default_pool_size = 5", "server_round_robin = 1"]
      : ["default_pool_size = 50"]),
  ];
  writeFileSync(join(folder, "pgbouncer.ini"), config.join("\n") + "\n");
  chmodSync(folder, 0o755);
  const options = { cwd: folder, ...unprivilegedOwner() };
  const pgbouncer = new Child(findProgram("pgbouncer"), ["pgbouncer.ini"], options);
  const url = at(databaseUrl, listener);
  await pgbouncer.until(() => query(url, "SELECT 1"));
  return url;
}
