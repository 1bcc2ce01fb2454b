-- History in format 2: its columns, and the functions that make and drop its partitions. The tables are
-- partitioned, and anything is packed, only by the finish.

-- step: columns of events
-- A payload that starts with zstd's magic number is packed.
ALTER TABLE events ADD unpacked_bytes integer, ADD deliver_at timestamptz, ADD channels text[], ADD tags text[], ADD ordering_key text,
    -- Null for JSON.
    ADD content_type text, ADD traceparent text;

-- step: columns of finished deliveries
-- A first attempt that succeeded is kept here, and not in `attempts`.
ALTER TABLE finished ADD started_at timestamptz, ADD response_time_ms integer, ADD http_status smallint, ADD url text, ADD answer bytea;

-- step: attempts, as both formats have them
CREATE VIEW separate_attempts AS
SELECT delivery_id, number, started_at, response_time_ms, http_status, error, response_headers, response_body,
       NULL::boolean AS manual, NULL::text AS url, NULL::bytea AS answer
FROM attempts;

-- step, outside a transaction: events by tag
DROP INDEX CONCURRENTLY IF EXISTS events_by_tag;
CREATE INDEX CONCURRENTLY events_by_tag ON events USING gin (tags) WITH (fastupdate = off) WHERE tags IS NOT NULL;

-- step: tags and broadcasts
-- A function, for its setting: this index can be read only by a bitmap scan, which our sessions turn off.
CREATE FUNCTION events_tagged(tag text, app uuid) RETURNS TABLE (app_id uuid, id uuid) LANGUAGE sql STABLE ROWS 10
SET enable_bitmapscan = on AS $$
    SELECT app_id, id FROM events WHERE tags IS NOT NULL AND tags @> ARRAY[tag] AND app_id = coalesce(app, app_id)
$$;

-- One event for every app that there was. The payload goes when the last app has it.
CREATE TABLE broadcasts (
    id uuid PRIMARY KEY,
    event_name text NOT NULL,
    payload bytea CHECK ((payload IS NULL) = (completed_at IS NOT NULL)),
    options json NOT NULL,
    total_count bigint NOT NULL,
    accepted_count bigint NOT NULL DEFAULT 0,
    refused_count bigint NOT NULL DEFAULT 0,
    last_app_id uuid,
    next_page_at timestamptz NOT NULL DEFAULT now(),
    completed_at timestamptz
);
CREATE INDEX broadcasts_unfinished ON broadcasts (next_page_at) WHERE completed_at IS NULL;

-- step: partitions
-- Each row stands for three tables, such as `events_7`, `finished_7` and `attempts_7`. What falls in none goes to
-- `events_rest` and its two companions, so no write ever lacks a place.
CREATE TABLE partitions (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL CHECK (ends_at > starts_at),
    -- `skipped` is a span in which the rest has rows already, as after a clock's jump.
    state text NOT NULL DEFAULT 'planned' CHECK (state IN ('planned', 'ready', 'skipped'))
);
CREATE UNIQUE INDEX partitions_one_plan ON partitions (state) WHERE state = 'planned';

CREATE VIEW history_tables (name, key) AS VALUES ('attempts', 'delivery_id'), ('finished', 'id'), ('events', 'id');

CREATE FUNCTION first_id_at(at timestamptz) RETURNS uuid LANGUAGE sql STABLE
RETURN rpad(lpad(to_hex(floor(extract(epoch FROM at) * 1000)::bigint), 12, '0'), 32, '0')::uuid;

