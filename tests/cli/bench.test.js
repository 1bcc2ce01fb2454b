import assert from "node:assert/strict";
import { test } from "node:test";

import { certificateAuthority, startHookhaul } from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const authority = await certificateAuthority();
const hookhaul = await startHookhaul({ RETRY_DELAYS: "200ms", EXTRA_CA_FILE: authority.certFile });
const client = clientOf(hookhaul.api);

const appsLeft = (api = hookhaul.api) =>
  api.list("/webhooks/apps", { search: "bench-", include_inactive: true });

async function bench(args, more) {
  const [report] = await client.json(["bench", ...args.split(" ")], more);
  assert.deepEqual(await appsLeft(), []);
  return report;
}

const counts = ({ accepted, delivered, lost, repeated, failed_attempts: failed }) => ({
  accepted,
  delivered,
  lost,
  repeated,
  failed,
});

test("it counts every delivery, and the failures that it was asked for", async () => {
  const report = await bench("--events 200 --apps 2 --endpoints 3 --failure-share 20%");
  const expected = { accepted: 200, delivered: 600, lost: 0, repeated: 0, failed: 120 };
  assert.deepEqual(counts(report), expected);
  assert.ok(report.p99_ms >= 200, "a retried delivery counts from its trigger");
});

test("over AMQP to an HTTPS receiver, at a given rate", async () => {
  const { certFile, keyFile } = await authority.issue("127.0.0.1");
  const { AMQP_URL, AMQP_PREFIX } = hookhaul.settings;
  const args = `--events 51 --rate 100 --via amqp --tls-cert ${certFile} --tls-key ${keyFile}`;
  const report = await bench(args, { settings: { AMQP_URL, AMQP_PREFIX } });
  assert.deepEqual(counts(report), {
    accepted: 51,
    delivered: 51,
    lost: 0,
    repeated: 0,
    failed: 0,
  });
  assert.ok(report.seconds >= 0.5);
});

test("what does not arrive is reported as lost", async () => {
  const { api } = await startHookhaul({ RETRY_DELAYS: "1h" });
  const args = "bench --events 10 --failure-share 1 --patience 1s".split(" ");
  const result = await clientOf(api).run(args);
  assertFails(result, 7, /deliveries lost: 10/);
  assert.match(result.stdout, /^Lost +10$/m);
});

test("a receiver that the installation may not reach is named at once", async () => {
  const { api } = await startHookhaul({ ALLOW_NETWORKS: undefined });
  assertFails(await clientOf(api).run(["bench"]), 2, /ALLOW_NETWORKS/);
  assert.deepEqual(await appsLeft(api), []);
});

test("Ctrl-C removes what it made", async () => {
  const before = await hookhaul.role.metric("hookhaul_events_accepted_total");
  const running = client.start(["bench", "--events", "100000", "--rate", "20"]);
  await running.until(
    async () => (await hookhaul.role.metric("hookhaul_events_accepted_total")) > before,
  );
  assert.equal((await running.stop("SIGINT")).code, 130);
  assert.deepEqual(await appsLeft(), []);
});
