// A control plane with no nodes: it validates and stores objects, and runs no pod.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import {
  certificateAuthority,
  Child,
  eventually,
  freePort,
  temporaryFolder,
} from "../support/index.js";

export async function startCluster() {
  const folder = temporaryFolder("cluster");
  const authority = await certificateAuthority();
  const { certFile, keyFile } = await authority.issue("127.0.0.1");
  const port = await freePort();
  const cluster = new Cluster(`https://127.0.0.1:${port}`, authority, folder);
  const tokens = join(folder, "tokens.csv");
  writeFileSync(tokens, `${cluster.token},admin,1,system:masters\n`);

  const server = new Child("kube-apiserver", [
    `--etcd-servers=${await startEtcd(folder)}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--secure-port=${port}`,
    `--tls-cert-file=${certFile}`,
    `--tls-private-key-file=${keyFile}`,
    `--service-account-key-file=${certFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    `--service-account-issuer=${cluster.url}`,
    `--token-auth-file=${tokens}`,
    "--authorization-mode=RBAC",
    "--service-cluster-ip-range=10.0.0.0/24",
  ]);
  await server.until(() => cluster.request("GET", "/readyz"), { timeout: 180_000 });
  return cluster;
}

async function startEtcd(folder) {
  const clients = `http://127.0.0.1:${await freePort()}`;
  const peers = `http://127.0.0.1:${await freePort()}`;
  const etcd = new Child("etcd", [
    `--data-dir=${join(folder, "etcd")}`,
    `--listen-client-urls=${clients}`,
    `--advertise-client-urls=${clients}`,
    `--listen-peer-urls=${peers}`,
    `--initial-advertise-peer-urls=${peers}`,
    `--initial-cluster=default=${peers}`,
  ]);
  await etcd.until(async () => (await fetch(`${clients}/health`)).ok);
  return clients;
}

class Cluster {
  token = randomUUID();

  constructor(url, authority, folder) {
    Object.assign(this, { url, authority, kubeconfig: join(folder, "kubeconfig") });
    const cluster = { server: url, "certificate-authority": authority.certFile };
    const config = {
      clusters: [{ name: "test", cluster }],
      users: [{ name: "test", user: { token: this.token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      "current-context": "test",
    };
    writeFileSync(this.kubeconfig, JSON.stringify(config), { mode: 0o600 });
  }

  /** Gives the answer's text, and fails on anything but success. */
  async request(method, path, body) {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const request = https.request(this.url + path, { method, headers, ca: this.authority.cert });
    const [response] = await once(request.end(JSON.stringify(body)), "response");
    const answer = await text(response);
    assert.ok(response.statusCode < 300, `${method} ${path}: ${answer}`);
    return answer;
  }

  async get(path) {
    return JSON.parse(await this.request("GET", path));
  }

  /** A namespace that warns of whatever breaks the restricted Pod Security profile. */
  async createNamespace(name) {
    const labels = { "pod-security.kubernetes.io/warn": "restricted" };
    await this.request("POST", "/api/v1/namespaces", { metadata: { name, labels } });
  }

  async createSecret(namespace, name, stringData) {
    const secret = { metadata: { name }, stringData };
    await this.request("POST", `/api/v1/namespaces/${namespace}/secrets`, secret);
  }

  /** A Secret's keys and their text. */
  async secret(namespace, name) {
    const { data } = await this.get(`/api/v1/namespaces/${namespace}/secrets/${name}`);
    const decode = ([key, value]) => [key, Buffer.from(value, "base64").toString()];
    return Object.fromEntries(Object.entries(data).map(decode));
  }

  /** Makes an operator's kind known, with no check of its `spec`. */
  async defineKind(group, kind) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = {
      openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
    };
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    await this.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
    await eventually(async () => (await this.request("GET", `/apis/${group}/v1`)).includes(plural));
  }
}
