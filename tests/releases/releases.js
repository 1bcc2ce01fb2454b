// The releases that the code under test must get on with. tests/run.sh builds their binaries.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { outputOf, repository, temporaryFolder } from "../support/index.js";

/** The format of a database that the code under test has made or finished. */
export const FORMAT = 2;

class Release {
  constructor(line) {
    const [commit, format] = line.split(" ");
    Object.assign(this, { commit, name: commit.slice(0, 7), format: Number(format) });
  }

  /** Give it as `{ binary }` to an installation's `start`, `launch` or `run`. */
  get binary() {
    const variable = `HOOKHAUL_BIN_${this.name}`;
    if (process.env[variable]) return resolve(process.env[variable]);
    throw new Error(`${variable} is not set; run the tests through tests/run.sh`);
  }

  /** Copies a file or folder out of its source, and gives the copy's path. */
  async checkOut(path) {
    const folder = temporaryFolder("release");
    const archive = join(folder, "source.tar");
    await outputOf("git", ["archive", "--output", archive, this.commit, path], { cwd: repository });
    await outputOf("tar", ["-xf", archive], { cwd: folder });
    return join(folder, path);
  }
}

export const releases = readFileSync(new URL("releases.txt", import.meta.url), "utf8")
  .match(/^\w.*/gm)
  .map((line) => new Release(line));

/** The one that must be able to run beside the code under test. */
export const previous = releases.at(-1);

/** The three roles of one binary. Its dispatcher signs in a header of its own, for `sentBy`. */
export function startRoles(hookhaul, binary) {
  const settings = { JWT_HEADER: `x-sender-${randomUUID()}` };
  const names = ["ingest", "dispatcher", "scheduler"];
  return Promise.all(names.map((name) => hookhaul.start(name, settings, { binary })));
}
