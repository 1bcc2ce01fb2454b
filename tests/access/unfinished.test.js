// On a database that the release before may still be serving.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { assertHas, FAR_AHEAD } from "../api/scenes.js";
import { Api, install, repository } from "../support/index.js";

const hookhaul = await install();
await hookhaul.query(readFileSync(join(repository, "shared/migrations/V1__schema.sql"), "utf8"));
await hookhaul.query("INSERT INTO api_keys VALUES (gen_random_uuid(), 'old', 'read', NULL, $1)", [
  createHash("sha256").update("hh_old").digest(),
]);
const { api } = await hookhaul.start("ingest");

test("a key from before works, and has no prefix", async () => {
  await new Api(api.url, "hh_old").get("/audit");
  assertHas((await api.list("/keys"))[0], { name: "old", prefix: null, expires_at: null });
});

test("what that release would not enforce is refused until the migration is finished", async () => {
  const app = await api.createApp();
  const wanted = [
    [api, "POST /keys", { name: "a", scope: "support" }, /scope/],
    [api, "POST /keys", { name: "a", scope: "read", expires_at: FAR_AHEAD }, /expires_at/],
    [app, "PATCH", { redact_paths: ["card"] }, /redact_paths/],
    [app, "PATCH", { retention: "1d" }, /retention/],
  ];
  for (const [client, route, body, field] of wanted) {
    await refused(client, route, body, 409, field, /hookhaul migrate --finish/);
  }

  assert.equal((await hookhaul.run(["migrate", "--finish"])).code, 0);

  for (const [client, route, body] of wanted) {
    const [method, path = ""] = route.split(" ");
    assert.equal((await client.request(method, path, { body })).status, 200, route);
  }
});
