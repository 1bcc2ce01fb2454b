// The pages on the outbox, quotas and configuration as code.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { test } from "node:test";

import { install, postgresProgram, query, startHookhaul, startReceiver } from "../support/index.js";
import { Page, shell } from "./page.js";

const hookhaul = await startHookhaul();
const receiver = await startReceiver();

test("the file is applied and exported", async () => {
  const page = new Page("configuration.md");
  const file = page.sample("The file", "yaml").replace("https://acme.example.com", receiver.url);
  const script = ["Applying it", "Exporting it", "Exporting history"].map((heading) =>
    page.sample(heading),
  );
  const printed = await shell(
    `echo "$FILE" > webhooks.yaml\n${script.join("")}cat acme.yaml`,
    hookhaul,
    { FILE: file, ACME_TOKEN: "t" },
  );

  assert.match(printed, /Would make 3 changes[^]*Made 3 changes/);
  assert.ok(printed.includes(page.text.match(/\$\{SECRET_.*?\}/)[0]));
  await hookhaul.api.post("/webhooks/apps/acme/trigger", {
    event_name: "invoice.paid",
    payload: { amount: 100 },
  });
  assert.equal((await receiver.received())[0].headers.authorization, "Bearer t");
  page.assertEverySampleWasUsed();
});

test("the outbox's row is relayed", async () => {
  const [page, { databaseUrl }] = [new Page("outbox.md"), await install()];
  const variables = { OUTBOX_DATABASE_URL: databaseUrl };
  await shell(
    `PATH=$PATH:${dirname(postgresProgram("psql"))}\n${page.sample("Setting up")}`,
    hookhaul,
    variables,
  );
  await query(databaseUrl, page.sample("Setting up", "sql") + page.sample("Refused rows", "sql"));
  await shell(page.sample("Running the relay"), hookhaul, variables);

  assert.equal(
    (await hookhaul.api.get("/webhooks/apps/acme/messages")).data[0].ordering_key,
    "invoice-1044",
  );
  page.assertEverySampleWasUsed();
});

test("the quota is set, and usage is printed", async () => {
  const page = new Page("quotas.md");
  const script =
    new Page("api.md").sample("The HTTP API") + page.sample("Quotas") + page.sample("Usage");

  assert.match(await shell(script, hookhaul), /"burst":1000[^]*\nacme,Acme,\d/);
  page.assertEverySampleWasUsed();
});
