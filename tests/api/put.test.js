import assert from "node:assert/strict";
import { test } from "node:test";

import { startHookhaul, startReceiver } from "../support/index.js";
import { refused } from "./refusal.js";

const { api } = await startHookhaul();
const receiver = await startReceiver();
const plain = { url: receiver.url, subscriptions: [{ event_name: "*" }] };
const timeless = (read) => ({ ...read, updated_at: undefined });
const options = {
  metadata: { team: "billing" },
  channels: ["eu"],
  retry_delays: ["10s", "1h", "24h"],
  retry_jitter: 0.2,
  auto_disable_after: "5d",
  ordered: true,
  order_by: "key",
  http2: true,
};

test("a uid stands for the id, is unique in its app, and is freed", async () => {
  const [app, other] = [await api.createApp(), await api.createApp()];
  const { id } = await app.addEndpoint(receiver.url, { uid: "erp.eu-1" });

  assert.equal((await app.get("/endpoints/erp.eu-1")).id, id);
  assert.equal((await app.post("/endpoints/erp.eu-1/test", { event_name: "a" })).success, true);
  await refused(other, "GET /endpoints/erp.eu-1", undefined, 404);
  await other.addEndpoint(receiver.url, { uid: "erp.eu-1" });
  await refused(app, "POST /endpoints", { ...plain, uid: "erp.eu-1" }, 409, /uid: .*in use/);

  await app.patch("/endpoints/erp.eu-1", { uid: "erp" });
  await refused(app, "GET /endpoints/erp.eu-1", undefined, 404);
  await app.delete("/endpoints/erp");
  assert.notEqual((await app.put("/endpoints/erp", plain)).id, id);
});

test("PUT takes back what GET gave, and resets what is left out", async () => {
  const app = await api.createApp();
  const signing_secret = `whsec_${Buffer.alloc(24, 1).toString("base64")}`;
  const made = await app.put("/endpoints/erp", {
    ...plain,
    ...options,
    signing_secret,
    headers: { Key: "kept" },
  });
  assert.deepEqual(made, { ...made, ...options, uid: "erp" });

  for (const name of ["erp", made.id])
    assert.deepEqual(timeless(await app.put(`/endpoints/${name}`, made)), timeless(made));
  await app.post("/endpoints/erp/test", { event_name: "a" });
  assert.equal(receiver.requests.at(-1).headers.key, "kept");

  const { id, created_at } = made;
  const fresh = await app.addEndpoint(receiver.url);
  assert.deepEqual(
    timeless(await app.put("/endpoints/erp", plain)),
    timeless({ ...fresh, id, created_at, signing_secret, uid: "erp" }),
  );
  await refused(app, "PUT /endpoints/erp", { ...plain, uid: "crm" }, 400, /uid: must be `erp`/);
  await refused(app, "PUT /endpoints/erp", { ...plain, colour: 1 }, 400, /colour/);
  await refused(app, "PUT /endpoints/erp", { url: receiver.url }, 400, /subscriptions/);
});

test("an app's defaults fill what is left out, but not what is null", async () => {
  const { retry_delays, retry_jitter, auto_disable_after } = options;
  const endpoint_defaults = { retry_delays, retry_jitter, auto_disable_after };
  const app = await api.createApp();
  const before = await app.put("/endpoints/old", plain);
  await app.patch("", { endpoint_defaults });

  assert.deepEqual(timeless(await app.put("/endpoints/old", before)), timeless(before));
  const made = await app.put("/endpoints/new", plain);
  assert.deepEqual(made, { ...made, ...endpoint_defaults });
});

test("PUT makes an app, takes it back, and replaces it", async () => {
  const path = "/webhooks/apps/acme";
  const made = await api.put(path, {
    name: "Acme",
    metadata: { plan: "gold" },
    validate_payloads: true,
    is_active: false,
  });
  assert.deepEqual([made.app_slug, made.metadata], ["acme", { plan: "gold" }]);
  assert.deepEqual(timeless(await api.put(path, made)), timeless(made));

  const { metadata, is_active, signing_secret } = await api.put(path, { name: "Acme" });
  assert.deepEqual([metadata, is_active, signing_secret], [{}, true, made.signing_secret]);
  await refused(api, "PUT /webhooks/apps/other", made, 400, /app_slug/);
  await refused(api, "PUT /webhooks/apps/a.b", { name: "A" }, 400, /app_slug/);
  await refused(api, `PUT ${path}`, { name: "A", event_catalog_slug: "none" }, 404, /catalog/);
});

test("PUTs that race all succeed, and make one of each", async () => {
  const race = (path, body) => Promise.all(Array.from({ length: 12 }, () => api.put(path, body)));
  const apps = await race("/webhooks/apps/raced", { name: "Raced" });
  const endpoints = await race("/webhooks/apps/raced/endpoints/erp", plain);

  assert.equal(new Set(apps.map((app) => app.signing_secret)).size, 1);
  assert.equal(new Set(endpoints.map(({ id }) => id)).size, 1);
  assert.equal((await api.list("/webhooks/apps/raced/endpoints")).length, 1);
});

test("a uid that is made and deleted at once never fails on our side", async () => {
  const app = await api.createApp();
  const churn = async (method, path, body) => {
    for (let round = 0; round < 15; round += 1) {
      const { status, text } = await app.request(method, path, { body });
      assert.ok([200, 404, 409].includes(status), text);
    }
  };
  await Promise.all([
    churn("PUT", "/endpoints/erp", plain),
    churn("POST", "/endpoints", { ...plain, uid: "erp" }),
    churn("DELETE", "/endpoints/erp"),
  ]);

  assert.ok((await app.list("/endpoints")).length <= 1);
});

test("an option out of range is refused, with the field and the cause", async () => {
  const app = await api.createApp();
  const { id } = await app.addEndpoint(receiver.url);
  for (const [change, cause] of [
    [{ uid: id }, /uid: must not look like/],
    [{ uid: "a/b" }, /uid: must be 1 to 256/],
    [{ uid: ".." }, /uid: .*dots/],
    [{ metadata: { a: 1 } }, /metadata\.a/],
    [{ metadata: { a: "\0" } }, /metadata: .*NUL/],
    [{ metadata: { a: "x".repeat(4096) } }, /metadata: must be 4096 bytes/],
    [{ channels: ["a", "b,c"] }, /channels\[1\]: must not contain commas/],
    [{ channels: [..."abcdefghijk"] }, /channels: must hold 10/],
    [{ retry_delays: ["1s", "999ms"] }, /retry_delays\[1\]: must be from 1s to 7d/],
    [{ retry_delays: ["8d"] }, /retry_delays\[0\]: must be from 1s to 7d/],
    [{ retry_delays: ["soon"] }, /retry_delays\[0\]: expected a length of time/],
    [{ retry_delays: [] }, /retry_delays: must hold 1 to 32/],
    [{ retry_jitter: 0.6 }, /retry_jitter: must be from 0 to 0.5/],
    [{ auto_disable_after: "0s" }, /auto_disable_after: must be from 1s/],
    [{ order_by: "time" }, /order_by/],
  ]) {
    await refused(app, `PATCH /endpoints/${id}`, change, 400, cause);
  }
  await refused(
    app,
    "PATCH",
    { endpoint_defaults: { retry_jitter: -1 } },
    400,
    /endpoint_defaults\.retry_jitter/,
  );
});
