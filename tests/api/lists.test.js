import assert from "node:assert/strict";
import { test } from "node:test";

import { install, startHookhaul } from "../support/index.js";
import { refused } from "./refusal.js";
import {
  appWithEndpoint,
  assertHas,
  awaitingRetry,
  column,
  deliverAll,
  LONG_AGO,
  NOWHERE,
  numbered,
} from "./scenes.js";

const { api } = await startHookhaul({ RETRY_DELAYS: "1h" });

test("seven rows of one moment, two to a page, appear once each and newest first", async () => {
  const { app } = await appWithEndpoint(api);
  const answers = (await deliverAll(app, numbered(7))).reverse();

  for (const path of ["/messages", "/deliveries"]) {
    const byOffset = [0, 2, 4, 6].map((offset) => app.get(path, { limit: 2, offset }));
    const pages = await Promise.all(byOffset);
    assertHas(pages[0], { total: 7, limit: 2, offset: 0, has_more: true });
    assertHas(pages[3], { total: 7, offset: 6, has_more: false, next_cursor: null });
    for (const rows of [column(pages, "data").flat(), await app.list(path, { limit: 2 })]) {
      assert.deepEqual(column(rows, "event_id"), column(answers, "event_id"));
    }
  }
});

test("every other list pages by cursor too", async () => {
  const app = await api.createApp();
  for (const { n } of numbered(5)) {
    await api.createApp();
    await api.post("/keys", { name: "a", scope: "read" });
    await api.post("/webhooks/event-catalogs", { slug: `c${n}`, name: "a", events: [] });
    await app.addEndpoint(NOWHERE);
    await app.post("/deliveries/replay", { start_date: LONG_AGO });
  }

  const own = `/webhooks/apps/${app.slug}`;
  for (const [path, id] of Object.entries({
    "/webhooks/apps": "app_slug",
    "/keys": "id",
    "/webhooks/event-catalogs": "slug",
    [`${own}/endpoints`]: "id",
    [`${own}/deliveries/replay`]: "task_id",
  })) {
    const whole = column((await api.get(path)).data, id);
    assert.ok(whole.length >= 5, path);
    assert.deepEqual(column(await api.list(path, { limit: 2 }), id), whole);
  }
});

test("a cursor is unmoved by new rows", async () => {
  const app = await api.createApp();
  const [oldest] = await deliverAll(app, numbered(3));
  const { next_cursor: cursor } = await app.get("/messages", { limit: 2 });

  await app.trigger();

  assert.deepEqual(column(await app.list("/messages", { cursor }), "event_id"), [oldest.event_id]);
});

test("every filter of deliveries works, alone and together", async () => {
  const { app, endpoint, receiver } = await appWithEndpoint(api, undefined, { max_retries: 1 });
  const delivered = await app.deliver("a");
  const failed = await app.deliver("a", { answer: 400 });
  const expired = await app.deliver("b", { answer: 503 });
  await app.delete(`/endpoints/${endpoint.id}`);
  const second = await app.addEndpoint(receiver.url);
  const [id] = (await app.trigger("b", { answer: 503 })).delivery_ids;
  const pending = await awaitingRetry(app, id);

  for (const [query, expected] of [
    [{ unknown: "ignored" }, [pending, expired, failed, delivered]],
    [{ status: "pending" }, [pending]],
    [{ status: "delivering" }, []],
    [{ status: "delivered" }, [delivered]],
    [{ status: "success" }, [delivered]],
    [{ status: "failed" }, [failed]],
    [{ status: "expired" }, [expired]],
    [{ status: "permanently_failed" }, [expired, failed]],
    [{ endpoint_id: second.id }, [pending]],
    [{ event_name: "b" }, [pending, expired]],
    [{ event_id: failed.event_id }, [failed]],
    [{ since: expired.timestamp }, [pending, expired]],
    [{ until: new Date(Date.parse(failed.timestamp) - 1).toISOString() }, [delivered]],
    [{ event_name: "b", endpoint_id: endpoint.id, since: failed.timestamp }, [expired]],
    [{ event_id: failed.event_id, status: "delivered" }, []],
  ]) {
    const { data, total } = await app.get("/deliveries", query);
    const ids = column(expected, "delivery_id");
    assert.deepEqual([query, column(data, "delivery_id"), total], [query, ids, ids.length]);
  }
});

test("a time is understood however people write it", async () => {
  const app = await api.createApp();
  const firstPoint = async (start) => {
    const query = `interval=minute&start_date=${start}&end_date=2026-01-02T04:00:00Z`;
    return new Date((await app.get(`/timeseries?${query}`)).data[0].timestamp).toISOString();
  };

  for (const [written, meant] of Object.entries({
    "2026-01-02": "00:00",
    "2026-01-02T03:04Z": "03:04",
    "2026-01-02T03:04:05": "03:04",
    "2026-01-02T03:04:05.678-00:30": "03:34",
    "2026-01-02%2003:04:05%2B01:00": "02:04",
    "2026-01-02T03:04:05+01:00": "02:04",
    "2026-01-02+03:04:05+01:00": "02:04",
  })) {
    assert.equal(await firstPoint(written), `2026-01-02T${meant}:00.000Z`, written);
    await app.get(`/deliveries?since=${written}`);
  }
});

test("a bad query names its parameter", async () => {
  const app = await api.createApp();
  for (const query of ["since=01/02/2026", "status=lost", "limit=-1", "offset=x", "cursor=x"]) {
    await refused(app, `GET /deliveries?${query}`, undefined, 400, RegExp(query.split("=")[0]));
  }
});

test("the total stops counting at 10,000, and a name is found however common it is", async () => {
  const app = await (await (await install()).start("ingest")).api.createApp();
  const batch = numbered(1000).map((payload) => ({ event_name: "a", payload }));
  const early = await app.addEndpoint(NOWHERE);
  await Promise.all(numbered(11).map(() => app.triggerBatch(batch)));
  const late = await app.addEndpoint(NOWHERE);
  const [common, rare] = [await app.trigger("a"), await app.trigger("b")];

  for (const path of ["/messages", "/deliveries"]) {
    assertHas(await app.get(path, { limit: 1 }), { total: 10_000, has_more: true });
  }
  for (const [{ id }, name, expected] of [
    [late, "a", [common.delivery_ids[1]]],
    [late, "b", [rare.delivery_ids[1]]],
    [early, "b*", [rare.delivery_ids[0]]],
    [late, "c", []],
  ]) {
    const found = await app.list("/deliveries", { endpoint_id: id, event_name: name });
    assert.deepEqual([name, column(found, "delivery_id")], [name, expected]);
  }
});

test("a name or a pattern is looked up in the index, and not sought in all of history", async () => {
  const hookhaul = await install();
  await hookhaul.run(["migrate"]);
  await hookhaul.query(`INSERT INTO events (app_id, id, name, payload)
    SELECT md5('app')::uuid, gen_random_uuid(), 'a', '' FROM generate_series(1, 5000); ANALYZE`);

  for (const name of ["b", "b.*"]) {
    const plan = await hookhaul.query(
      `EXPLAIN SELECT FROM events WHERE app_id = md5('app')::uuid AND is_named(name, '${name}')`,
    );
    assert.match(column(plan, "QUERY PLAN").join("\n"), /Index Cond: .*name/);
  }
});
