// The chart against a real API server, and the binary against what that server then holds.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  Api,
  certificateAuthority,
  freePort,
  install,
  repository,
  startReceiver,
  verifyJwt,
  verifyStandard,
} from "../support/index.js";
import { chart, helmRelease, ROLES } from "./chart.js";
import { startCluster } from "./cluster.js";
import { runPod, variablesOf } from "./pod.js";

const cluster = await startCluster();

const INSTALL = ["install", "hookhaul", chart];
const UPGRADE = ["upgrade", "hookhaul", chart];
const example = (name) => `--values=${join(chart, "examples", name)}.yaml`;

test("install, upgrade and rollback raise no warning, and a change restarts every role", async () => {
  const { run, templates } = await helmRelease(cluster, "lifecycle");
  const values = { existingSecret: "mine", secrets: { ADMIN_KEY: "a".repeat(24) } };
  assert.match(await run(INSTALL, values), /port-forward service\/hookhaul-api/);
  const first = await templates();
  assert.equal(first.length, ROLES.length);

  await run(UPGRADE, values);
  assert.deepEqual(await templates(), first, "nothing changed, so nothing restarts");

  for (const change of [
    { settings: { RETENTION: "7d" } },
    { secrets: { ADMIN_KEY: "b".repeat(24) } },
  ]) {
    await run(UPGRADE, { ...values, ...change });
    (await templates()).forEach((template, index) => assert.notDeepEqual(template, first[index]));
  }

  await run(["rollback", "hookhaul", "1"]);
  assert.deepEqual(await templates(), first);
  assert.equal((await cluster.secret("lifecycle", "hookhaul")).ADMIN_KEY, "a".repeat(24));

  await run(["uninstall", "hookhaul"]);
  assert.deepEqual(await templates(), []);
});

test("the restricted profile does warn of a pod that breaks it", async () => {
  const { attempt } = await helmRelease(cluster, "unrestricted");
  const values = { existingSecret: "mine", securityContext: { allowPrivilegeEscalation: true } };
  assert.match((await attempt(INSTALL, values)).stderr, /would violate PodSecurity/);
});

test("every optional object is accepted", async () => {
  await cluster.defineKind("monitoring.coreos.com", "ServiceMonitor");
  await cluster.defineKind("monitoring.coreos.com", "PrometheusRule");
  const { run, list } = await helmRelease(cluster, "production");
  await run([...INSTALL, example("production")], {});

  for (const [api, kind, count] of [
    ["/apis/autoscaling/v2", "horizontalpodautoscalers", 2],
    ["/apis/policy/v1", "poddisruptionbudgets", 3],
    ["/apis/networking.k8s.io/v1", "ingresses", 2],
    ["/apis/networking.k8s.io/v1", "networkpolicies", 3],
    ["/apis/monitoring.coreos.com/v1", "servicemonitors", 1],
    ["/apis/monitoring.coreos.com/v1", "prometheusrules", 1],
    ["/api/v1", "configmaps", 1],
  ]) {
    assert.equal((await list(api, kind)).length, count, kind);
  }
});

for (const { name, secret, keys, variable, url } of [
  {
    name: "cloudnative-pg",
    secret: "hookhaul-db-app",
    keys: { uri: "postgresql://u:p@db/hookhaul" },
    variable: "HOOKHAUL_DATABASE_URL",
    url: "postgresql://u:p@db/hookhaul?sslmode=verify-full&sslrootcert=/etc/hookhaul/ca/database.crt",
  },
  {
    name: "rabbitmq-operator",
    secret: "hookhaul-mq-default-user",
    keys: { username: "u", password: "p" },
    variable: "HOOKHAUL_AMQP_URL",
    url: "amqps://u:p@hookhaul-mq:5671/%2f?cacertfile=/etc/hookhaul/ca/broker.crt",
  },
]) {
  test(`the ${name} example makes its URL of the operator's Secret`, async () => {
    const { run, deployment } = await helmRelease(cluster, name);
    await run([...INSTALL, example(name)], {});
    const own = { DATABASE_URL: "unused", AMQP_URL: "unused", ENCRYPTION_KEY: "unused" };
    const secrets = { hookhaul: own, [secret]: keys };

    const [container] = (await deployment("dispatcher")).spec.template.spec.containers;
    const variables = await variablesOf(container, (name) => secrets[name]);
    assert.equal(variables.get(variable), url);
  });
}