CREATE FUNCTION make_history_tables(suffix text, late_from timestamptz) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format($tables$
        CREATE TABLE events_%1$s (LIKE events INCLUDING ALL, PRIMARY KEY (app_id, id));
        CREATE INDEX ON events_%1$s (app_id, name, id) WHERE name IS NOT NULL;
        CREATE INDEX ON events_%1$s (app_id, id) WHERE missed IS NOT NULL;
        CREATE INDEX ON events_%1$s USING gin (tags) WITH (fastupdate = off) WHERE tags IS NOT NULL;
        CREATE TABLE finished_%1$s (LIKE finished INCLUDING ALL, PRIMARY KEY (app_id, id));
        CREATE INDEX ON finished_%1$s (endpoint_id, id) WHERE endpoint_id IS NOT NULL;
        CREATE INDEX ON finished_%1$s (app_id, status, id) WHERE status <> 'delivered';
        CREATE INDEX ON finished_%1$s (app_id, id) WHERE status <> 'delivered';
        CREATE INDEX ON finished_%1$s (endpoint_id, id) WHERE status <> 'delivered';
        CREATE INDEX ON finished_%1$s (app_id, event_name, id) WHERE status <> 'delivered';
        CREATE INDEX ON finished_%1$s (finished_at) WHERE finished_at >= %2$L;
        CREATE TABLE attempts_%1$s (LIKE attempts INCLUDING ALL, PRIMARY KEY (delivery_id, number))
    $tables$, suffix, late_from);
END $$;

