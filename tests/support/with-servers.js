// Runs a command with a PostgreSQL and a RabbitMQ for ordinary tests to share:
//   node support/with-servers.js node --test delivery/
import { spawn } from "node:child_process";
import { once } from "node:events";

import { cleanUp, onExit } from "./cleanup.js";
import { startPostgres } from "./postgres.js";
import { startRabbitmq } from "./rabbitmq.js";

const [program, ...args] = process.argv.slice(2);
const [postgres, rabbitmq] = await Promise.all([
  // Tests that crash a server have their own, so this one need not wait for the disk.
  startPostgres({ config: { fsync: "off" } }),
  startRabbitmq(),
]);
const env = { ...process.env, TEST_DATABASE_URL: postgres.url, TEST_AMQP_URL: rabbitmq.url };
const command = spawn(program, args, { env, stdio: "inherit" });
onExit(() => command.kill());
const [code] = await once(command, "exit");
await cleanUp();
process.exitCode = code ?? 1;
