// As much of the Dockerfile and the compose file as can be checked with no container engine.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { validate } from "dockerfile-utils";
import { parse } from "yaml";

import { install, outputOf, repository, run, startReceiver } from "../support/index.js";
import { ROLES } from "./chart.js";

const read = (path) => readFileSync(join(repository, path), "utf8");
const variables = {
  POSTGRES_PASSWORD: randomBytes(16).toString("hex"),
  RABBITMQ_PASSWORD: randomBytes(16).toString("hex"),
  GRAFANA_PASSWORD: randomBytes(16).toString("hex"),
  ADMIN_KEY: randomBytes(16).toString("hex"),
  ENCRYPTION_KEY: randomBytes(32).toString("base64"),
  ALLOW_NETWORKS: "127.0.0.0/8",
};

function composeConfig(given) {
  const args = ["--env-file=/dev/null", "config", "--format=json"];
  const env = { PATH: process.env.PATH, ...given };
  return run("docker-compose", args, { cwd: join(repository, "deploy/compose"), env });
}

const { services } = JSON.parse((await composeConfig(variables)).stdout);

test("the Dockerfile passes a linter, builds with our Rust, and does not run as root", () => {
  const dockerfile = read("deploy/Dockerfile");
  assert.deepEqual(validate(dockerfile), []);
  const [, rust] = read("Cargo.toml").match(/^rust-version = "(.+)"/m);
  assert.ok(dockerfile.includes(`FROM rust:${rust}-`));
  const { runAsUser } = parse(read("deploy/helm/hookhaul/values.yaml")).podSecurityContext;
  assert.match(dockerfile, new RegExp(`^USER ${runAsUser}:`, "m"));
});

test("compose has no default secret, and names the missing one", async () => {
  const { code, stderr } = await composeConfig({ ...variables, ENCRYPTION_KEY: "" });
  assert.notEqual(code, 0);
  assert.match(stderr, /ENCRYPTION_KEY.*set it in \.env/);
});

test("compose publishes ports on loopback only, and mounts files that exist", () => {
  for (const { ports = [], volumes = [], build } of Object.values(services)) {
    for (const port of ports) assert.equal(port.host_ip, "127.0.0.1");
    const files = volumes.filter(({ type }) => type === "bind").map(({ source }) => source);
    if (build) files.push(join(build.context, build.dockerfile));
    for (const file of files) assert.ok(existsSync(file), file);
  }
});

test("Prometheus and Grafana are provisioned with what compose mounts", async () => {
  const mounted = (service, path) =>
    services[service].volumes.find(({ target }) => target === path);
  const file = mounted("prometheus", "/etc/prometheus/prometheus.yml").source;
  await outputOf("promtool", ["check", "config", "--syntax-only", file]);
  const { rule_files: rules, scrape_configs: jobs } = parse(readFileSync(file, "utf8"));
  assert.ok(mounted("prometheus", rules[0]));
  assert.deepEqual(jobs[0].dns_sd_configs[0].names, ROLES);

  const { providers } = parse(read("deploy/compose/grafana/dashboards.yaml"));
  assert.ok(mounted("grafana", providers[0].options.path));
});

test("the roles deliver a webhook with compose's commands and settings", async () => {
  const installation = await install({ ADMIN_KEY: undefined, ALLOW_NETWORKS: undefined });
  const { DATABASE_URL, AMQP_URL } = installation.settings;
  const start = ({ command, environment }) => {
    const settings = Object.entries(environment).map(([name, value]) => [
      name.replace("HOOKHAUL_", ""),
      value,
    ]);
    return installation.start(command, { ...Object.fromEntries(settings), DATABASE_URL, AMQP_URL });
  };
  const roles = await Promise.all(ROLES.map((role) => start(services[role])));

  const app = await roles[0].api.createApp();
  await app.addEndpoint((await startReceiver()).url);
  assert.equal((await app.deliver()).status, "delivered");
  for (const role of roles) assert.doesNotMatch(role.stderr, /unknown setting/);
});
