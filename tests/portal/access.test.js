import assert from "node:assert/strict";
import { test } from "node:test";

import { Api, eventually, freePort, startHookhaul } from "../support/index.js";
import { formsOf, HIDDEN, makeScene, pagesOf } from "./scene.js";
import { makeLink, Visitor } from "./visitor.js";

const PORTAL_LISTEN = `127.0.0.1:${await freePort()}`;
const hookhaul = await startHookhaul({ PORTAL_LISTEN, PUBLIC_URL: `http://${PORTAL_LISTEN}` });
const { api } = hookhaul;
const [own, other] = await Promise.all([makeScene(api), makeScene(api)]);
const [pages, forms] = [pagesOf(own), formsOf(own)];
const everyForm = Object.values(forms).flat();

const customerOf = async ({ app }, fields) =>
  Visitor.following((await makeLink(api, app, fields)).url);
const makeKey = (scope, slug) => api.post("/keys", { name: "test", scope, app_slug: slug });

async function assertStatus(visitor, method, paths, expected, fields) {
  const state = () =>
    Promise.all(
      [
        "",
        "/endpoints?include_inactive=true",
        "/deliveries",
        "/messages",
        "/deliveries/replay",
      ].map((path) => own.app.get(path)),
    );
  const before = await state();
  for (const path of paths) {
    const { status } = await visitor[method](path, fields);
    assert.equal(status, expected, `${method} ${path}`);
  }
  assert.deepEqual(await state(), before);
}

test("without a session, pages lead to signing in and forms are refused", async () => {
  const stranger = new Visitor(api.url, "hookhaul_session=made-up");
  await assertStatus(stranger, "get", Object.values(pages).flat(), 303);
  await assertStatus(stranger, "post", everyForm, 401, { csrf: "" });
});

test("a form without its token, or with another session's, is refused", async () => {
  const operator = await Visitor.signingIn(api, api.key);
  const another = await (await Visitor.signingIn(api, api.key)).token();
  for (const csrf of ["", another])
    await assertStatus(operator, "post", [...everyForm, "sign-out"], 403, { csrf });

  const fromElsewhere = await new Visitor(api.url).post(
    "sign-in",
    { key: api.key, csrf: "" },
    { "sec-fetch-site": "cross-site" },
  );
  assert.equal(fromElsewhere.status, 403);
});

test("a customer sees their app, and nothing that is the operator's", async () => {
  const customer = await customerOf(own);
  await assertStatus(customer, "get", [...pages.anyone, ...pages.customer], 200);
  await assertStatus(
    customer,
    "get",
    pages.operator.filter((path) => path !== "apps"),
    403,
  );
  await assertStatus(customer, "post", forms.operator, 403);
  assert.equal((await customer.get("apps")).headers.get("location"), `./apps/${own.app.slug}`);
  const asKey = new Api(api.url, customer.setCookie.match(/=(\w+)/)[1]);
  assert.equal((await own.app.via(asKey).request("GET", "/audit")).status, 403);
});

test("a customer reaches nothing of another app, by its slug or by its ids", async () => {
  const customer = await customerOf(other);
  await assertStatus(customer, "get", [...pages.anyone, ...pages.customer], 404);
  await assertStatus(customer, "post", forms.customer, 404);

  const borrowed = { ...own, app: other.app };
  const withIds = (paths) => paths.filter((path) => /\/(ep|evt|dlv|rpl)_/.test(path));
  await assertStatus(customer, "get", withIds(Object.values(pagesOf(borrowed)).flat()), 404);
  const fields = { event_name: "a", since: "2020-01-01" };
  await assertStatus(customer, "post", withIds(formsOf(borrowed).customer), 404, fields);
  const filtered = await customer.get(
    `apps/${other.app.slug}/deliveries?endpoint_id=${own.endpoint}`,
  );
  assert.ok(!filtered.text.includes(own.delivery));
});

