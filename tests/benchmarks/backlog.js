// The memory of each role while a deep backlog, or one of large payloads, builds up and goes out.
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/backlog.js [--deliveries 1000000] ...
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { peakMemory, startRoles, startServers, triggerMany } from "./setup.js";

const { values } = parseArgs({
  options: {
    deliveries: { type: "string", default: "1000000" },
    large: { type: "string", default: "2000" },
    // Long enough for the hung requests to time out, and others to take their place.
    seconds: { type: "string", default: "35" },
  },
});

/** Hangs until `recover`. It keeps no request, unlike the tests' receiver. */
async function startHungReceiver() {
  const receiver = { hung: true, answered: 0 };
  const server = createServer((request, response) => {
    if (receiver.hung) return;
    request.resume().on("end", () => response.end(() => (receiver.answered += 1)));
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  receiver.url = `http://127.0.0.1:${server.address().port}`;
  receiver.recover = () => {
    receiver.hung = false;
    server.closeAllConnections();
  };
  return receiver;
}

async function measure(servers, title, { apps, endpoints, events, bytes }) {
  console.log(title);
  const { hookhaul, api } = await startRoles(servers);
  const receiver = await startHungReceiver();
  for (let made = 0; made < apps; made += 1) {
    const app = await api.createApp();
    for (let added = 0; added < endpoints; added += 1) await app.addEndpoint(receiver.url);
    await triggerMany(app, events, bytes);
  }
  await sleep(values.seconds * 1000);
  console.log(`  while they hang, ${peakMemory(hookhaul)}`);

  const started = performance.now();
  receiver.recover();
  await eventually(() => receiver.answered >= apps * endpoints * events, { timeout: 3_600_000 });
  const took = Math.round((performance.now() - started) / 1000);
  console.log(`  once all are delivered, ${took} s later, ${peakMemory(hookhaul)}`);
  await Promise.all(hookhaul.roles.map((role) => role.stop()));
}

try {
  const servers = await startServers();
  const { deliveries, large } = values;
  await measure(servers, `${deliveries} deliveries of 1 KiB to 10 endpoints`, {
    apps: 1,
    endpoints: 10,
    events: Math.ceil(deliveries / 10),
    bytes: 1024,
  });
  await measure(servers, `${large} different payloads of 1 MiB to 100 endpoints`, {
    apps: 100,
    endpoints: 1,
    events: Math.ceil(large / 100),
    bytes: 2 ** 20,
  });
} finally {
  await cleanUp();
}
process.exit();
