// How long support waits for an order's webhooks. From tests/, with a release build:
//
//   HOOKHAUL_BIN=../target/release/hookhaul node support/with-servers.js node benchmarks/search.js
//
//   --apps 10000            each with one endpoint
//   --deliveries 10000000   one for each event; three events share a tag
import assert from "node:assert/strict";
import { parseArgs } from "node:util";

import { Visitor } from "../portal/visitor.js";
import { cleanUp } from "../support/cleanup.js";
import { install } from "../support/installation.js";
import { DAYS, partition } from "./made-up-history.js";

const SAMPLES = 40;
const PAGE = 250_000;
/** One event in this many has the tag `sale`. */
const ON_SALE = 1000;

// Copies of one app, with secrets that cannot be opened. No search opens them.
const COPY_APP = `
  CREATE TABLE made_up_apps AS
  SELECT n, md5('app' || n)::uuid AS app_id, md5('endpoint' || n)::uuid AS endpoint_id FROM generate_series(0, :apps - 1) n;
  CREATE UNIQUE INDEX ON made_up_apps (n);
  INSERT INTO apps (id, slug, secrets) SELECT app_id, 'customer-' || n, '' FROM made_up_apps;
  INSERT INTO app_specs (app_id, spec)
  SELECT made_up_apps.app_id, spec || jsonb_build_object('name', 'Customer ' || n) FROM made_up_apps, app_specs WHERE name = 'Model';
  INSERT INTO endpoints (id, app_id, number, subscriptions, secrets, is_active, failure_count)
  SELECT endpoint_id, app_id, 1, '[]', '', true, (n % 100 = 0)::integer FROM made_up_apps;
  INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes)
  SELECT made_up_apps.endpoint_id, spec, 2 FROM made_up_apps, endpoint_specs`;

const FILL = `
  SET synchronous_commit = off;
  WITH made_up AS (
    SELECT event.n, app_id, endpoint_id, accepted,
           (lpad(to_hex((extract(epoch FROM accepted) * 1000)::bigint), 12, '0') || lpad(to_hex(event.n), 14, '0') || '000000')::uuid AS id
    FROM generate_series(:first, :last) event (n) JOIN made_up_apps ON made_up_apps.n = event.n / 3 % :apps,
         LATERAL (SELECT now() - interval '3 hours' - interval '${DAYS - 1} days' * (1 - event.n::float / :count) AS accepted) moment),
  stored AS (
    INSERT INTO events (app_id, id, name, routed, tags, payload)
    SELECT app_id, id, 'order.paid', '{1}', ARRAY['order_' || n / 3] || CASE WHEN n % ${ON_SALE} = 0 THEN '{sale}'::text[] END, '{}'
    FROM made_up)
  INSERT INTO finished (id, app_id, endpoint_id, finished_at, attempt_number, status, event_name)
  SELECT delivery_id(id, 1), app_id, endpoint_id, accepted, 1, 'delivered', 'order.paid' FROM made_up`;

const filled = (sql, values) => sql.replace(/(?<!:):([a-z]+)/g, (_, name) => values[name]);

async function report(what, ask) {
  const times = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const start = performance.now();
    await ask(sample);
    times.push(performance.now() - start);
  }
  times.sort((a, b) => a - b);
  const [median, worst] = [times[SAMPLES / 2], times.at(-1)].map((time) => time.toFixed(1));
  console.log(`${what}: median ${median} ms, worst ${worst} ms`);
}

async function measure(apps, count) {
  const hookhaul = await install();
  const { api } = await hookhaul.start("ingest");
  await (await api.createApp({ name: "Model" })).addEndpoint("http://127.0.0.1:9/");
  await hookhaul.query(filled(COPY_APP, { apps }));
  await partition(hookhaul, 10);
  for (let first = 0; first < count; first += PAGE) {
    console.error(`Making up deliveries from ${first}`);
    const last = Math.min(first + PAGE, count) - 1;
    await hookhaul.query(filled(FILL, { apps, count, first, last }));
  }
  await hookhaul.query("VACUUM ANALYZE");

  console.log(`${apps} apps, ${count} deliveries, ${SAMPLES} samples of each`);
  const operator = await Visitor.signingIn(api, api.key);
  const anyTag = () => `order_${Math.floor(Math.random() * Math.floor(count / 3))}`;
  const search = (q) => api.get("/webhooks/search", { q });
  const events = [];
  await report("an order's tag", async () => {
    const { data } = await api.get("/webhooks/messages", { tag: anyTag() });
    assert.equal(data.length, 3);
    events.push(data[0].event_id);
  });
  await report("the same in the portal's search box", async () =>
    assert.match((await operator.get(`search?q=${anyTag()}`)).text, /3 events/),
  );
  await report(`a tag on one event in ${ON_SALE}`, async () =>
    assert.ok((await api.get("/webhooks/messages", { tag: "sale" })).total > 0),
  );
  await report("an event's id", async (n) => assert.ok((await search(events[n])).identified));
  await report("a delivery's id", async (n) => {
    const id = events[n].replace("evt_", "dlv_").replace(/0$/, "1");
    assert.ok((await search(id)).identified);
  });
  await report("an app's name", async (n) => assert.ok((await search(`customer ${n}`)).apps[0]));
  await report("failing endpoints", async () =>
    assert.ok((await api.get("/webhooks/endpoints", { health: "failing" })).total > 0),
  );
}

const { values } = parseArgs({
  options: {
    apps: { type: "string", default: "10000" },
    deliveries: { type: "string", default: "10000000" },
  },
});
try {
  await measure(Number(values.apps), Number(values.deliveries));
} finally {
  await cleanUp();
}