test("a read-only link and a read key see no secret, and change nothing", async () => {
  const reader = await Visitor.signingIn(api, (await makeKey("read")).key);
  for (const visitor of [await customerOf(own, { read_only: true }), reader]) {
    await assertStatus(visitor, "post", everyForm, 403);
    await assertStatus(visitor, "get", [...pages.customer, "keys"], 403);
    for (const path of pages.anyone) {
      const { status, text } = await visitor.get(path);
      assert.equal(status, 200);
      for (const secret of [own.app.created.signing_secret, HIDDEN, "hhp_"])
        assert.ok(!text.includes(secret), path);
      assert.equal(text.match(/method="post"/g).length, 1, `${path} offers more than signing out`);
    }
  }
});

test("a key bound to an app sees that app, and a publishing key cannot sign in", async () => {
  const bound = await Visitor.signingIn(api, (await makeKey("admin", other.app.slug)).key);
  const { text } = await bound.get("apps");
  assert.deepEqual([text.includes(other.app.slug), text.includes(own.app.slug)], [true, false]);
  await assertStatus(bound, "get", pages.anyone, 404);

  const { key } = await makeKey("publish");
  assert.equal((await new Visitor(api.url).post("sign-in", { key, csrf: "" })).status, 403);
});

test("a session ends with its link, and with the key that made it", async () => {
  const { url } = await makeLink(api, own.app, { expires_in: 3 });
  const brief = await Visitor.following(url);
  await eventually(async () => !(await brief.isSignedIn()));
  assert.equal((await fetch(url)).status, 401);

  const { id, key } = await makeKey("admin");
  const customer = await Visitor.following((await makeLink(new Api(api.url, key), own.app)).url);
  const operator = await Visitor.signingIn(api, key);
  assert.deepEqual([await customer.isSignedIn(), await operator.isSignedIn()], [true, true]);
  await api.delete(`/keys/${id}`);
  assert.deepEqual([await customer.isSignedIn(), await operator.isSignedIn()], [false, false]);

  const lasting = await customerOf(own);
  const rekeyed = await hookhaul.start("ingest", {
    ADMIN_KEY: "n".repeat(32),
    PORTAL_LISTEN: undefined,
  });
  assert.equal(await new Visitor(rekeyed.url, lasting.setCookie).isSignedIn(), false);
  assert.equal(await lasting.isSignedIn(), true);
});

test("the cookie and the pages are locked down", async () => {
  const customer = await customerOf(own);
  assert.match(customer.setCookie, /; HttpOnly; SameSite=Lax$/);
  for (const path of [pages.anyone[0], "no-such-page"]) {
    const { headers } = await customer.get(path);
    assert.match(
      headers.get("content-security-policy"),
      /^default-src 'none'; .*frame-ancestors 'none'$/,
    );
    assert.doesNotMatch(headers.get("content-security-policy"), /unsafe|\*/);
    assert.equal(headers.get("cache-control"), "no-store");
  }
  assert.ok(!hookhaul.role.stderr.includes(customer.setCookie.match(/=(\w+)/)[1]));
});

test("PORTAL_LISTEN serves JWKS too, and none of the API", async () => {
  const app = own.app.via(new Api(`http://${PORTAL_LISTEN}`, api.key));
  assert.equal((await app.request("GET", "/jwks.json")).status, 200);
  assert.equal((await app.request("GET", "/endpoints")).status, 404);
});

test("nonsense in any field of any form is the visitor's error, never ours", async () => {
  const operator = await Visitor.signingIn(api, api.key);
  const scene = await makeScene(api);
  const names = new Set();
  const paths = Object.values(pagesOf(scene)).flat();
  for (const path of paths) {
    for (const [, name] of (await operator.get(path)).text.matchAll(/ name="([\w.]+)"/g))
      names.add(name);
  }
  names.delete("csrf");

  const keeping = Object.values(formsOf(scene))
    .flat()
    .filter((path) => !path.endsWith("/delete"));
  for (const value of ["\0", "é".repeat(3000), "-1", "9".repeat(30), "{", ""]) {
    const fields = Object.fromEntries([...names].map((name) => [name, value]));
    const query = new URLSearchParams(
      ["search", "offset", "cursor", "event_name", "payload_contains"].map((name) => [
        name,
        value.slice(0, 100),
      ]),
    );
    for (const path of keeping) assert.ok((await operator.post(path, fields)).status < 500, path);
    for (const path of paths)
      assert.ok((await operator.get(`${path}?${query}`)).status < 500, path);
  }
});
