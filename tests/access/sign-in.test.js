import assert from "node:assert/strict";
import { test } from "node:test";

import { generateKeyPair } from "jose";

import { appWithEndpoint, assertHas } from "../api/scenes.js";
import { openTab, startBrowser } from "../portal/browser.js";
import { makeLink, Visitor } from "../portal/visitor.js";
import { freePort, startHookhaul } from "../support/index.js";
import { CLIENT, startProvider, visitProvider } from "./provider.js";

const [LISTEN, PORTAL_LISTEN] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
const provider = await startProvider([`http://${LISTEN}/portal/oidc-callback`], {
  root: ["staff", "helpdesk", "platform"],
  helper: ["staff", "helpdesk"],
  reader: ["staff"],
  outsider: ["sales"],
});
const hookhaul = await startHookhaul({
  LISTEN,
  PORTAL_LISTEN,
  PUBLIC_URL: `http://${PORTAL_LISTEN}`,
  PORTAL_LISTEN_OPERATORS: "false",
  OIDC_ISSUER: `${provider.issuer}/`,
  OIDC_CLIENT_ID: CLIENT.id,
  OIDC_CLIENT_SECRET: CLIENT.secret,
  OIDC_ADMIN_GROUPS: "platform",
  OIDC_SUPPORT_GROUPS: "helpdesk, night shift",
  OIDC_READ_GROUPS: "staff",
});
const { api } = hookhaul;
const { app } = await appWithEndpoint(api);

async function comeBack({ callback, cookie }) {
  const answer = await fetch(callback, { redirect: "manual", headers: { cookie } });
  const session = answer.headers.getSetCookie().find((line) => line.startsWith("hookhaul_session"));
  return { status: answer.status, text: await answer.text(), session };
}

async function signIn(login) {
  const { status, text, session } = await comeBack(await visitProvider(api.url, login));
  assert.equal(status, 303, text);
  return new Visitor(api.url, session);
}

async function assertRefused(returning, cause) {
  const { status, text, session } = await comeBack(returning);
  assert.deepEqual([status, session], [403, undefined], text);
  assert.match(text, cause);
}

const anotherIngest = (settings) =>
  freePort().then((port) =>
    hookhaul.start("ingest", {
      LISTEN: `127.0.0.1:${port}`,
      PORTAL_LISTEN: undefined,
      ...settings,
    }),
  );

test("in a browser, an operator signs in, lands where they were going, and is named in the log", async () => {
  const tab = await openTab(await startBrowser());
  await tab.page.goto(`${api.url}/portal/apps/${app.slug}/settings`);
  await tab.follow("Sign in with SSO");
  await tab.page.getByLabel("Login").fill("root");
  await tab.press("Continue");
  await tab.fill({ Description: "Changed by a person" });
  await tab.press("Save app");

  await tab.follow("Audit log");
  await tab.shows("Changed by a person");
  await tab.shows("root@example.com");
  await tab.assertAccessible();
  const [entry] = await app.list("/audit", { action: "app.updated" });
  assert.deepEqual(entry.actor, { type: "user", id: "root", name: "root@example.com" });

  await tab.press("Sign out");
  await tab.page.goto(`${api.url}/portal/apps`);
  assert.match(tab.page.url(), /sign-in/);
  tab.assertNoFaults();
});

test("the best group gives the scope", async () => {
  const pages = ["apps", `apps/${app.slug}/replays/new`, "keys"];
  const expected = { root: [200, 200, 200], helper: [200, 200, 403], reader: [200, 403, 403] };
  for (const [login, statuses] of Object.entries(expected)) {
    const operator = await signIn(login);
    const answers = await Promise.all(pages.map((page) => operator.get(page)));
    assert.deepEqual(
      answers.map(({ status }) => status),
      statuses,
      login,
    );
  }
  const [{ changes }] = await api.list("/audit", { action: "operator.signed_in", actor: "helper" });
  assert.equal(changes.scope.to, "support");
});

test("no matching group is no entry, and the log has it", async () => {
  await assertRefused(await visitProvider(api.url, "outsider"), /in no group that may sign in/);
  await assertRefused(await visitProvider(api.url, "groupless"), /sent no claim .*groups/);
  const [entry] = await api.list("/audit", { actor: "outsider@example.com" });
  assertHas(entry, { action: "operator.sign_in_refused" });
});

