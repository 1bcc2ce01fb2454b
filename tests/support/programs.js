import { existsSync, readdirSync, realpathSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const PATH = process.env.PATH.split(delimiter);

/** The root of the checkout. */
export const repository = fileURLToPath(new URL("../..", import.meta.url));

/** The binary under test. */
export const hookhaulBinary = resolve(
  process.env.HOOKHAUL_BIN ?? join(repository, "target/debug/hookhaul"),
);

/** The full path of a program on `PATH`. */
export function findProgram(name, folders = PATH) {
  const found = folders.map((folder) => resolve(folder, name)).find(existsSync);
  if (!found) throw new Error(`${name} is not installed; tests/run.sh gets what the tests need`);
  return found;
}

/** `psql`, `pg_dump` and the like, of the same installation as the server. */
export function postgresProgram(name) {
  const root = "/usr/lib/postgresql";
  const versions = existsSync(root) ? readdirSync(root).sort((a, b) => b - a) : [];
  const debian = versions.map((version) => join(root, version, "bin"));
  // What is on PATH may be a link to the installation, with no link to the others beside it.
  return join(dirname(realpathSync(findProgram("initdb", [...PATH, ...debian]))), name);
}

export function rabbitmqProgram(name) {
  // What Debian puts in /usr/sbin are wrappers that only run the system's own node.
  const folders = PATH.filter((folder) => !["/usr/sbin", "/sbin"].includes(folder));
  return join(dirname(findProgram("rabbitmq-server", [...folders, "/usr/lib/rabbitmq/bin"])), name);
}
