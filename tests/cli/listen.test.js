import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { startHookhaul, temporaryFolder } from "../support/index.js";
import { clientOf, jsonLines } from "./client.js";

const { api } = await startHookhaul();
const client = clientOf(api);

async function listen(...args) {
  const listening = client.start(["listen", "--port", "0", ...args]);
  const [, url] = await listening.until(() => listening.stderr.match(/Listening on (\S+)\n/));
  const printed = (count) =>
    listening.until(() => jsonLines(listening.stdout).at(count - 1) ?? false);
  return Object.assign(listening, { url, printed });
}

test("it subscribes, verifies across a rotation, and removes its endpoint", async () => {
  const app = await api.createApp();
  const listening = await listen("--app", app.slug, "--subscribe", "order.*");
  assert.equal((await app.deliver("order.paid", { note: "\u009b2J" })).status, "delivered");
  await app.post("/rotate-secret", { overlap_seconds: 0 });
  await app.post("/rotate-key", { overlap_seconds: 0 });
  assert.equal((await app.deliver("order.sent")).status, "delivered");

  assert.equal((await listening.stop("SIGINT")).code, 0);
  assert.equal(listening.stdout.match(/verified \(standard, jwt\)/g).length, 2);
  assert.ok(listening.stdout.includes('{"note":"\\u009b2J"}'));
  assert.deepEqual(await app.list("/endpoints", { include_inactive: true }), []);
});

for (const [scheme, argumentsFor] of Object.entries({
  standard: ({ signing_secret: secret }) => ["--secret", secret],
  jwt: ({ application_public_key_pem: pem }) => {
    const file = join(temporaryFolder(), "key.pem");
    writeFileSync(file, pem);
    return ["--public-key", file];
  },
})) {
  test(`given the ${scheme} key, it refuses another app and a changed body`, async () => {
    const [app, other] = [await api.createApp(), await api.createApp()];
    const listening = await listen("--json", "--status", "202", ...argumentsFor(app.created));
    await Promise.all([app, other].map((each) => each.addEndpoint(listening.url)));

    assert.equal((await app.deliver()).http_status_code, 202);
    const { verified, headers, body } = await listening.printed(1);
    assert.deepEqual(verified, [scheme]);
    assert.equal((await other.deliver()).http_status_code, 401);

    const post = async (text) =>
      (await fetch(listening.url, { method: "POST", headers, body: text })).status;
    assert.equal(await post(body), 202);
    assert.equal(await post(body.replace("order", "ORDER")), 401);
  });
}
