// Until the upgrade is finished, what either release changes holds for the other.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { assertHas, LONG_AGO, replayed } from "../api/scenes.js";
import {
  Api,
  eventually,
  hookhaulBinary,
  install,
  startReceiver,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { assertSameAnswers, readEverything } from "./answers.js";
import { assertContained } from "./contained.js";
import { finish, stopCleanly } from "./database.js";
import { newSecret, oddEvent, oddSubscriptions } from "./old-database.js";
import { previous } from "./releases.js";

const BINARIES = { old: previous.binary, new: hookhaulBinary };

/** `editor` runs ingest alone, so whatever is sent is sent by `other`. */
async function sideBySide(editorName, otherName) {
  const hookhaul = await install({ RETRY_DELAYS: "1h" });
  const roles = {};
  for (const [name, binary] of Object.entries(BINARIES)) {
    roles[name] = await hookhaul.start(name === editorName ? "ingest" : "all", {}, { binary });
  }
  return { hookhaul, roles, editor: roles[editorName].api, other: roles[otherName].api };
}

const APP_CHANGES = {
  name: "Renamed",
  description: "Größe",
  failure_notification_emails: ["ops@example.com"],
  signature_schemes: ["standard"],
  endpoint_defaults: { body_format: "raw", retry_on: "any_failure", max_retries: 3 },
};
const ENDPOINT_CHANGES = {
  description: "Changed",
  body_format: "raw",
  retry_on: "any_failure",
  max_retries: 9,
  timeout_seconds: 11,
  max_concurrency: 3,
  rate_limit_config: { max_requests: 50, duration_ms: 100 },
};

for (const [editorName, otherName] of [
  ["old", "new"],
  ["new", "old"],
]) {
  test(`what the ${editorName} release changes, the ${otherName} one shows and obeys`, async () => {
    const { hookhaul, roles, editor, other } = await sideBySide(editorName, otherName);
    const receiver = await startReceiver();
    const app = await editor.createApp();
    const seen = app.via(other);
    const path = `/endpoints/${(await app.addEndpoint(`${receiver.url}/first`)).id}`;
    /** Waits until a delivery by the other release passes `check`. */
    const sends = (check) =>
      eventually(async () => {
        await seen.finished((await seen.post("/trigger", oddEvent())).delivery_ids[0]);
        check(receiver.requests.at(-1));
      });
    await sends((request) => verifyJwt(request, app.created.application_public_key_pem));

    const { signing_secret: rotated } = await app.post("/rotate-secret");
    const { application_public_key_pem: publicKey } = await app.post("/rotate-key");
    await sends((request) => {
      for (const secret of [app.created.signing_secret, rotated]) verifyStandard(request, secret);
      verifyJwt(request, publicKey);
    });

    const secret = newSecret();
    await app.patch("", APP_CHANGES);
    await app.patch(path, {
      ...ENDPOINT_CHANGES,
      signing_secret: secret,
      url: `${receiver.url}/second`,
      headers: { "X-Token": "sealed" },
    });
    await app.patch(path, `{${oddSubscriptions}}`);
    assertContained(APP_CHANGES, await seen.get(""));
    assertHas(await seen.get(path), ENDPOINT_CHANGES);
    assertHas(await seen.post("/trigger", oddEvent("{}")), { filtered_count: 1 });
    // An edit of one field by the other release must keep all the rest.
    await seen.patch(path, { max_concurrency: null, rate_limit_config: null, ordered: true });
    assertHas(await app.get(path), {
      ...ENDPOINT_CHANGES,
      max_concurrency: null,
      rate_limit_config: null,
      ordered: true,
    });
    await sends((request) => {
      assertHas(request, { path: "/second" });
      assertHas(request.headers, { "x-token": "sealed", "x-wildo-webhook-signature": undefined });
      assert.equal(request.json.z, 1);
      verifyStandard(request, secret);
    });

    await app.patch(path, { is_active: false });
    assert.deepEqual((await seen.post("/trigger", oddEvent())).delivery_ids, []);
    const recovery = await app.post(`${path}/recover`, { since: LONG_AGO });
    assertHas(await replayed(seen, recovery), { replayed_count: 1 });
    assertHas(await app.post(`${path}/test`, { event_name: "ping", payload: {} }), {
      success: true,
    });

    const removed = await app.addEndpoint(receiver.url);
    await app.delete(`/endpoints/${removed.id}`);
    assert.equal((await seen.request("GET", `/endpoints/${removed.id}`)).status, 404);
    const gone = await editor.createApp();
    await gone.delete("");
    assert.equal((await gone.via(other).request("GET", "")).status, 404);
    const { key } = await editor.post("/keys", { name: "reader", scope: "read" });
    await app.via(new Api(other.url, key)).get("");

    // Last, the whole of it, which must also come through the finish.
    const uncounted = "SELECT FROM outbox UNION ALL SELECT FROM tallies";
    await eventually(async () => (await hookhaul.query(uncounted)).length === 0);
    const answers = await readEverything(roles.old.api);
    await assertSameAnswers(roles.new.api, answers);
    await stopCleanly(roles.old);
    await finish(hookhaul);
    await assertSameAnswers(roles.new.api, answers);
    await stopCleanly(roles.new);
  });

  test(`what the ${editorName} release reseals, the ${otherName} one opens`, async () => {
    const { hookhaul, roles, editor, other } = await sideBySide(editorName, otherName);
    const receiver = await startReceiver();
    const apps = [await editor.createApp(), await other.createApp()];
    for (const app of apps)
      await app.addEndpoint(receiver.url, { headers: { "X-Token": "sealed" } });
    await stopCleanly(roles.old, roles.new);

    const key = randomBytes(32).toString("base64");
    const both = { ENCRYPTION_KEY: `${key},${hookhaul.settings.ENCRYPTION_KEY}` };
    const { code, stderr } = await hookhaul.run(["reseal"], both, { binary: BINARIES[editorName] });
    assert.equal(code, 0, stderr);

    const role = await hookhaul.startAgain(roles[otherName], { ENCRYPTION_KEY: key });
    for (const app of apps) {
      await app.via(role.api).deliver();
      verifyStandard(receiver.requests.at(-1), app.created.signing_secret);
      assert.equal(receiver.requests.at(-1).headers["x-token"], "sealed");
    }
    await stopCleanly(role);
  });
}