test("a wrong state, issuer or code is refused with the cause", async () => {
  const spoilt = { state: /its state is not/, iss: /wrong issuer/, code: /invalid_grant/ };
  for (const [parameter, cause] of Object.entries(spoilt)) {
    const returning = await visitProvider(api.url, "root");
    returning.callback.searchParams.set(parameter, "another");
    await assertRefused(returning, cause);
  }
  await assertRefused(
    await visitProvider(api.url, "unwilling"),
    /access_denied \(the user said no/,
  );
});

test("a sign-in ends once, and only in the browser that began it", async () => {
  const [mine, theirs] = [
    await visitProvider(api.url, "root"),
    await visitProvider(api.url, "root"),
  ];
  assert.equal(mine.asked.searchParams.get("code_challenge_method"), "S256");
  await assertRefused({ ...mine, cookie: "" }, /its state is not/);
  await assertRefused({ ...mine, cookie: theirs.cookie }, /its state is not/);

  assert.equal((await comeBack(mine)).status, 303);
  await assertRefused(mine, /invalid_grant/);
});

test("an ID token with anything wrong in it is refused with the cause", async (t) => {
  t.after(() => (provider.spoil = undefined));
  const now = Math.floor(Date.now() / 1000);
  const spoilt = [
    [{ claims: { nonce: "another" } }, /wrong nonce/],
    [{ claims: { nonce: undefined } }, /wrong nonce/],
    [{ claims: { aud: "another" } }, /wrong audience/],
    [{ claims: { aud: [CLIENT.id, "another"], azp: "another" } }, /wrong audience/],
    [{ claims: { iss: "http://127.0.0.1:9" } }, /wrong issuer/],
    [{ claims: { exp: now - 60 } }, /has expired/],
    [{ claims: { exp: undefined } }, /lacks the claim .*exp/],
    [{ claims: { sub: "reader" } }, /another user/],
    [{ key: (await generateKeyPair("RS256")).privateKey }, /signature|not signed/],
  ];
  for (const [spoil, cause] of spoilt) {
    provider.spoil = spoil;
    await assertRefused(await visitProvider(api.url, "root"), cause);
  }
  provider.spoil = {};
  await signIn("root");
});

test("a session is no bearer token, works on every replica, and ends when the groups change", async () => {
  const { setCookie } = await signIn("root");
  const key = setCookie.match(/=(\w+)/)[1];
  assert.equal((await api.request("GET", "/webhooks/apps", { key })).status, 401);

  const [same, changed] = await Promise.all([
    anotherIngest(),
    anotherIngest({ OIDC_ADMIN_GROUPS: "security" }),
  ]);
  assert.equal(await new Visitor(same.url, setCookie).isSignedIn(), true);
  assert.equal(await new Visitor(changed.url, setCookie).isSignedIn(), false);
});

test("settings that can have no effect are warned of", async () => {
  const unset = ["ADMIN", "SUPPORT", "READ"].map((scope) => [`OIDC_${scope}_GROUPS`, undefined]);
  const ingest = await anotherIngest(Object.fromEntries(unset));
  await ingest.logged(/nobody can sign in by OpenID Connect/);
  await ingest.logged(/PORTAL_LISTEN_OPERATORS keeps nobody out/);
});

test("the customers' address lets in links, and no operator by any way", async () => {
  const origin = `http://${PORTAL_LISTEN}`;
  const customer = await Visitor.following((await makeLink(api, app)).url);
  assert.deepEqual([customer.origin, await customer.isSignedIn()], [origin, true]);

  const stranger = new Visitor(origin);
  assert.doesNotMatch((await stranger.get("sign-in")).text, /<form|SSO/);
  assert.equal((await stranger.post("sign-in", { key: api.key, csrf: "" })).status, 403);
  for (const page of ["oidc-sign-in", "oidc-callback"]) {
    assert.equal((await stranger.get(page)).status, 403);
  }
  for (const { setCookie } of [await signIn("root"), await Visitor.signingIn(api, api.key)]) {
    assert.equal(await new Visitor(origin, setCookie).isSignedIn(), false);
    const token = setCookie.match(/=(\w+)/)[1];
    assert.equal((await stranger.get(`enter?ticket=${token}`)).status, 401);
    const seated = new Visitor(origin, `hookhaul_session_operator-0123456789=${token}`);
    assert.equal((await seated.get("s/operator-0123456789/apps")).status, 303);
    const atHome = new Visitor(api.url, seated.setCookie);
    assert.equal((await atHome.get("s/operator-0123456789/apps")).status, 200);
  }
});

test("a provider that is down stops only new sign-ins through it", async () => {
  const [operator, returning] = [await signIn("root"), await visitProvider(api.url, "root")];
  provider.stop();

  const { status, text } = await comeBack(returning);
  assert.equal(status, 503);
  assert.match(text, /identity provider.*cannot be reached/);
  const started = await anotherIngest();
  assert.match((await new Visitor(started.url).get("oidc-sign-in")).text, /cannot be reached/);
  assert.equal(await operator.isSignedIn(), true);
  assert.equal(await (await Visitor.signingIn(started, api.key)).isSignedIn(), true);
  assert.equal((await app.via(started.api).deliver()).status, "delivered");
  assert.ok(!hookhaul.role.output.includes(CLIENT.secret));
});
