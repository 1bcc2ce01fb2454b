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

/** The objects that the chart makes of `values`, as `find(kind, name)`. */
export async function render(values) {
  const { code, stdout, stderr } = await helm(["template", "hookhaul", chart], { values });
  if (code !== 0) throw new Error(stderr);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  return (kind, name) =>
    objects.find((object) => object?.kind === kind && object.metadata.name === name);
}
