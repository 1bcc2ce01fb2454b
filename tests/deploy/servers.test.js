// What the manual says to do to PostgreSQL and RabbitMQ.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Page } from "../docs/page.js";
import {
  Broker,
  eventually,
  install,
  query,
  startPostgres,
  startRabbitmq,
} from "../support/index.js";
import { chart } from "./chart.js";

const page = new Page("deploying.md");

test("an admin who is no superuser can make the database, as on a managed service", async () => {
  const postgres = await startPostgres({ config: { fsync: "off" } });
  const urlOf = (username, pathname) =>
    Object.assign(new URL(postgres.url), { username, pathname }).href;
  await query(postgres.url, "CREATE ROLE manager LOGIN CREATEROLE CREATEDB");

  for (const statement of page.sample("The servers", "sql").trim().split("\n")) {
    await query(urlOf("manager", "postgres"), statement);
  }

  const hookhaul = await install({ DATABASE_URL: urlOf("hookhaul", "hookhaul") }, { postgres });
  const app = await (await hookhaul.start("ingest")).api.createApp();
  await app.trigger();
});

test("queues that were declared on the first node of a cluster grow to the other two", async () => {
  const lines = page.sample("The servers", "ini").trim().split("\n");
  const example = readFileSync(join(chart, "examples/rabbitmq-operator.yaml"), "utf8");
  for (const line of lines) assert.ok(example.includes(line), line);

  const shared = new Broker(process.env.TEST_AMQP_URL);
  const version = await shared.withChannel(({ connection }) => connection.serverProperties.version);
  const growsByItself = version.localeCompare("3.13", "en", { numeric: true }) >= 0;
  const config = Object.fromEntries(growsByItself ? lines.map((line) => line.split(" = ")) : []);
  const first = await startRabbitmq({ name: "first", config });
  const hookhaul = await install({}, { rabbitmq: first });
  await hookhaul.start("dispatcher");

  const addNode = (name) =>
    startRabbitmq({
      name,
      config: {
        ...config,
        "cluster_formation.peer_discovery_backend": "classic_config",
        "cluster_formation.classic_config.nodes.1": first.node,
        "cluster_formation.classic_config.nodes.2": `${name}@localhost`,
      },
    });
  const others = [await addNode("second"), await addNode("third")];
  const [command] = page.text.match(/rabbitmq-queues grow NODE \w+/);
  for (const { node } of growsByItself ? [] : others) {
    await first.tool(...command.replace("NODE", node).split(" "));
  }

  await eventually(
    async () => {
      const queues = JSON.parse(
        await first.ctl("list_queues", "name", "members", "--formatter", "json"),
      );
      assert.ok(queues.length > 0);
      for (const { name, members } of queues) assert.equal(members.length, 3, name);
    },
    { what: "every queue to have three members", timeout: 180_000 },
  );
});
