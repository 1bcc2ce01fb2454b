import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { NOWHERE } from "../api/scenes.js";
import { install, temporaryFolder } from "../support/index.js";
import { Page, printedBy } from "./page.js";

const [access, audit] = [new Page("access.md"), new Page("audit.md")];
const file = join(temporaryFolder(), "hookhaul.toml");
writeFileSync(file, access.sample("Single sign-on", "toml"));
const hookhaul = await install();
const { api } = await hookhaul.start(["ingest", "--config", file]);
const endpoint = await (await api.createApp({ app_slug: "acme" })).addEndpoint(NOWHERE);

async function printed(page, heading) {
  const script = new Page("api.md").sample("The HTTP API") + page.sample(heading);
  return (await printedBy(script, { ...hookhaul, api }))[0];
}

test("the sample settings offer single sign-on", async () => {
  const { text } = await api.request("GET", "/portal/sign-in");
  assert.match(text, /href="https:\/\/hookhaul.internal.example.com\/portal\/oidc-sign-in"/);
});

test("the samples make a key, use a ticket, redact, and read the log", async () => {
  assert.match((await printed(access, "Keys")).prefix, /^hh_\w{8}$/);
  assert.equal((await printed(access, "A portal of your own")).data[0].id, endpoint.id);
  assert.equal((await printed(access, "Redacting payloads")).retention, "7d");
  assert.deepEqual((await printed(audit, "The audit log")).url, { from: null, to: NOWHERE });
});

test("no sample goes untested", () => {
  for (const page of [access, audit]) page.assertEverySampleWasUsed();
});