test("the roles deliver a webhook when run as the cluster would run them", async () => {
  const { DATABASE_URL, AMQP_URL, AMQP_PREFIX, ADMIN_KEY, ENCRYPTION_KEY } = (await install())
    .settings;
  const authority = await certificateAuthority();
  const { run, list, deployment } = await helmRelease(cluster, "running");
  await cluster.createSecret("running", "servers", { DATABASE_URL, AMQP_URL });
  await cluster.createSecret("running", "roots", { "ca.crt": authority.cert });
  const settings = {
    ALLOW_NETWORKS: ["127.0.0.0/8"],
    AMQP_PREFIX,
    AUDIT_RETENTION: "90d",
    AUTO_DISABLE_AFTER: "12h",
    AUTO_DISABLE_FAILURES: 20,
    CORS_ORIGINS: ["https://app.example.com"],
    DATABASE_POOL_SIZE: 4,
    DISPATCH_SLOTS: 256,
    JWT_AUDIENCE: "receivers",
    JWT_HEADER: "x-signature",
    JWT_ISSUER: "$(HOOKHAUL_AMQP_PREFIX) $$",
    KEEP_ANSWERS: "failures",
    LOG_FORMAT: "json",
    LOG_LEVEL: "info",
    MAX_ENDPOINTS_PER_APP: 10,
    MAX_PAYLOAD_BYTES: 2097152,
    NAME_SERVERS: [`127.0.0.1:${await freePort()}`],
    NO_PROXY: ["example.com", "127.0.0.0/8"],
    OIDC_ADMIN_GROUPS: ["platform"],
    OIDC_CLIENT_ID: "hookhaul",
    OIDC_GROUPS_CLAIM: "roles",
    OIDC_ISSUER: (await startReceiver(503)).url,
    OIDC_READ_GROUPS: ["finance", "product"],
    OIDC_SCOPES: ["openid", "email"],
    OIDC_SUPPORT_GROUPS: ["support"],
    OPERATORS_URL: "https://inside.example.com",
    PORTAL_ACCENT: "#0a7d55",
    PORTAL_FRAME_ANCESTORS: ["https://app.example.com"],
    PORTAL_LISTEN_OPERATORS: false,
    PORTAL_LOGO_FILE: join(repository, "ingest/portal/src/assets/icon.svg"),
    PORTAL_NAME: "Example",
    PROPAGATE_TRACES: true,
    PUBLIC_URL: "https://webhooks.example.com",
    REQUIRE_HTTPS: true,
    RETENTION: "7d",
    RETRY_DELAYS: ["1m", "5m"],
    SMTP_FROM: "webhooks@example.com",
    USER_AGENT: "Example-Webhooks/1",
  };
  const schema = JSON.parse(readFileSync(join(chart, "values.schema.json")));
  assert.deepEqual(
    Object.keys(settings),
    Object.keys(schema.definitions.settings.properties).sort(),
  );
  await run(INSTALL, {
    existingSecret: "servers",
    secrets: { ADMIN_KEY, ENCRYPTION_KEY, OIDC_CLIENT_SECRET: "secret" },
    privateCa: { receivers: { secretName: "roots" } },
    settings,
  });

  const pods = await Promise.all(
    ROLES.map(async (role) => runPod(cluster, await deployment(role))),
  );
  const services = await list("/api/v1", "services");
  const service = (name) => {
    const { ports, selector } = services.find(({ metadata }) => metadata.name === name).spec;
    return pods[ROLES.indexOf(selector["app.kubernetes.io/component"])].url(ports[0].targetPort);
  };

  const receiver = await startReceiver(200, { tls: await authority.issue("127.0.0.1") });
  const app = await new Api(service("hookhaul-api"), ADMIN_KEY).createApp();
  await app.addEndpoint(receiver.url);
  assert.equal((await app.deliver()).status, "delivered");
  const [request] = receiver.requests;
  assert.equal(request.headers["user-agent"], settings.USER_AGENT);
  verifyStandard(request, app.created.signing_secret);
  verifyJwt(request, app.created.application_public_key_pem, {
    header: settings.JWT_HEADER,
    issuer: settings.JWT_ISSUER,
    audience: settings.JWT_AUDIENCE,
  });

  const throughPortal = app.via(new Api(service("hookhaul-portal"), ADMIN_KEY));
  assert.equal((await throughPortal.request("GET", "/jwks.json")).status, 200);
  // With CORS_ORIGINS it serves the API too, but to tickets alone.
  assert.equal((await throughPortal.request("GET", "/endpoints")).status, 401);

  for (const { role } of pods) {
    assert.deepEqual(await role.stop(), { code: 0, signal: null });
    assert.doesNotMatch(role.stderr, /unknown setting/);
    assert.equal("ADMIN_KEY" in role.settings, role.args[0] === "ingest");
  }
});
