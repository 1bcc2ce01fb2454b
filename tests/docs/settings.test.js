import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { install, outputOf, repository, temporaryFolder } from "../support/index.js";
import { Page } from "./page.js";

const page = new Page("settings.md");

test("a role starts with the sample file and keys", async () => {
  const file = join(temporaryFolder(), "hookhaul.toml");
  writeFileSync(file, page.sample("Settings and limits", "toml"));
  const script = `${page.sample("Servers and keys")} echo $HOOKHAUL_{ADMIN,ENCRYPTION}_KEY`;
  const [ADMIN_KEY, ENCRYPTION_KEY] = (await outputOf("bash", ["-c", script])).trim().split(" ");
  const hookhaul = await install({ ADMIN_KEY, ENCRYPTION_KEY });

  // The harness's LISTEN, in the environment, wins over the file's.
  const { api } = await hookhaul.start(["ingest", "--config", file]);

  const app = await api.createApp();
  const body = { url: "http://127.0.0.1/", subscriptions: [{ event_name: "*" }] };
  assert.match((await app.request("POST", "/endpoints", { body })).text, /REQUIRE_HTTPS/);
});

test("the tables hold every setting, with the default that the code gives it", () => {
  const source = ["mod.rs", "oidc.rs"]
    .map((file) => readFileSync(join(repository, "shared/src/settings", file), "utf8"))
    .join("");
  const [, version] = readFileSync(join(repository, "Cargo.toml"), "utf8").match(
    /^version = "(.*)"/m,
  );
  const valueOf = (name) => source.match(`${name}: &str = (".*")`)[1];
  const read = source
    .replace(/concat!\("(.*?)", env!\("CARGO_PKG_VERSION"\)\)/, `"$1${version}"`)
    .replace(/DEFAULT_\w+(?=,)/g, valueOf)
    .matchAll(/reader\s*\.(?:required|optional|or)\(\s*"(\w+)",\s*(?:"(.*?)")?/g);
  const listed = page.text.matchAll(/^\| `([A-Z_]+)` \| (?:`(.*?)`)?/gm);

  const defaults = (matches) => Object.fromEntries([...matches].map((match) => match.slice(1)));
  assert.deepEqual(defaults(listed), defaults(read));
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
