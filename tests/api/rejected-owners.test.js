import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually, install, startReceiver } from "../support/index.js";

/** Ingest and a dispatcher. A test starts the scheduler when it wants the queue cleaned. */
async function scene(settings) {
  const hookhaul = await install(settings);
  const [{ api }] = await Promise.all([hookhaul.start("ingest"), hookhaul.start("dispatcher")]);
  const { broker } = hookhaul;

  async function rejected(...args) {
    const { code, stdout, stderr } = await hookhaul.run(["rejected", ...args]);
    assert.equal(code, 0, stderr);
    return stdout + stderr;
  }
  return {
    hookhaul,
    api,
    broker,
    rejected,
    async tenant(slug, { active = true } = {}) {
      const [app, receiver] = [await api.createApp({ app_slug: slug }), await startReceiver()];
      await app.addEndpoint(receiver.url);
      await app.patch("", { is_active: active });
      return { app, receiver };
    },
    async left(...args) {
      return ((await rejected("list", ...args)).match(/^\w+\.\w+/gm) ?? []).sort();
    },
    /** As a release that noted neither the app nor the time would have left it. */
    unrecorded(routingKey, cause) {
      return broker.withChannel((channel) => {
        const options = { headers: { "x-hookhaul-error": cause }, expiration: "600000" };
        channel.publish(`${broker.prefix}.ingest.rejected`, routingKey, Buffer.from("{}"), options);
        return channel.waitForConfirms();
      });
    },
  };
}

test("a redrive gives a later app with the same slug nothing of the earlier one's", async () => {
  const { broker, rejected, tenant, left, unrecorded } = await scene();
  const first = await tenant("acme", { active: false });
  await broker.publish("acme.before", {});
  await broker.holds("ingest.rejected", 1);
  const id = await broker.withChannel(async (channel) => {
    const { properties } = await channel.get(`${broker.prefix}.ingest.rejected`);
    return properties.headers["x-hookhaul-app-id"];
  });
  await unrecorded("acme.unrecorded", "the app is inactive, and takes no events");
  await first.app.delete("");
  await broker.publish("acme.after", {});
  await broker.holds("ingest.rejected", 3);
  const second = await tenant("acme");

  assert.match(await rejected("redrive"), /Submitted 0 .*2 .*deleted.*1 .*--app/s);
  assert.deepEqual(await left(), ["acme.unrecorded"]);

  // One that was on its way back when the slug changed hands.
  await broker.publish("acme.redriven", {}, { headers: { "x-hookhaul-app-id": id } });
  await broker.holds("ingest.rejected", 2);
  assert.deepEqual(await second.app.list("/messages"), []);
});

test("each command can keep to one app", async () => {
  const { broker, rejected, tenant, left, unrecorded } = await scene();
  await broker.publishAll(
    ["a.one", "ab.two", "c.three"].map((routingKey) => ({ routingKey, body: {} })),
  );
  await unrecorded("a.old", "the app is inactive, and takes no events");
  await unrecorded("c.old", "no such app: `c`");
  await broker.holds("ingest.rejected", 5);
  const [a, c] = [await tenant("a"), await tenant("c")];

  assert.deepEqual(await left("--app", "a"), ["a.old", "a.one"]);
  assert.match(await rejected("redrive", "--app", "a"), /Submitted 2 /);
  await a.receiver.received(2);
  assert.match(await rejected("purge", "--app", "ab"), /Removed 1 /);
  const together = await Promise.all([left(), left(), left()]);
  assert.deepEqual(together, Array(3).fill(["c.old", "c.three"]));
  assert.match(await rejected("redrive"), /Submitted 2 /);
  await c.receiver.received(2);
});

test("a deleted app leaves nothing in the broker", async () => {
  const { hookhaul, broker, tenant, left, unrecorded } = await scene();
  await hookhaul.start("scheduler");
  const { app } = await tenant("gone", { active: false });
  await tenant("stays", { active: false });
  const keys = ["stays.one", "gone.one", "nobody.one"];
  await broker.publishAll(keys.map((routingKey) => ({ routingKey, body: {} })));
  await unrecorded("gone.old", "the app is inactive, and takes no events");
  await unrecorded("stays.old", "the app is inactive, and takes no events");
  await broker.holds("ingest.rejected", 5);

  await app.delete("");
  await eventually(async () =>
    assert.deepEqual(await left(), ["nobody.one", "stays.old", "stays.one"]),
  );
});

test("messages go after RETENTION, even one that the broker moved and those behind it", async () => {
  const { hookhaul, broker, left } = await scene({ RETENTION: "3s" });
  const [ingest] = hookhaul.roles.filter(({ args }) => args[0] === "ingest");
  await ingest.stop();
  const published = Date.now();
  await broker.publish("nobody.expired", {}, { expiration: "1" });
  await broker.holds("ingest.rejected", 1);
  await hookhaul.startAgain(ingest);
  await broker.publish("nobody.refused", {});
  await broker.holds("ingest.rejected", 2);

  await hookhaul.start("scheduler");
  await eventually(async () => assert.deepEqual(await left(), []));
  assert.ok(Date.now() - published >= 3000);
});
