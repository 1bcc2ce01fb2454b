// The source is a second Hookhaul, behind a proxy that limits and records what is asked of it.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Page, shell } from "../docs/page.js";
import { startHookhaul, startReceiver } from "../support/index.js";
import { clientOf, customer, ids, newSecret, SUCCESS, verified, wireOf } from "./scene.js";

const [source, target] = await Promise.all([startHookhaul(), startHookhaul()]);
const [there, here] = [clientOf(source.api), clientOf(target.api)];
const proxy = await startReceiver(async ({ method, path, headers }) => {
  if (proxy.requests.length === 2) return { status: 429, headers: { "retry-after": "2" } };
  const key = headers.authorization.split(" ")[1];
  const { status, text } = await source.api.request(method, path, { key });
  return { status, body: text };
});
const bring = (token = source.api.key, url = proxy.url) =>
  target.run(["import", "svix", "--from-url", url, "--from-token", token], {
    URL: target.api.url,
    API_KEY: target.api.key,
  });

const secret = newSecret();
await there.eventType.create({ name: "invoice.paid", description: "Paid", groupName: "Billing" });
const scene = await customer(source.api, {
  uid: "main",
  secret,
  filterTypes: ["invoice.paid"],
  metadata: { team: "billing" },
  throttleRate: 20,
  headers: { "X-Tenant": "acme", "X-Api-Key": "hidden" },
});
const { app, endpoint, receiver } = scene;
const code = "function handler(webhook) { webhook.payload.seen = true; return webhook; }";
await there.endpoint.patchTransformation(app.id, endpoint.id, { code, enabled: true });
const sent = await Promise.all(Array.from({ length: 12 }, () => scene.send({ tags: ["t"] })));
for (const message of sent) await scene.reaches(message, SUCCESS);
const operator = await startReceiver();
const operational = await there.operationalWebhookEndpoint.create({ url: operator.url });

test("the manual's command only reads, waits out a 429, and names what the API hides", async () => {
  const variables = { SVIX_SERVER_URL: proxy.url, SVIX_TOKEN: source.api.key };
  const printed = await shell(
    new Page("moving-from-svix.md").sample("From the API"),
    target,
    variables,
  );
  assert.match(printed, new RegExp(`${endpoint.id}.*hides the value of its header \`X-Api-Key\``));
  assert.deepEqual([...new Set(proxy.requests.map(({ method }) => method))], ["GET"]);
  const [, limited, repeated] = proxy.requests;
  assert.equal(repeated.path, limited.path);
  assert.ok(repeated.at - limited.at >= 1990);
  assert.deepEqual(await target.query("SELECT FROM work UNION ALL SELECT FROM outbox"), []);
  assert.deepEqual([receiver.requests.length, operator.requests.length], [12, 0]);
});

test("both sides then give the same answers", async () => {
  const A = `/app/${app.id}`;
  for (const path of [
    "/app",
    "/event-type?with_content=true",
    "/operational-webhook/endpoint",
    `/operational-webhook/endpoint/${operational.id}/secret`,
    `${A}/endpoint`,
    `${A}/endpoint/main/transformation`,
    `${A}/endpoint/main/msg`,
    `${A}/attempt/endpoint/main`,
    `${A}/msg?tag=t`,
  ]) {
    assert.deepEqual(await wireOf(target.api).get(path), await wireOf(source.api).get(path), path);
  }
});

test("a hidden header that is set here survives the next run, which brings a new secret", async () => {
  await here.endpoint.patchHeaders(app.id, "main", { headers: { "X-Api-Key": "typed again" } });
  const next = newSecret();
  await there.endpoint.rotateSecret(app.id, "main", { key: next });
  const late = await there.application.create({ name: "Late" });
  const { code, stdout } = await bring();
  assert.equal(code, 0);
  assert.doesNotMatch(stdout, /X-Api-Key/);
  assert.deepEqual(ids(await here.application.list()), [app.id, late.id]);

  await here.message.create(app.uid, { eventType: "invoice.paid", payload: {} });
  const request = (await receiver.received(13))[12];
  for (const key of [secret, next]) assert.deepEqual(verified(request, key), { seen: true });
  assert.deepEqual(
    [request.headers["x-tenant"], request.headers["x-api-key"]],
    ["acme", "typed again"],
  );
});

test("a wrong token or address is named", async () => {
  const [token, address] = [
    await bring("wrong"),
    await bring("any", (await startReceiver(404)).url),
  ];
  assert.match(token.stderr, /Svix refused GET \/event-type/);
  assert.match(address.stderr, /check --from-url/);
  assert.deepEqual([token.code, address.code], [3, 4]);
});
