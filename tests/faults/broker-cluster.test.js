import assert from "node:assert/strict";
import { test } from "node:test";

import {
  install,
  Load,
  overAmqp,
  overHttp,
  startRabbitmq,
  startRoles,
  waitingRetries,
} from "./rig/index.js";
import { RECOVERY } from "./rig/broker-faults.js";

const NAMES = ["a", "b", "c"];

async function startCluster() {
  const config = { "cluster_formation.peer_discovery_backend": "classic_config" };
  NAMES.forEach((name, index) => {
    config[`cluster_formation.classic_config.nodes.${index + 1}`] = `${name}@localhost`;
  });
  return Promise.all(NAMES.map((name) => startRabbitmq({ name, config })));
}

async function describeQueue(node, name) {
  const columns = ["name", "leader", "members"];
  const queues = JSON.parse(await node.ctl("list_queues", ...columns, "--formatter", "json"));
  return queues.find((queue) => queue.name === name);
}

test("a three-node cluster loses its leader, and the work goes on without it", async (t) => {
  const nodes = await startCluster();
  const urls = nodes.map(({ url }) => url);
  const settings = { AMQP_URL: urls.join(","), RETRY_DELAYS: "2s" };
  const story = await startRoles(await install(settings, { rabbitmq: nodes[0] }));
  const { hookhaul, ingest, app, ledger } = story;
  await ledger.addEndpoint();
  const http = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  const amqp = new Load(ledger, [overAmqp(app, hookhaul.broker, urls)], { perSecond: 10 });
  await http.flowing();
  const retries = await waitingRetries(ingest.api);

  const queue = await describeQueue(nodes[0], `${hookhaul.broker.prefix}.deliveries`);
  assert.equal(queue.members.length, 3);
  await nodes.find(({ node }) => node === queue.leader).kill();
  retries.endpoint.answer = 200;
  await http.more();
  const waits = await Promise.all([ledger, retries.ledger].map((one) => one.caughtUp(RECOVERY)));
  t.diagnostic(`caught up ${Math.max(...waits)} s after the loss`);

  await amqp.flowing();
  await amqp.stop();
  await http.finish(t);
  t.diagnostic(await retries.ledger.balance());
  assert.deepEqual(http.refusals, []);
});
