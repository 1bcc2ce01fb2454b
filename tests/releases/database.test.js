// A database that an earlier release wrote opens whole, and the work that waits in it is done.
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";

import { assertHas, column, LONG_AGO, replayed } from "../api/scenes.js";
import { Visitor } from "../portal/visitor.js";
import { Api, verifyJwt, verifyStandard } from "../support/index.js";
import { assertSameAnswers, readEverything } from "./answers.js";
import { assertContained } from "./contained.js";
import { finish, formatOf, reportsFormat, stopCleanly } from "./database.js";
import { ODD_PAYLOAD, oddEvent, writtenBy } from "./old-database.js";
import { FORMAT, releases } from "./releases.js";

for (const release of releases) {
  for (const finished of [false, true]) {
    describe(`a database of ${release.name}, ${finished ? "after" : "before"} the finish`, () =>
      story(release, finished));
  }
}

function story(release, finished) {
  let written, answers, api;
  const appOf = (scene) => scene.app.via(api);

  before(async () => {
    written = await writtenBy(release);
    const { hookhaul } = written;
    // Ingest alone changes nothing, so the answers hold still.
    const old = await hookhaul.start("ingest", {}, { binary: release.binary });
    answers = await readEverything(old.api);
    await stopCleanly(old);
    const ingest = await hookhaul.start("ingest");
    ({ api } = ingest);
    if (finished) await finish(hookhaul);
    await reportsFormat(ingest, finished ? FORMAT : release.format);
  });

  test("gives every answer that the release gave", async (t) => {
    await assertSameAnswers(api, answers);
    t.diagnostic(`${answers.size} answers`);
  });

  test("takes the keys, links and sessions that it gave out, each with its rights", async () => {
    const { app, keys, revoked, link, visitors } = written.access;
    const statuses = async (key) => {
      const holder = new Api(api.url, key);
      const calls = [
        app.via(holder).request("GET", "/endpoints"),
        app.via(holder).request("POST", "/trigger", { body: oddEvent() }),
        written.history.app.via(holder).request("GET", "/endpoints"),
      ];
      return column(await Promise.all(calls), "status");
    };
    assert.deepEqual(await statuses(keys.admin), [200, 200, 404]);
    assert.deepEqual(await statuses(keys.read), [200, 403, 404]);
    assert.deepEqual((await statuses(keys.publish)).slice(0, 2), [403, 200]);
    assert.deepEqual(await statuses(revoked), [401, 401, 401]);

    const { pathname, search } = new URL(link.url);
    const returning = visitors.map(({ setCookie }) => new Visitor(api.url, setCookie));
    for (const visitor of [await Visitor.following(api.url + pathname + search), ...returning]) {
      assert.ok(await visitor.isSignedIn());
    }
  });

  test("knows its idempotency keys", async () => {
    const { receipt, replay, task } = written.history;
    const app = appOf(written.history);
    const headers = { "idempotency-key": "once" };
    assertContained(
      { ...receipt, duplicate: true },
      await app.post("/trigger", oddEvent(), headers),
    );
    assert.equal(
      (await app.request("POST", "/trigger", { body: oddEvent("{}"), headers })).status,
      409,
    );
    assert.equal((await app.post("/deliveries/replay", replay)).task_id, task.task_id);
  });

  test("sends what waited, as each endpoint's options say and signed with every secret", async () => {
    const { receiver, endpoints, secrets, ownSecrets, publicKey, eventId, laterId } =
      written.options;
    const refused = receiver.requests;
    Object.assign(receiver, { answer: 200, requests: [] });
    await Promise.all(["dispatcher", "scheduler"].map((role) => written.hookhaul.start(role)));
    await appOf(written.options).drained();

    const at = (name) => receiver.requests.filter(({ path }) => path === `/${name}`);
    for (const name of Object.keys(endpoints)) {
      assert.deepEqual(column(at(name), "id").sort(), [eventId, laterId], name);
      const firstTry = refused.find(({ path }) => path === `/${name}`);
      assert.equal(at(name).find(({ id }) => id === eventId).text, firstTry.text, name);
      for (const request of at(name)) {
        assert.ok(request.text.includes(ODD_PAYLOAD), request.text);
        for (const secret of name === "own" ? ownSecrets : secrets) verifyStandard(request, secret);
        verifyJwt(request, publicKey);
      }
    }
    assert.deepEqual(column(at("ordered"), "id"), [eventId, laterId]);
    assert.equal(at("raw")[0].headers["x-token"], "sealed");
    assert.equal(at("login")[0].headers.authorization, `Basic ${btoa("user:p@ss")}`);
  });

  test("applies its filters and schemas to the last digit", async () => {
    const nearly = ODD_PAYLOAD.replace("9007199254740993", "9007199254740992");
    assertHas(await appOf(written.options).post("/trigger", oddEvent()), { filtered_count: 0 });
    assertHas(await appOf(written.options).post("/trigger", oddEvent(nearly)), {
      filtered_count: 1,
    });

    const app = appOf(written.catalogued);
    const body = { event_name: "paid", payload: {} };
    assert.equal((await app.request("POST", "/trigger", { body })).status, 400);
    await app.deliver("paid", { n: 1 });
    const [request] = written.catalogued.receiver.requests;
    assert.equal(request.text, '{"n":1}');
    verifyStandard(request, app.created.signing_secret);
  });

  test("goes on with a replay from where it was", async () => {
    const { task, receiver } = written.halfReplayed;
    assertHas(await replayed(appOf(written.halfReplayed), task), {
      replayed_count: 5,
      failed_count: 0,
    });
    assert.equal(receiver.requests.length, 10);
  });

  test("recovers what an endpoint failed and missed", async () => {
    const { endpoint, receiver } = written.missed;
    const app = appOf(written.missed);
    Object.assign(receiver, { answer: 200, requests: [] });
    await replayed(app, await app.post(`/endpoints/${endpoint.id}/recover`, { since: LONG_AGO }));
    assert.deepEqual(receiver.requests.map(({ json }) => json.type).sort(), ["gone", "missed"]);
  });

  test("leaves alone a retry that is not due, and the format", async () => {
    const { app, deliveryId, receiver } = written.postponed;
    const path = `/webhooks/apps/${app.slug}/deliveries/${deliveryId}`;
    await assertSameAnswers(api, new Map([[path, answers.get(path)]]));
    assert.equal(receiver.requests.length, 1);
    assert.equal(await formatOf(written.hookhaul), finished ? FORMAT : release.format);
    await stopCleanly(...written.hookhaul.roles.filter(({ exit }) => !exit));
  });
}
