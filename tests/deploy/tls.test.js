// TLS to both servers under a private CA, as users with the least privileges that the manual gives.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  Broker,
  certificateAuthority,
  eventually,
  freePort,
  install,
  query,
  repository,
  startPostgres,
  startRabbitmq,
  startReceiver,
} from "../support/index.js";

const [authority, stranger] = await Promise.all([certificateAuthority(), certificateAuthority()]);
const certificate = await authority.issue("localhost");
const amqpsPort = await freePort();
const [postgres, rabbitmq] = await Promise.all([
  startPostgres({
    config: { ssl: "on", fsync: "off" },
    files: {
      "server.crt": certificate.cert,
      "server.key": certificate.key,
      "pg_hba.conf":
        "host all postgres 127.0.0.1/32 trust\nhostssl all hookhaul 127.0.0.1/32 scram-sha-256\n",
    },
  }),
  startRabbitmq({
    config: {
      "listeners.ssl.1": `127.0.0.1:${amqpsPort}`,
      "ssl_options.cacertfile": authority.certFile,
      "ssl_options.certfile": certificate.certFile,
      "ssl_options.keyfile": certificate.keyFile,
      "ssl_options.verify": "verify_none",
    },
  }),
]);

const PASSWORD = "p@ss/word:1";
const login = (user) => `${user}:${encodeURIComponent(PASSWORD)}`;
const read = (page) => readFileSync(join(repository, "docs", page), "utf8");
for (const statement of read("deploying.md").match(/^CREATE .*/gm)) {
  await query(postgres.url, statement.replace("'PASSWORD'", `'${PASSWORD}'`));
}
for (const command of read("security.md").match(/(?<=^rabbitmqctl ).*/gm)) {
  await rabbitmq.ctl(...command.replace("PASSWORD", PASSWORD).replaceAll("'", "").split(" "));
}

/** The broker as `user` sees it. */
const brokerOf = (user) =>
  new Broker(`amqp://${login(user)}@127.0.0.1:${rabbitmq.port}/hookhaul`, "hookhaul");

const urls = {
  DATABASE_URL: (host, ca) =>
    `postgres://${login("hookhaul")}@${host}:${postgres.port}/hookhaul?sslmode=verify-full${ca ? `&sslrootcert=${ca}` : ""}`,
  AMQP_URL: (host, ca) =>
    `amqps://${login("hookhaul")}@${host}:${amqpsPort}/hookhaul${ca ? `?cacertfile=${ca}` : ""}`,
};
const installation = await install(
  {
    DATABASE_URL: urls.DATABASE_URL("localhost", authority.certFile),
    AMQP_URL: urls.AMQP_URL("localhost", authority.certFile),
    AMQP_PREFIX: "hookhaul",
    RETRY_DELAYS: "500ms",
  },
  { postgres, rabbitmq },
);

test("an event goes through every queue, with verified TLS to both servers", async () => {
  const role = await installation.start("all");
  const receiver = await startReceiver(() => (receiver.requests.length === 1 ? 503 : 200));
  const app = await role.api.createApp({ app_slug: "shop" });
  await app.addEndpoint(receiver.url);
  await eventually(async () => (await role.metric("hookhaul_broker_up", { link: "intake" })) === 1);

  await brokerOf("shop").publish("shop.order.paid", {});
  await brokerOf("shop").publish("shop.order.paid", "not JSON");
  await assert.rejects(brokerOf("shop").publish("other.order.paid", {}));
  await receiver.received(2);
  await brokerOf("hookhaul").take("ingest.rejected");
  await eventually(async () => (await role.metric("hookhaul_retries_scheduled_total")) === 1);

  const sessions =
    "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'hookhaul' AND client_port > 0";
  assert.deepEqual(await query(postgres.url, sessions), [{ ssl: true }]);
  assert.deepEqual(await role.stop(), { code: 0, signal: null });
  assert.doesNotMatch(role.stderr, /ACCESS.REFUSED|permission denied/i);
});

test("the runbook's commands show the queues of that virtual host", async () => {
  const role = await installation.start("dispatcher");
  const commands = read("runbook.md").match(/(?<=`)rabbitmq(ctl|-diagnostics) [^`]+/g);
  const [alarms, sizes, consumers] = commands.map((command) => command.split(" "));

  assert.equal(commands.length, 3);
  await rabbitmq.tool(...alarms);
  assert.match(await rabbitmq.tool(...sizes), /^hookhaul\.deliveries\t0\t\d+$/m);
  await eventually(async () =>
    assert.match(await rabbitmq.tool(...consumers), /^hookhaul\.deliveries\t0\t1$/m),
  );
  await role.stop();
});

const UNTRUSTED = /certificate.*(UnknownIssuer|BadSignature|not trusted|unknown issuer)/i;

for (const [setting, url] of Object.entries(urls)) {
  for (const [fault, host, ca, message] of [
    ["another CA", "localhost", stranger.certFile, UNTRUSTED],
    ["no CA", "localhost", undefined, UNTRUSTED],
    ["another host name", "127.0.0.1", authority.certFile, /certificate not valid for name/],
  ]) {
    test(`${setting} with ${fault} is refused, and the log says why`, async () => {
      const role = await installation.launch("dispatcher", { [setting]: url(host, ca) });
      await role.logged(message);
      assert.equal((await role.probe("/readyz")).status, 503);
      await role.stop();
      assert.doesNotMatch(role.stderr, /word(:|%3A)1/);
    });
  }

  test(`${setting} with a CA file that is not there stops start-up`, async () => {
    const missing = `${authority.certFile}.missing`;
    const settings = { [setting]: url("localhost", missing), METRICS_LISTEN: "127.0.0.1:0" };
    const { code, stderr } = await installation.run(["dispatcher"], settings);
    assert.ok(code > 0);
    assert.ok(stderr.includes(setting) && stderr.includes(missing), stderr);
  });
}

const plain = await startPostgres({ config: { fsync: "off" } });
const secured = (host, options) =>
  `postgres://postgres@${host}:${postgres.port}/hookhaul?${options}`;
const [ours, theirs] = [authority, stranger].map(({ certFile }) => `sslrootcert=${certFile}`);

for (const [what, DATABASE_URL, refusal] of [
  ["verify-ca skips the name", secured("127.0.0.1", `sslmode=verify-ca&${ours}`)],
  ["verify-ca checks the issuer", secured("localhost", `sslmode=verify-ca&${theirs}`), UNTRUSTED],
  ["require checks no certificate", secured("127.0.0.1", "sslmode=require")],
  ["require with roots skips the name", secured("127.0.0.1", `sslmode=require&${ours}`)],
  [
    "require with roots checks the issuer",
    secured("localhost", `sslmode=require&${theirs}`),
    UNTRUSTED,
  ],
  ["require refuses plain text", `${plain.url}?sslmode=require`, /does not support TLS/],
  ["sslrootcert=system takes a good certificate", secured("localhost", "sslrootcert=system")],
  [
    "sslrootcert=system checks the name",
    secured("127.0.0.1", "sslrootcert=system"),
    /not valid for name/,
  ],
  [
    "sslrootcert=system refuses plain text",
    `${plain.url}?sslrootcert=system`,
    /does not support TLS/,
  ],
]) {
  test(`in DATABASE_URL, ${what}`, async () => {
    const env = { SSL_CERT_FILE: authority.certFile };
    const role = await installation.launch("dispatcher", { DATABASE_URL }, { env });
    await (refusal ? role.logged(refusal) : role.ready());
    assert.equal((await role.probe("/readyz")).status, refusal ? 503 : 200);
    await role.stop();
  });
}