-- To attach a partition, PostgreSQL must know that the rest holds none of its rows. A `fence` is a constraint that
-- says so, and can be checked without a lock. A writer who runs into one lifts it, and the plan is made again.
CREATE FUNCTION plan_partition(starts timestamptz, ends timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE history record;
BEGIN
    INSERT INTO partitions (starts_at, ends_at) SELECT starts, ends
    WHERE NOT EXISTS (SELECT FROM partitions WHERE starts_at < ends AND ends_at > starts) ON CONFLICT DO NOTHING;
    FOR history IN SELECT * FROM history_tables WHERE FOUND LOOP
        EXECUTE format('ALTER TABLE %s_rest ADD CONSTRAINT fence CHECK (NOT (%2$s >= %3$L AND %2$s < %4$L)) NOT VALID',
                       history.name, history.key, first_id_at(starts), first_id_at(ends));
    END LOOP;
END $$;

CREATE FUNCTION lift_fences(outcome text) RETURNS void LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE history record;
BEGIN
    UPDATE partitions SET state = outcome WHERE state = 'planned' AND outcome IS NOT NULL;
    DELETE FROM partitions WHERE state = 'planned';
    FOR history IN SELECT * FROM history_tables LOOP
        EXECUTE format('ALTER TABLE %s_rest DROP CONSTRAINT IF EXISTS fence', history.name);
    END LOOP;
END $$;

CREATE FUNCTION attach_partition() RETURNS void LANGUAGE plpgsql AS $$
DECLARE history record; planned partitions;
BEGIN
    SELECT * INTO planned FROM partitions WHERE state = 'planned' FOR UPDATE;
    IF NOT FOUND OR EXISTS (SELECT FROM pg_constraint WHERE conname = 'fence' AND NOT convalidated) THEN RETURN; END IF;
    PERFORM make_history_tables(planned.number::text, planned.ends_at);
    -- Or a writer could choose the rest for its row, wait for the attaching, and then be refused there.
    LOCK ONLY attempts, ONLY finished, ONLY events;
    FOR history IN SELECT * FROM history_tables LOOP
        EXECUTE format('ALTER TABLE %1$s ATTACH PARTITION %1$s_%2$s FOR VALUES FROM (%3$L) TO (%4$L)',
                       history.name, planned.number, first_id_at(planned.starts_at), first_id_at(planned.ends_at));
    END LOOP;
    PERFORM lift_fences('ready');
END $$;

-- What must outlive a partition: the deliveries that wait, or that ended since the cutoff. Null if they are too many
-- to move in a moment.
CREATE FUNCTION stragglers(old partitions, cutoff timestamptz) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE ids uuid[]; bytes bigint;
BEGIN
    EXECUTE format($find$
        WITH kept AS (
            (SELECT id, app_id FROM work WHERE id >= %2$L AND id < %3$L LIMIT 2001)
            UNION ALL (SELECT id, app_id FROM finished_%1$s WHERE finished_at >= %4$L LIMIT 2001))
        SELECT ARRAY(SELECT id FROM kept),
               (SELECT sum((SELECT pg_column_size(payload) FROM events_%1$s WHERE (app_id, id) = (app, event)))
                FROM (SELECT DISTINCT app_id AS app, event_of(id) AS event FROM kept) AS events)
    $find$, old.number, first_id_at(old.starts_at), first_id_at(old.ends_at), cutoff) INTO ids, bytes;
    RETURN CASE WHEN cardinality(ids) <= 2000 AND coalesce(bytes, 0) <= 4 << 20 THEN ids END;
END $$;

-- Drops a partition whose time is past, or one that is yet to get a row. The stragglers move to the rest in the same
-- transaction, so they are never missing and keep nobody else's data with them.
CREATE FUNCTION drop_partition(which integer, cutoff timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE history record; old partitions; kept uuid[]; has_rows boolean;
BEGIN
    SELECT * INTO old FROM partitions WHERE number = which AND state = 'ready' FOR UPDATE SKIP LOCKED;
    IF NOT FOUND OR stragglers(old, greatest(cutoff, old.ends_at)) IS NULL THEN RETURN false; END IF;
    LOCK ONLY attempts, ONLY finished, ONLY events;
    kept := stragglers(old, greatest(cutoff, old.ends_at));
    EXECUTE format('SELECT EXISTS (SELECT FROM events_%s)', which) INTO has_rows;
    IF kept IS NULL OR has_rows AND old.ends_at > cutoff THEN RETURN false; END IF;
    FOR history IN SELECT * FROM history_tables LOOP
        EXECUTE format('ALTER TABLE %1$s DETACH PARTITION %1$s_%2$s', history.name, which);
    END LOOP;
    EXECUTE format('INSERT INTO attempts SELECT * FROM attempts_%s WHERE delivery_id = ANY($1)', which) USING kept;
    EXECUTE format('INSERT INTO finished SELECT * FROM finished_%s WHERE finished_at >= %L', which, greatest(cutoff, old.ends_at));
    EXECUTE format($move$
        INSERT INTO events SELECT event.* FROM (
            SELECT app_id, event_of(id) FROM work WHERE id = ANY($1)
            UNION SELECT app_id, event_of(id) FROM finished_%1$s WHERE finished_at >= %2$L) AS needed (app, event)
        CROSS JOIN LATERAL (SELECT * FROM events_%1$s WHERE (app_id, id) = (needed.app, needed.event) LIMIT 1) AS event
    $move$, which, greatest(cutoff, old.ends_at)) USING kept;
    EXECUTE format('DROP TABLE attempts_%1$s, finished_%1$s, events_%1$s', which);
    DELETE FROM partitions WHERE number = which;
    RETURN true;
END $$;

-- Rows leave the rest one by one, which gives no space back. So once it is nearly empty, it is made anew.
CREATE FUNCTION renew_rest() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE history record;
BEGIN
    IF (SELECT count(*) > 2000 OR sum(pg_column_size(payload)) > 4 << 20
        FROM (SELECT payload FROM events_rest ORDER BY app_id, id LIMIT 2001) AS some_events)
       OR (SELECT count(*) > 4000 FROM (SELECT FROM finished_rest ORDER BY app_id, id LIMIT 4001) AS some_deliveries)
       OR EXISTS (SELECT FROM partitions WHERE state = 'planned') THEN
        RETURN false;
    END IF;
    PERFORM make_history_tables('renewed', 'infinity');
    LOCK ONLY attempts, ONLY finished, ONLY events;
    -- In the order of a key, so that it is the index that is read and not all the empty pages.
    INSERT INTO attempts_renewed SELECT * FROM attempts_rest ORDER BY delivery_id, number;
    INSERT INTO finished_renewed SELECT * FROM finished_rest ORDER BY app_id, id;
    INSERT INTO events_renewed SELECT * FROM events_rest ORDER BY app_id, id;
    FOR history IN SELECT * FROM history_tables LOOP
        EXECUTE format('DROP TABLE %1$s_rest; ALTER TABLE %1$s_renewed RENAME TO %1$s_rest;
                        ALTER TABLE %1$s ATTACH PARTITION %1$s_rest DEFAULT', history.name);
    END LOOP;
    RETURN true;
END $$;
