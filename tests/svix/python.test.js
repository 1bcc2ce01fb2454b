import { join } from "node:path";
import { test } from "node:test";

import { findProgram, outputOf, repository, startHookhaul } from "../support/index.js";

const { api } = await startHookhaul();

test("Svix's Python library, of its second major version, does a sender's work", async () => {
  const env = { SVIX_SERVER_URL: api.url, SVIX_TOKEN: api.key };
  await outputOf(findProgram("svix-python"), [join(repository, "tests/svix/sender.py")], { env });
});
