// Does a kubelet's part for one Deployment or Job, with ports moved to loopback and mounts to a folder.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { freePort, temporaryFolder } from "../support/index.js";
import { Role } from "../support/role.js";

/** Launches a pod, and waits until its probes pass. */
export async function runPod(cluster, deployment, options) {
  const pod = await launchPod(cluster, deployment, options);
  for (const probe of ["startupProbe", "livenessProbe", "readinessProbe"]) {
    await pod.role.until(() => pod.passes(probe), { what: probe });
  }
  return pod;
}

/** Gives the process as `role`, `url(name)` for each named port, and `passes(probe)`. */
export async function launchPod(cluster, workload, options) {
  const { containers, volumes } = workload.spec.template.spec;
  const [container] = containers;
  const secret = (name) => cluster.secret(workload.metadata.namespace, name);

  const moves = new Map();
  const addresses = {};
  for (const { name, containerPort } of container.ports ?? []) {
    addresses[name] = `127.0.0.1:${await freePort()}`;
    moves.set(`0.0.0.0:${containerPort}`, addresses[name]);
  }
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    const { projected } = volumes.find((volume) => volume.name === name);
    moves.set(mountPath, await project(projected, secret));
  }

  const settings = {};
  for (const [name, given] of await variablesOf(container, secret)) {
    const value = [...moves].reduce((text, [from, to]) => text.replace(from, to), given);
    if (value.startsWith("0.0.0.0:")) {
      // A Job's command opens no port.
      assert.equal(workload.kind, "Job", `${name} is not among the container's ports`);
      continue;
    }
    if (name.startsWith("HOOKHAUL_")) settings[name.replace("HOOKHAUL_", "")] = value;
  }

  const role = new Role(container.args, settings, options);
  const url = (port) => `http://${addresses[port]}`;
  const passes = async (probe) => {
    const { port, path } = container[probe].httpGet;
    return (await fetch(url(port) + path)).ok;
  };
  return { role, url, passes };
}

/** The container's variables, with Secrets read and `$(NAME)` and `$$` expanded. */
export async function variablesOf(container, secret) {
  const variables = new Map();
  const expand = (whole, name) => (name ? (variables.get(name) ?? whole) : "$");
  for (const { name, value, valueFrom } of container.env) {
    if (!valueFrom) {
      variables.set(name, value.replace(/\$\$|\$\((\w+)\)/g, expand));
      continue;
    }
    const reference = valueFrom.secretKeyRef;
    const found = (await secret(reference.name))[reference.key];
    if (found !== undefined) variables.set(name, found);
    else assert.ok(reference.optional, `the Secret ${reference.name} lacks ${reference.key}`);
  }
  return variables;
}

async function project({ sources }, secret) {
  const folder = temporaryFolder("volume");
  for (const { name, items } of sources.map((source) => source.secret)) {
    const keys = await secret(name);
    for (const { key, path } of items) writeFileSync(join(folder, path), keys[key]);
  }
  return folder;
}
