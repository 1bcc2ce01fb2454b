import assert from "node:assert/strict";
import { test } from "node:test";

import { freePort, outputOf, startHookhaul } from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const { api } = await startHookhaul();
const client = clientOf(api);
const inactive = await api.createApp();
await inactive.patch("", { is_active: false });
const nowhere = `http://127.0.0.1:${await freePort()}`;

for (const [code, args, settings, message] of [
  [2, ["send", inactive.slug, "a.b", "{oops"], {}, /the payload is not JSON/],
  [2, ["deliveries", inactive.slug, "--since", "yesterday"], {}, /expected 30m, 2h/],
  [3, ["apps"], { API_KEY: undefined }, /set HOOKHAUL_API_KEY/],
  [3, ["apps"], { API_KEY: "wrong" }, /wrong or has been revoked/],
  [4, ["endpoints", "nobody"], {}, /nobody/],
  [5, ["send", inactive.slug, "a.b"], {}, /inactive/],
  [6, ["apps", "--url", nowhere], {}, /no answer from/],
]) {
  test(`exit code ${code}: ${message.source}`, async () => {
    assertFails(await client.run(args, { settings }), code, message);
  });
}

test("the help of each daily command has examples, and never shows the key", async () => {
  const commands = "dev send apps endpoints deliveries follow retry replay recover listen bench";
  for (const command of commands.split(" ")) {
    const help = await client.text([command, "--help"]);
    assert.match(help, new RegExp(`Examples:\\n  hookhaul ${command}\\b`));
    assert.ok(!help.includes(api.key));
  }
});

test("the bash completions complete a command", async () => {
  const script = await client.text(["completions", "bash"]);
  const complete = "COMP_WORDS=(hookhaul rep) COMP_CWORD=1; _hookhaul hookhaul rep hookhaul";
  const input = `${script}\n${complete}\necho "\${COMPREPLY[@]}"`;
  assert.equal(await outputOf("bash", [], { input }), "replay\n");
});
