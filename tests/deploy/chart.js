import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { parse, parseAllDocuments } from "yaml";

import { repository, run, temporaryFolder } from "../support/index.js";

export const chart = join(repository, "deploy/helm/hookhaul");
export const alertsFile = join(chart, "monitoring/alerts.yaml");
export const ROLES = ["ingest", "dispatcher", "scheduler"];

export const rulesOf = ({ groups }) => groups.flatMap(({ rules }) => rules);
export const alerts = rulesOf(parse(readFileSync(alertsFile, "utf8")));

const dashboardFolder = join(chart, "monitoring/dashboards");
export const dashboards = Object.fromEntries(
  readdirSync(dashboardFolder).map((name) => [
    name,
    JSON.parse(readFileSync(join(dashboardFolder, name))),
  ]),
);

const home = temporaryFolder("helm");

/** Runs Helm, which sees no cluster but the one in `kubeconfig`: `{ code, stdout, stderr }`. */
export function helm(args, { values, kubeconfig = join(home, "no-cluster") } = {}) {
  const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: kubeconfig };
  if (!values) return run("helm", args, { env });
  const input = JSON.stringify({ image: { repository: "example.com/hookhaul" }, ...values });
  return run("helm", [...args, "--values=-"], { env, input });
}

export const objectsIn = (yaml) =>
  parseAllDocuments(yaml).flatMap((document) => document.toJS() ?? []);

/** The objects that a chart makes of `values`. */
export async function objectsOf(folder, values) {
  const { code, stdout, stderr } = await helm(["template", "hookhaul", folder], { values });
  if (code !== 0) throw new Error(stderr);
  return objectsIn(stdout);
}

/** The same for this chart, as `find(kind, name)`. */
export async function render(values) {
  const objects = await objectsOf(chart, values);
  return (kind, name) =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
}

/** A release called hookhaul, in a namespace of its own. */
export async function helmRelease(cluster, namespace) {
  await cluster.createNamespace(namespace);
  const attempt = (args, values) =>
    helm([...args, "--namespace", namespace], { values, kubeconfig: cluster.kubeconfig });
  const list = async (api, kind) =>
    (await cluster.get(`${api}/namespaces/${namespace}/${kind}`)).items;
  return {
    attempt,
    list,
    async run(args, values) {
      const { code, stdout, stderr } = await attempt(args, values);
      assert.equal(code, 0, stderr);
      assert.doesNotMatch(stderr, /warning|PodSecurity/i);
      return stdout;
    },
    deployment: (role) =>
      cluster.get(`/apis/apps/v1/namespaces/${namespace}/deployments/hookhaul-${role}`),
    templates: async () =>
      (await list("/apis/apps/v1", "deployments")).map(({ spec }) => spec.template),
  };
}
