import assert from "node:assert/strict";
import { test } from "node:test";

import { repository, run, startHookhaul, startReceiver } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

const settings = { JWT_HEADER: "x-signature", JWT_ISSUER: 'the "shop"' };
const [{ api }, browser] = await Promise.all([startHookhaul(settings), startBrowser()]);
const [app, receiver] = [await api.createApp(), await startReceiver()];
await app.addEndpoint(receiver.url);
await app.deliver("order.created", { total: 1 });

const tab = await openTab(browser, { permissions: ["clipboard-read", "clipboard-write"] });
await tab.page.goto((await makeLink(api, app)).url);
await tab.follow("Signing");

async function copied(words) {
  const details = tab.page.locator("details", { hasText: words });
  await details.evaluate((element) => (element.open = true));
  await details.getByRole("button", { name: "Copy" }).click();
  await details.getByText("Copied").waitFor();
  return tab.page.evaluate(() => navigator.clipboard.readText());
}

const node = (sample) => [
  process.execPath,
  [
    "--input-type=module",
    "-e",
    `${sample}\nawait verify(process.env.BODY, JSON.parse(process.env.HEADERS))`,
  ],
];
const python = (sample) => [
  "python3",
  ["-c", `${sample}\nimport json\nverify(os.environb[b"BODY"], json.loads(os.environ["HEADERS"]))`],
];

for (const [words, command] of [
  ["standardwebhooks", node],
  ["compare_digest", python],
  ["jwtVerify", node],
]) {
  test(`the copied sample with ${words} takes a delivery, and refuses a changed one`, async () => {
    const [{ text, headers }] = receiver.requests;
    const [program, args] = command(await copied(words));
    const env = {
      ...process.env,
      SIGNING_SECRET: await copied("Reveal the secret"),
      HEADERS: JSON.stringify(headers),
    };
    const verify = (BODY) =>
      run(program, args, { cwd: `${repository}/tests`, env: { ...env, BODY } });

    const genuine = await verify(text);
    assert.equal(genuine.code, 0, genuine.stderr);
    assert.equal((await verify(text.replace('"total":1', '"total":2'))).code, 1);
  });
}
