import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { run, temporaryFolder } from "../support/index.js";

/** The environment in which a process resolves names by these lines of a hosts file. */
export async function resolvingBy(...lines) {
  const file = join(temporaryFolder("hosts"), "hosts");
  writeFileSync(file, lines.map((line) => `${line}\n`).join(""));
  const env = { LD_PRELOAD: "libnss_wrapper.so", NSS_WRAPPER_HOSTS: file };
  const { stderr } = await run("true", [], { env: { ...process.env, ...env } });
  assert.equal(stderr, "", "nss_wrapper is not installed");
  return env;
}
