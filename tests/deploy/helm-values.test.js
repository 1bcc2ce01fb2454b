// What the chart makes of values, and which it refuses.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parse } from "yaml";

import { hookhaulBinary, outputOf } from "../support/index.js";
import { alerts, chart, dashboards, helm, render, ROLES, rulesOf } from "./chart.js";

const existingSecret = "mine";
const podOf = (find, role) => find("Deployment", `hookhaul-${role}`).spec.template.spec;
const settingOf = (pod, key) =>
  pod.containers[0].env.find(({ name }) => name === `HOOKHAUL_${key}`).value;

test("the chart passes helm lint, and names the binary's version", async () => {
  const { code, stdout } = await helm(["lint", "--strict", chart], { values: { existingSecret } });
  assert.equal(code, 0, stdout);
  const { appVersion } = parse(readFileSync(join(chart, "Chart.yaml"), "utf8"));
  assert.equal(await outputOf(hookhaulBinary, ["--version"]), `hookhaul ${appVersion}\n`);
});

for (const [mistake, values, message] of [
  ["no image", { image: {} }, /image\.repository is required/],
  ["no secrets", { existingSecret: "" }, /DATABASE_URL is required: set existingSecret/],
  ["a short admin key", { secrets: { ADMIN_KEY: "short" } }, /ADMIN_KEY/],
  ["a misspelt value", { dispatcher: { replica: 3 } }, /replica/],
  ["a misspelt setting", { settings: { RETENSION: "7d" } }, /RETENSION/],
  ["a secret among the settings", { settings: { ENCRYPTION_KEY: "x" } }, /ENCRYPTION_KEY/],
  ["a duration with no unit", { settings: { RETENTION: "30" } }, /RETENTION/],
  ["a port out of range", { service: { api: { port: 99999 } } }, /port/],
  ["an Ingress with no host", { ingress: { portal: { enabled: true } } }, /portal\.host/],
  ["a CA with no source", { privateCa: { broker: { key: "ca.pem" } } }, /broker/],
]) {
  test(`${mistake} is refused by name`, () =>
    assert.rejects(render({ existingSecret, ...values }), message));
}

test("the grace period covers the preStop sleep and the drain", async () => {
  const find = await render({ existingSecret, shutdownGraceSeconds: 200 });
  for (const pod of ROLES.map((role) => podOf(find, role))) {
    const sleep = pod.containers[0].lifecycle?.preStop.sleep.seconds ?? 0;
    assert.equal(settingOf(pod, "SHUTDOWN_GRACE"), "200s");
    assert.ok(pod.terminationGracePeriodSeconds > sleep + 200);
  }
});

test("a role's own settings win, false ones too", async () => {
  const find = await render({
    existingSecret,
    settings: { REQUIRE_HTTPS: true },
    dispatcher: { settings: { REQUIRE_HTTPS: false } },
  });
  assert.equal(settingOf(podOf(find, "ingest"), "REQUIRE_HTTPS"), "true");
  assert.equal(settingOf(podOf(find, "dispatcher"), "REQUIRE_HTTPS"), "false");
});

test("ingest is given a standby if the Secret has one", async () => {
  const sourceIn = async (values) =>
    podOf(await render(values), "ingest").containers[0].env.find(
      ({ name }) => name === "HOOKHAUL_DATABASE_READ_URL",
    ).valueFrom.secretKeyRef;
  const source = { key: "DATABASE_READ_URL", optional: true };
  assert.deepEqual(await sourceIn({ existingSecret }), { ...source, name: existingSecret });
  const secrets = { DATABASE_READ_URL: "postgres://standby/hookhaul" };
  assert.deepEqual(await sourceIn({ existingSecret, secrets }), { ...source, name: "hookhaul" });
});

test("a client certificate is mounted where the settings point, for dispatchers alone", async () => {
  const find = await render({ existingSecret, clientCertificate: { secretName: "identity" } });
  const pod = podOf(find, "dispatcher");
  const volume = pod.volumes.find(({ secret }) => secret?.secretName === "identity");
  const { mountPath } = pod.containers[0].volumeMounts.find(({ name }) => name === volume.name);
  assert.equal(settingOf(pod, "CLIENT_CERT_FILE"), `${mountPath}/tls.crt`);
  assert.equal(settingOf(pod, "CLIENT_KEY_FILE"), `${mountPath}/tls.key`);

  const without = podOf(await render({ existingSecret }), "dispatcher");
  for (const other of [podOf(find, "ingest"), podOf(find, "scheduler"), without]) {
    assert.doesNotMatch(JSON.stringify(other), /identity|HOOKHAUL_CLIENT_/);
  }
});

