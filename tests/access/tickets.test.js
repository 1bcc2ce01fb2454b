// A link's ticket as the bearer token of a portal of one's own.
import assert from "node:assert/strict";
import { test } from "node:test";

import { refused } from "../api/refusal.js";
import { NOWHERE } from "../api/scenes.js";
import { startBrowser } from "../portal/browser.js";
import { makeLink } from "../portal/visitor.js";
import { Api, freePort, install, startReceiver } from "../support/index.js";

const blank = { headers: { "content-type": "text/html" }, body: "<p>Ours</p>" };
const [ours, theirs] = [await startReceiver(blank), await startReceiver(blank)];
const PORTAL_LISTEN = `127.0.0.1:${await freePort()}`;
const hookhaul = await install({ PORTAL_LISTEN, CORS_ORIGINS: `${ours.url}/` });
const { api } = await hookhaul.start("ingest");
const app = await api.createApp({ metadata: { risk: "high" } });
const { ticket } = await makeLink(api, app);
const publicUrl = `http://${PORTAL_LISTEN}`;

test("a page at a listed origin manages endpoints with a ticket, and one elsewhere cannot", async () => {
  const page = await (await startBrowser()).newPage();
  const call = (url, method, body) =>
    page.evaluate(
      async ([url, method, body, ticket]) => {
        const headers = { authorization: `Bearer ${ticket}`, "content-type": "application/json" };
        const answer = await fetch(url, { method, headers, body: JSON.stringify(body) });
        return { status: answer.status, body: await answer.json() };
      },
      [url, method, body, ticket],
    );
  const endpoint = { url: NOWHERE, subscriptions: [{ event_name: "*" }] };

  await page.goto(ours.url);
  for (const base of [api.url, publicUrl]) {
    const endpoints = `${base}/webhooks/apps/${app.slug}/endpoints`;
    const { body } = await call(endpoints, "POST", endpoint);
    assert.equal((await call(`${endpoints}/${body.id}`, "DELETE")).status, 200);
    assert.equal((await call(endpoints, "POST", {})).body.code, "invalid_request");
  }
  assert.equal((await call(`${api.url}/api/v1/app/${app.slug}/endpoint`, "GET")).status, 200);

  await page.goto(theirs.url);
  await assert.rejects(call(`${app.url}/endpoints`, "POST", endpoint), /Failed to fetch/);
  assert.deepEqual(await app.list("/endpoints"), []);
});

test("of the app itself, a ticket changes only the emails, and sees no operator's notes", async () => {
  const customer = app.via(new Api(api.url, ticket));
  const emails = { failure_notification_emails: ["ada@acme.example"] };
  assert.deepEqual((await customer.patch("", emails)).metadata, {});
  const secret = `whsec_${Buffer.alloc(24, 2).toString("base64")}`;
  const changes = { name: "Mine", is_active: false, retention: "1s", signing_secret: secret };
  for (const [field, value] of Object.entries({ ...changes, metadata: null })) {
    await refused(customer, "PATCH", { ...emails, [field]: value }, 403);
  }
  assert.deepEqual((await app.get("")).metadata, { risk: "high" });
});

test("the customers' address takes no key, and shares no page of the portal", async () => {
  await refused(app.via(new Api(publicUrl, api.key)), "GET /endpoints", undefined, 401);
  const { headers } = await fetch(`${publicUrl}/portal/sign-in`, { headers: { origin: ours.url } });
  assert.equal(headers.get("access-control-allow-origin"), null);
});

test("a ticket ends with its link", async () => {
  await app.delete("/sessions");
  await refused(app.via(new Api(api.url, ticket)), "GET /endpoints", undefined, 401, /has ended/);
});

test("an origin with a path or a wildcard is refused at start-up", async () => {
  for (const CORS_ORIGINS of ["https://app.example.com/portal", "https://*.example.com"]) {
    const { code, stderr } = await hookhaul.run(["ingest"], { CORS_ORIGINS });
    assert.notEqual(code, 0);
    assert.match(stderr, /CORS_ORIGINS.*no path/);
  }
});
