import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Child,
  environment,
  freePort,
  hookhaulBinary,
  install,
  Ledger,
  Load,
  overHttp,
  startReceiver,
} from "./rig/index.js";

/** Runs a dispatcher under a shell's `ulimit` flags. */
async function dispatcherUnder(limit, hookhaul) {
  const settings = { ...hookhaul.settings, METRICS_LISTEN: `127.0.0.1:${await freePort()}` };
  const script = `ulimit ${limit} && exec "$0" dispatcher`;
  return new Child("sh", ["-c", script, hookhaulBinary], { env: environment(settings) });
}

test("a low open-file limit is named at start-up, and the slots are cut to fit", async (t) => {
  const hookhaul = await install();
  const app = await (await hookhaul.start("ingest")).api.createApp();
  const dispatcher = await dispatcherUnder("-n 400", hookhaul);
  const warning = () => dispatcher.stderr.split("\n").find((line) => /open.file/.test(line));
  await dispatcher.until(() => warning() ?? false);
  assert.match(warning(), /DISPATCH_SLOTS/);
  assert.match(warning(), /400/);

  // These would open 800 sockets at once, if they could.
  const ledger = new Ledger(app);
  for (let made = 0; made < 100; made += 1) await ledger.addEndpoint({ max_retries: 1 });
  const load = new Load(ledger, [overHttp(app)]);
  await Promise.all([load.burst(10), load.stop()]);
  await load.finish(t);
});

test("a low soft limit is simply raised", async () => {
  const hookhaul = await install({ DISPATCH_SLOTS: 256 });
  const app = await (await hookhaul.start("ingest")).api.createApp();
  const dispatcher = await dispatcherUnder("-S -n 128", hookhaul);
  await app.addEndpoint((await startReceiver()).url);
  assert.equal((await app.deliver()).status, "delivered");
  assert.doesNotMatch(dispatcher.stderr, /open.file/);
});
