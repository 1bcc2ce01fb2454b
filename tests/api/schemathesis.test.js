// The guard is on and no dispatcher runs, so no generated URL is ever dialled.
// For a longer run: SCHEMATHESIS_EXAMPLES=500 SCHEMATHESIS_SEED=2 tests/run.sh api/schemathesis.test.js
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { findProgram, install, run, temporaryFolder } from "../support/index.js";
import { LONG_AGO } from "./scenes.js";

const { SCHEMATHESIS_EXAMPLES: examples = "8", SCHEMATHESIS_SEED: seed = "1" } = process.env;

const ingest = await (await install({ ALLOW_NETWORKS: undefined })).start("ingest");
const { api } = ingest;

/** Real things for the paths to name, so that requests get past the 404. */
async function makeThings() {
  const events = [{ name: "invoice.paid", description: "", schema: { type: "object" } }];
  await api.post("/webhooks/event-catalogs", { slug: "fuzzed", name: "Fuzzed", events });
  const app = await api.createApp({ event_catalog_slug: "fuzzed" });
  const endpoint = await app.addEndpoint("https://hooks.test/");
  const event = await app.trigger();
  return {
    APP: app.slug,
    SPARE_APP: (await api.createApp()).slug,
    ENDPOINT: endpoint.id,
    SPARE_ENDPOINT: (await app.addEndpoint("https://hooks.test/")).id,
    EVENT: event.event_id,
    DELIVERY: event.delivery_ids[0],
    TASK: (await app.post("/deliveries/replay", { start_date: LONG_AGO })).task_id,
  };
}

test("generated requests meet no server error, and answers fit the OpenAPI document", async (t) => {
  const config = fileURLToPath(new URL("schemathesis.toml", import.meta.url));
  const args = ["--config-file", config, "run", `${api.url}/openapi.json`];
  const env = { PATH: process.env.PATH, API_KEY: api.key, ...(await makeThings()) };

  const { code, stdout, stderr } = await run(
    findProgram("schemathesis"),
    [...args, "--max-examples", examples, "--seed", seed],
    { cwd: temporaryFolder(), env, timeout: 540_000 },
  );

  assert.equal(code, 0, stdout + stderr);
  t.diagnostic(stdout.match(/\d+ generated.*/)[0]);
  assert.deepEqual(
    ingest.logs.filter(({ level }) => level === "ERROR"),
    [],
  );
});