test("portal links follow the portal's Ingress, which does not lead to the API", async () => {
  const api = { enabled: true, host: "api.example.com" };
  const portal = { enabled: true, host: "portal.example.com", tlsSecretName: "tls" };
  const find = await render({ existingSecret, ingress: { api, portal } });
  assert.equal(settingOf(podOf(find, "ingest"), "PUBLIC_URL"), "https://portal.example.com");
  const [{ backend }] = find("Ingress", "hookhaul-portal").spec.rules[0].http.paths;
  assert.equal(find("Service", backend.service.name).spec.ports[0].targetPort, "portal");
});

test("the portal's logo is mounted where it is served, and nowhere else", async () => {
  const portalLogo = { configMapName: "brand", key: "logo.svg" };
  const find = await render({ existingSecret, portalLogo, settings: { PORTAL_ACCENT: "#0a7d55" } });
  const [ingest, scheduler] = [podOf(find, "ingest"), podOf(find, "scheduler")];
  assert.equal(settingOf(ingest, "PORTAL_ACCENT"), "#0a7d55");
  const [{ mountPath }] = ingest.containers[0].volumeMounts;
  assert.equal(settingOf(ingest, "PORTAL_LOGO_FILE"), `${mountPath}/logo.svg`);
  assert.deepEqual(ingest.volumes, [{ name: "logo", configMap: { name: "brand" } }]);
  assert.doesNotMatch(JSON.stringify(scheduler), /logo/i);
});

test("an autoscaled role's replicas are left to the autoscaler", async () => {
  const find = await render({ existingSecret, dispatcher: { autoscaling: { enabled: true } } });
  const { scaleTargetRef } = find("HorizontalPodAutoscaler", "hookhaul-dispatcher").spec;
  assert.equal(find("Deployment", scaleTargetRef.name).spec.replicas, undefined);
  assert.equal(find("Deployment", "hookhaul-ingest").spec.replicas, 2);
});

test("no peers close a port, and only dispatchers may reach endpoints", async () => {
  const find = await render({
    existingSecret,
    settings: { ALLOW_NETWORKS: "10.1.0.0/16, 10.2.3.4" },
    networkPolicy: { enabled: true, apiFrom: [] },
  });
  const policy = (role) => find("NetworkPolicy", `hookhaul-${role}`).spec;
  const open = policy("ingest").ingress.map(({ ports }) => ports[0].port);
  assert.deepEqual(open, ["portal", "metrics"]);

  const anyPort = (role) => policy(role).egress.filter(({ ports }) => !ports);
  assert.deepEqual([...anyPort("ingest"), ...anyPort("scheduler")], []);
  const ranges = anyPort("dispatcher")[0].to.map(({ ipBlock }) => ipBlock.cidr);
  assert.deepEqual(ranges, ["0.0.0.0/0", "2000::/3", "10.1.0.0/16", "10.2.3.4/32"]);
});

test("the rules watch the job that the ServiceMonitor makes, and the dashboards arrive whole", async () => {
  const runbookUrl = "https://example.com/runbook";
  const monitoring = {
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true, runbookUrl },
    dashboards: { enabled: true },
  };
  const find = await render({ existingSecret, monitoring });

  const { selector, endpoints } = find("ServiceMonitor", "hookhaul").spec;
  const { labels } = find("Service", "hookhaul-metrics").metadata;
  assert.deepEqual({ ...labels, ...selector.matchLabels }, labels);

  const job = endpoints[0].relabelings.find(({ targetLabel }) => targetLabel === "job").replacement;
  const rules = rulesOf(find("PrometheusRule", "hookhaul").spec);
  assert.equal(rules.length, alerts.length);
  for (const { alert, expr, annotations } of rules) {
    assert.deepEqual(new Set(expr.match(/job="[^"]*"/g)), new Set([`job="${job}"`]), alert);
    assert.equal(annotations.runbook_url, `${runbookUrl}#${alert.toLowerCase()}`);
  }

  const { data } = find("ConfigMap", "hookhaul-dashboards");
  for (const [name, dashboard] of Object.entries(dashboards)) {
    assert.deepEqual(JSON.parse(data[name]), dashboard);
  }
});
