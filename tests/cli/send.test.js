import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { subscriber } from "../delivery/subscriber.js";
import { startHookhaul, temporaryFolder } from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const { api } = await startHookhaul({ MAX_PAYLOAD_BYTES: "1000" });
const client = clientOf(api);

const PAYLOADS = ['{"b": 1.0, "a":"é"}', "[12345678901234567890123]", '"\\u2028"'];
const LINES = PAYLOADS.map((payload) => `{"event_name":"order.paid","payload":${payload}}`);

function fileOf(content) {
  const path = join(temporaryFolder(), "events.jsonl");
  writeFileSync(path, content);
  return path;
}

const rawSubscriber = () => subscriber(api, 200, { body_format: "raw", ordered: true });

async function bodiesAt({ app, receiver }) {
  await app.drained();
  return receiver.requests.map(({ text }) => text);
}

test("a payload from the argument, a file or standard input arrives byte for byte", async () => {
  const to = await rawSubscriber();
  const send = (payload, more) =>
    client.text(["send", to.app.slug, "order.paid", payload, "--wait"], more);
  assert.match(await send(PAYLOADS[0]), /delivered .* attempt 1: 200/);
  await send(`@${fileOf(`\ufeff${PAYLOADS[1]}\r\n`)}`);
  await send("-", { input: PAYLOADS[2] });
  assert.deepEqual(await bodiesAt(to), PAYLOADS);
});

test("an idempotency key makes one event", async () => {
  const { app } = await subscriber(api);
  const send = () => client.json(["send", app.slug, "order.paid", "--idempotency-key", "clé 1"]);
  const [[first], [second]] = [await send(), await send()];
  assert.deepEqual(second, { ...first, duplicate: true });
});

test("--wait fails when the receiver refuses", async () => {
  const { app } = await subscriber(api, 400);
  assertFails(await client.run(["send", app.slug, "a.b", "--wait"]), 7, /not delivered: 1 of 1/);
});

for (const [form, content] of Object.entries({
  "clean lines": `${LINES.join("\n")}\n`,
  CRLF: `${LINES.join("\r\n")}\r\n`,
  "blank lines": `\n${LINES.join("\n \t\n\r\n")}\n\n`,
  "a byte-order mark": `\ufeff${LINES.join("\n")}\n`,
  "no last newline": LINES.join("\n"),
})) {
  test(`a file with ${form} sends its three events`, async () => {
    const to = await rawSubscriber();
    const said = await client.text(["send", to.app.slug, "--file", fileOf(content)]);
    assert.equal(said, "Sent 3 events, with 3 deliveries.\n");
    assert.deepEqual(await bodiesAt(to), PAYLOADS);
  });
}

test("a long pipe of payloads goes in order", async () => {
  const app = await api.createApp();
  const numbers = Array.from({ length: 1200 }, (_, index) => index + 1);
  const input = numbers.join("\n");
  const receipts = await client.json(["send", app.slug, "count", "--file", "-"], { input });
  assert.deepEqual(
    receipts.map(({ line }) => line),
    numbers,
  );
  const stored = (await app.list("/messages")).map((event) => event.event_id).reverse();
  assert.deepEqual(
    receipts.map((receipt) => receipt.event_id),
    stored,
  );
});

for (const [form, content, message] of [
  ["a cut line", `${LINES[0]}\n\n{"event_name":`, /line 3: is not one whole JSON value/],
  ["a misspelt field", `${LINES[0]}\n{"event":"a"}\n`, /line 2: unknown field `event`/],
  ["an array", `[${LINES}]\n`, /line 1: must be one JSON object; give one a line/],
  ["UTF-16", Buffer.from(`\ufeff${LINES[0]}\n`, "utf16le"), /line 1: is not UTF-8/],
]) {
  test(`a file with ${form} is refused by line, and nothing is sent`, async () => {
    const app = await api.createApp();
    assertFails(await client.run(["send", app.slug, "--file", fileOf(content)]), 2, message);
    assert.deepEqual(await app.list("/messages"), []);
  });
}

test("a line that the server refuses stops the file there, and it can go on from there", async () => {
  const to = await rawSubscriber();
  const tooLarge = JSON.stringify({ event_name: "big", payload: "x".repeat(2000) });
  const file = fileOf([LINES[0], LINES[1], tooLarge, LINES[2]].join("\n"));
  const stopped = await client.run(["send", to.app.slug, "--file", file]);
  assertFails(stopped, 2, /Sent 2 events.*--from-line 3[^]*line 3: payload: is too large/);
  await client.text(["send", to.app.slug, "--file", file, "--from-line", "4"]);
  assert.deepEqual(await bodiesAt(to), PAYLOADS);
});
