// Writes weeks of history straight into the tables, which is far quicker than living through it.
// Each event has one delivery: 90% delivered, 6% failed, 4% expired, and 1 in 2,000 awaiting a retry.

export const DAYS = 28;
export const ENDPOINTS = 10;

/** Endpoint 1 gets only `kind.0` and `kind.1`, and so on, so two common filters can match nothing. */
const FILL = `
  CREATE TEMPORARY TABLE made_up AS
  SELECT n, accepted, number, endpoints.id AS endpoint_id, app_id, event_id,
         delivery_id(event_id, number) AS id,
         'kind.' || (number * 2 - 2 + n / ${ENDPOINTS} % 2) AS name,
         CASE WHEN luck < 90 THEN 'delivered' WHEN luck < 96 THEN 'failed'
              WHEN luck < 99 OR n % 20 > 0 THEN 'expired' ELSE 'pending' END AS status,
         CASE WHEN luck < 90 THEN 200 WHEN luck < 96 THEN 400 ELSE 503 END AS answer,
         (20 + 2000 * random() ^ 8)::integer / 8 * 8 AS response_ms
  FROM generate_series(1, :count) n,
       LATERAL (SELECT now() - interval '121 minutes' - interval '${DAYS} days' * (1 - (n - 1.0) / :count) AS accepted,
                       abs(hashint4(n) % 100) AS luck) chance,
       LATERAL (SELECT (lpad(to_hex((extract(epoch FROM accepted) * 1000)::bigint), 12, '0')
                        || lpad(to_hex(n), 14, '0') || '000000')::uuid AS event_id) minted,
       endpoints
  WHERE number = n % ${ENDPOINTS} + 1
  ORDER BY n;

  INSERT INTO events (app_id, id, name, idempotency_key, routed, payload)
  SELECT app_id, event_id, name, 'key-' || n, ARRAY[number],
         convert_to(json_build_object('n', n, 'text', repeat(md5(n::text), 6))::text, 'UTF8')
  FROM made_up;

  INSERT INTO idempotency_keys (app_id, key, event_id, fingerprint, routed, filtered_count)
  SELECT app_id, 'key-' || n, event_id, '', ARRAY[number], 0
  FROM made_up WHERE accepted > now() - interval '1 day';

  INSERT INTO finished (id, app_id, endpoint_id, finished_at, attempt_number, status, event_name, reason)
  SELECT id, app_id, endpoint_id, accepted, 1, status, name, nullif('HTTP ' || answer, 'HTTP 200')
  FROM made_up WHERE status <> 'pending';

  INSERT INTO work (id, app_id, endpoint_id, event_id, due_at, payload_bytes, attempt_number,
                    attempts_spent, awaits_retry, event_name)
  SELECT id, app_id, endpoint_id, event_id, now() + interval '1 day', 220, 1, 1, true, name
  FROM made_up WHERE status = 'pending';

  INSERT INTO attempts (delivery_id, started_at, number, response_time_ms, http_status, response_body)
  SELECT id, accepted, 1, response_ms, answer, 'ok' FROM made_up;

  -- The scheduler folds these into rollups, as it does real ones.
  INSERT INTO tallies (changes)
  SELECT json_agg(json_build_array(
           json_build_object('app', 'app_' || app_id, 'endpoint', endpoint,
                             'minute', extract(epoch FROM accepted)::bigint / 60),
           counts))
  FROM made_up, LATERAL (VALUES
    ('ep_' || repeat('0', 32), json_build_object('events', 1, 'event_names', json_build_object(name, 1))),
    ('ep_' || endpoint_id, json_build_object(
      'events', 1, 'event_names', json_build_object(name, 1), 'deliveries', 1,
      'delivered', (answer = 200)::integer, 'failed', (status IN ('failed', 'expired'))::integer,
      'failure_reasons', json_build_object('HTTP ' || answer, (status IN ('failed', 'expired'))::integer),
      'attempts', 1, 'good_attempts', (answer = 200)::integer, 'response_ms', response_ms,
      'response_times', json_build_object(response_ms, 1)))
  ) tally (endpoint, counts)
  GROUP BY n / 200 ORDER BY n / 200`;

export async function partition(hookhaul, count) {
  const [{ partitions }] = await hookhaul.query("SELECT to_regclass('partitions') AS partitions");
  const end = Date.now();
  const bound = (place) =>
    new Date(end - (DAYS + 0.01) * 86_400_000 * (1 - place / count) - 7_200_000);
  for (let place = 0; partitions && place < count; place++) {
    await hookhaul.query("SELECT plan_partition($1, $2)", [bound(place), bound(place + 1)]);
    for (const table of ["events", "finished", "attempts"]) {
      await hookhaul.query(`ALTER TABLE ${table}_rest VALIDATE CONSTRAINT fence`);
    }
    await hookhaul.query("SELECT attach_partition()");
  }
}

/** The installation must have no endpoints but the first `ENDPOINTS` of one app, and no scheduler. */
export async function makeUpHistory(hookhaul, count, partitions = 10) {
  await partition(hookhaul, partitions);
  return hookhaul.query(FILL.replaceAll(":count", count));
}
