import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Api, install, temporaryFolder } from "../support/index.js";

const hookhaul = await install();
const KEY = "a-key-from-the-settings-file";

function settingsFile(text) {
  const file = join(temporaryFolder("settings"), "my settings.toml");
  writeFileSync(file, text);
  return file;
}

async function refusal(args, settings) {
  const listeners = { LISTEN: "127.0.0.1:0", METRICS_LISTEN: "127.0.0.1:0" };
  const { code, stderr } = await hookhaul.run(args, { ...listeners, ...settings });
  assert.ok(code > 0, `ended with ${code}: ${stderr}`);
  assert.doesNotMatch(stderr, /panicked/);
  return stderr;
}

async function statusWith(key, role) {
  return (await new Api(role.url, key).request("GET", "/webhooks/apps")).status;
}

test("every missing setting is named at once", async () => {
  const required = ["DATABASE_URL", "AMQP_URL", "ADMIN_KEY", "ENCRYPTION_KEY"];
  const message = await refusal(
    ["all"],
    Object.fromEntries(required.map((key) => [key, undefined])),
  );

  for (const key of required) assert.match(message, new RegExp(`${key}.*required`));
});

test("a bare # in a password is refused with the cure", async () => {
  const schemes = { AMQP_URL: "amqp", PROXY_URL: "http", SMTP_URL: "smtp" };
  const urls = Object.entries(schemes).map(([key, scheme]) => [
    key,
    `${scheme}://a:12#hunter2@127.0.0.1:0`,
  ]);
  const message = await refusal(["all"], {
    ...Object.fromEntries(urls),
    SMTP_FROM: "a@example.com",
  });

  for (const [key] of urls) assert.match(message, new RegExp(`HOOKHAUL_${key}: .*%23`));
  assert.doesNotMatch(message, /hunter2/);
});

test("every bad value is named at once, and no secret is repeated", async () => {
  const bad = {
    DATABASE_URL: "mysql://app:hunter2@127.0.0.1:0/app",
    AMQP_URL: "redis://app:hunter2@127.0.0.1:0",
    ADMIN_KEY: "hunter2",
    ENCRYPTION_KEY: "hunter2=",
    DATABASE_POOL_SIZE: "0",
    LISTEN: "8080",
    RETRY_DELAYS: "1m,soon",
    ALLOW_NETWORKS: "127.0.0.0/33",
    REQUIRE_HTTPS: "maybe",
    EXTRA_CA_FILE: join(temporaryFolder(), "absent.pem"),
    JWT_HEADER: "webhook-id",
    MAX_PAYLOAD_BYTES: "1MB",
    SHUTDOWN_GRACE: "70",
  };
  const message = await refusal(["all"], bad);

  for (const key of Object.keys(bad)) assert.match(message, new RegExp(`HOOKHAUL_${key}: `));
  assert.doesNotMatch(message, /hunter2/);
});

test("an unknown key in the file is an error, with the nearest known one", async () => {
  const message = await refusal(["all", "--config", settingsFile('retry_delay = "1m"')]);
  assert.match(message, /retry_delay\b.*RETRY_DELAYS/);
});

test("a file that is missing or is not TOML is named, but not quoted", async () => {
  assert.match(await refusal(["all", "--config", "absent.toml"]), /absent\.toml/);

  const message = await refusal(["all", "--config", settingsFile("\nadmin_key = hunter2")]);
  assert.match(message, /line 2/);
  assert.doesNotMatch(message, /hunter2/);
});

test("an unknown variable is only a warning", async () => {
  const role = await hookhaul.start("ingest", { SERVICE_PORT: "80" });
  assert.match(await role.logged(/HOOKHAUL_SERVICE_PORT/), /WARN/i);
});

test("a file with a byte-order mark and CRLF is read, and the environment wins over it", async () => {
  const args = ["ingest", "--config", settingsFile(`\uFEFF# Ours\r\nadmin_key = "${KEY}"\r\n`)];
  const fromFile = await hookhaul.start(args, { ADMIN_KEY: undefined });
  const overridden = await hookhaul.start(args);

  assert.equal(await statusWith(KEY, fromFile), 200);
  assert.equal(await statusWith(KEY, overridden), 401);
  assert.equal(await statusWith(hookhaul.settings.ADMIN_KEY, overridden), 200);
});

test("keys pasted with a trailing newline work", async () => {
  const pasted = {
    ADMIN_KEY: `${KEY}\n`,
    ENCRYPTION_KEY: `${hookhaul.settings.ENCRYPTION_KEY}\r\n`,
  };
  assert.equal(await statusWith(KEY, await hookhaul.start("ingest", pasted)), 200);
});

test("only ingest needs ADMIN_KEY", async () => {
  assert.match(await refusal(["ingest"], { ADMIN_KEY: undefined }), /ADMIN_KEY/);
  for (const role of ["dispatcher", "scheduler"]) {
    await (await hookhaul.start(role, { ADMIN_KEY: undefined })).stop();
  }
});

test("an address in use is named with its setting", async () => {
  const { LISTEN } = (await hookhaul.start("ingest")).settings;
  const message = await refusal(["ingest"], { LISTEN });

  assert.ok(message.includes(LISTEN), message);
  assert.match(message, /LISTEN/);
});

test("a role without the key that sealed the stored secrets does not start", async () => {
  await (await hookhaul.start("ingest")).api.createApp();
  const another = randomBytes(32).toString("base64");

  assert.match(await refusal(["dispatcher"], { ENCRYPTION_KEY: another }), /ENCRYPTION_KEY/);
});
