import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Api,
  freePort,
  startHookhaul,
  startReceiver,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { Page, shell, startProgram } from "./page.js";

const page = new Page("receiving.md");
const hookhaul = await startHookhaul();

test("the body is as shown", async () => {
  const app = await hookhaul.api.createApp();
  const receiver = await startReceiver();
  await app.addEndpoint(receiver.url);
  await app.post("/trigger", '{"event_name": "invoice.paid", "payload": {"invoice": 1042}}');

  const [{ text }] = await receiver.received();
  const shape = (body) => body.trim().replace(/\d/g, "0");
  assert.equal(shape(text), shape(page.sample("The request", "json")));
});

for (const heading of ["With the shared secret", "With the public key"]) {
  test(`the receiver handles each real event once: ${heading}`, async () => {
    const app = await hookhaul.api.createApp();
    const port = await freePort();
    const program = startProgram(
      [page.sample("A whole receiver", "js"), page.sample(heading, "js")],
      { PORT: port, SIGNING_SECRET: app.created.signing_secret, JWKS_URL: `${app.url}/jwks.json` },
    );
    const direct = new Api(`http://127.0.0.1:${port}`);
    await program.until(async () => (await direct.request("POST", "/")).status === 401);
    const witness = await startReceiver();
    const endpoint = await app.addEndpoint(direct.url);
    await app.addEndpoint(witness.url, { subscriptions: [{ event_name: "witnessed" }] });

    const { delivery_id: id } = await app.deliver("first");
    await app.post(`/deliveries/${id}/retry`);
    assert.equal((await app.finished(id)).http_status_code, 204);
    const tested = await app.post(`/endpoints/${endpoint.id}/test`, { event_name: "tested" });
    assert.equal(tested.status_code, 204);

    await app.trigger("witnessed");
    const [{ headers, text }] = await witness.received();
    const signed = Object.entries(headers).filter(([name]) => name.includes("webhook"));
    const altered = { headers: Object.fromEntries(signed), body: text.replace("{}", "[]") };
    assert.equal((await direct.request("POST", "/", altered)).status, 401);

    await program.until(() => program.stdout.includes("witnessed"));
    assert.equal(program.stdout, "first\nwitnessed\n");
  });
}

test("the rotations interrupt no receiver", async () => {
  const app = await hookhaul.api.createApp({ app_slug: "acme" });
  const receiver = await startReceiver();
  await app.addEndpoint(receiver.url);

  const [newSecret] = (await shell(page.sample("Rotating without an outage"), hookhaul)).split(
    "\n",
  );
  await app.trigger();

  const [request] = await receiver.received();
  assert.notEqual(newSecret, app.created.signing_secret);
  verifyStandard(request, newSecret);
  verifyStandard(request, app.created.signing_secret);
  verifyJwt(request, app.created.application_public_key_pem);
  assert.equal((await app.get("/jwks.json")).keys.length, 2);
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
