// From the chart of the release before to this one and back, on a real API server. Each pod is run
// from what that server holds.
import assert from "node:assert/strict";
import { test } from "node:test";

import { chart, helmRelease, objectsIn, render, ROLES } from "../deploy/chart.js";
import { startCluster } from "../deploy/cluster.js";
import { launchPod, runPod } from "../deploy/pod.js";
import { Api, eventually, install, relayDatabase } from "../faults/rig/index.js";
import { formatOf, holdEveryTable, queuedForLock, stopCleanly } from "./database.js";
import { FORMAT, previous } from "./releases.js";

const cluster = await startCluster();
const oldChart = await previous.checkOut("deploy/helm/hookhaul");
const OLD = { binary: previous.binary };
const FINISH = `--set=upgrade.finishFormat=${FORMAT}`;

function valuesFor({ settings: { AMQP_PREFIX, ALLOW_NETWORKS, ...secrets } }) {
  return { secrets, settings: { AMQP_PREFIX, ALLOW_NETWORKS } };
}

test("no old pod goes during a long migration, a rollback works, and the finish waits to be asked", async () => {
  const hookhaul = await install();
  const { run, deployment, templates } = await helmRelease(cluster, "upgraded");
  await run(["install", "hookhaul", oldChart], valuesFor(hookhaul));
  const installed = await templates();
  const old = await runPod(cluster, await deployment("ingest"), OLD);
  const api = new Api(old.url("api"), hookhaul.settings.ADMIN_KEY);
  const app = await api.createApp();

  // This flag leaves out the defaults of values that the old chart did not have.
  const upgrade = ["upgrade", "hookhaul", chart, "--reuse-values"];
  const notes = await run(upgrade);
  assert.match(notes, /helm rollback hookhaul -n upgraded/);
  assert.ok(notes.includes(`--set upgrade.finishFormat=${FORMAT}`), notes);
  assert.deepEqual(objectsIn(await run(["get", "hooks", "hookhaul"])), []);

  const release = await holdEveryTable(hookhaul);
  const pods = [];
  for (const role of ROLES) {
    const { spec, ...rest } = await deployment(role);
    assert.equal(spec.strategy.rollingUpdate.maxUnavailable, 0);
    assert.equal(spec.progressDeadlineSeconds, 3600);
    pods.push(await launchPod(cluster, { spec, ...rest }));
  }
  await queuedForLock(hookhaul);
  for (const { role, passes } of pods) {
    await role.until(async () => (await passes("startupProbe")) && passes("livenessProbe"));
    assert.equal(await passes("readinessProbe"), false, role.name);
  }
  assert.ok(await old.passes("readinessProbe"));
  await release();
  for (const { role, passes } of pods) await role.until(() => passes("readinessProbe"));

  await run(["rollback", "hookhaul"]);
  assert.deepEqual(await templates(), installed);
  const back = await runPod(cluster, await deployment("ingest"), OLD);
  await stopCleanly(old.role, ...pods.map(({ role }) => role));
  await app.via(new Api(back.url("api"), api.key)).trigger();

  // Helm would wait for the Job, and this cluster runs none; so it is only made, and run here.
  assert.match(await run([...upgrade, FINISH, "--no-hooks"]), /The upgrade is finished/);
  const [hook] = objectsIn(await run(["get", "hooks", "hookhaul"]));
  assert.equal(hook.metadata.annotations["helm.sh/hook"], "post-upgrade");
  const job = JSON.parse(
    await cluster.request("POST", "/apis/batch/v1/namespaces/upgraded/jobs", hook),
  );
  assert.equal(job.spec.backoffLimit, 0);
  const runJob = async () => (await (await launchPod(cluster, job)).role.exited).code;
  assert.ok((await runJob()) > 0);
  assert.equal(await formatOf(hookhaul), previous.format);

  await stopCleanly(back.role);
  await eventually(async () => (await runJob()) === 0, { what: "the Job to succeed" });
  assert.equal(await formatOf(hookhaul), FORMAT);
});

test("only this release's format asks for the finish, whose pod is no role's", async () => {
  const withFormat = (finishFormat) =>
    render({ existingSecret: "mine", networkPolicy: { enabled: true }, upgrade: { finishFormat } });
  assert.equal((await withFormat(previous.format))("Job", "hookhaul-finish"), undefined);
  await assert.rejects(withFormat(FORMAT + 1), /upgrade\.finishFormat is \d+, but/);

  const find = await withFormat(FORMAT);
  const { labels } = find("Job", "hookhaul-finish").spec.template.metadata;
  assert.deepEqual(find("NetworkPolicy", "hookhaul-finish").spec.podSelector.matchLabels, labels);
  assert.ok(!ROLES.includes(labels["app.kubernetes.io/component"]));
});

test("without PostgreSQL an ingest pod stays in its Service, and answers 503", async () => {
  const hookhaul = await install();
  const relay = await relayDatabase(hookhaul);
  const { run, deployment } = await helmRelease(cluster, "outage");
  await run(["install", "hookhaul", chart], valuesFor(hookhaul));
  const { role, url, passes } = await runPod(cluster, await deployment("ingest"));
  const app = await new Api(url("api"), hookhaul.settings.ADMIN_KEY).createApp();

  relay.stop();
  await role.until(async () => (await role.probe("/readyz")).status === 503);
  assert.ok((await passes("readinessProbe")) && (await passes("livenessProbe")));
  const body = { event_name: "order.created", payload: {} };
  const { status, headers } = await app.request("POST", "/trigger", { body });
  assert.equal(status, 503);
  assert.match(headers.get("retry-after"), /^\d+$/);

  await relay.start();
  await eventually(() => app.trigger());
});
