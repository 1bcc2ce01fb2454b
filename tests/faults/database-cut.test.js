import assert from "node:assert/strict";
import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overAmqp,
  overHttp,
  relayDatabase,
  startRoles,
} from "./rig/index.js";

// What the server sends once a transaction is over: ReadyForQuery, idle.
const COMMITTED = Buffer.from("Z\0\0\0\x05I");
const RECEIPT = "thanks for the webhook";

/** Cuts the next connection that carries `text` to the server, just before or after its commit. */
async function cutCommit(relay, text, when) {
  let doomed;
  let done = false;
  relay.inspect = (link, side, bytes) => {
    if (side === "client" && bytes.includes(text)) doomed ??= link;
    if (link !== doomed || done) return;
    done = when === "before" || (side === "server" && bytes.includes(COMMITTED));
    if (done) link.cut();
  };
  await eventually(() => done, { what: `a commit of ${text}` });
}

async function startBehindRelay() {
  const hookhaul = await install();
  const relay = await relayDatabase(hookhaul);
  return { relay, ...(await startRoles(hookhaul)) };
}

test("connections cut while events are committed lose none and double none", async (t) => {
  const { relay, hookhaul, app, ledger } = await startBehindRelay();
  await ledger.addEndpoint();
  const load = new Load(ledger, [overHttp(app), overAmqp(app, hookhaul.broker)]);
  for (const when of ["before", "after"]) {
    for (let round = 0; round < 4; round += 1) {
      await load.more(5);
      await cutCommit(relay, '{"serial":', when);
    }
  }
  await load.finish(t);
  assert.equal((await app.list("/messages")).length, ledger.submitted);
});

test("connections cut while outcomes are recorded cause no second send", async (t) => {
  const { relay, app, ledger } = await startBehindRelay();
  await ledger.addEndpoint({ answer: { status: 200, body: RECEIPT } });
  const load = new Load(ledger, [overHttp(app)]);
  for (const when of ["before", "after", "before", "after"]) {
    await load.more(5);
    await cutCommit(relay, RECEIPT, when);
  }
  await load.finish(t);
  for (const delivery of await app.list("/deliveries")) assert.equal(delivery.attempt_number, 1);
});
