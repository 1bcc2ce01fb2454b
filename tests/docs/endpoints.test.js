import assert from "node:assert/strict";
import { test } from "node:test";

import Stripe from "stripe";

import { startHookhaul, startReceiver } from "../support/index.js";
import { Page } from "./page.js";

const page = new Page("endpoints.md");
const { api } = await startHookhaul();

test("Stripe's library verifies the sample", async () => {
  const [app, receiver] = [await api.createApp(), await startReceiver()];
  const fields = JSON.parse(page.sample("A custom signature", "json"));
  await app.addEndpoint(receiver.url, fields);
  await app.deliver();

  const [{ body, headers }] = receiver.requests;
  Stripe.webhooks.constructEvent(body, headers["stripe-signature"], fields.custom_signature.secret);
});

test("every field that can be set is on the page", async () => {
  const { schemas } = (await api.get("/openapi.json")).components;
  const fields = ["EndpointInput", "CustomSignature", "OAuth2", "Tls"].flatMap((name) =>
    Object.keys(schemas[name].properties),
  );

  assert.deepEqual(
    fields.filter((field) => !page.text.includes(`\`${field}\``)),
    ["app_slug"],
  );
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
