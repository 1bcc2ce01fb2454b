-- What keeping limits and order needs. `claim_limited`, at the end, is the way in: a whole turn in one round trip.
-- Each statement in a function sees what was committed before it, which is what a turn needs after taking its lock.

-- step, outside a transaction: work by the time it falls due
-- For the sweep and for expiry. The condition, which always holds, hides it from every statement that does not repeat it.
DROP INDEX CONCURRENTLY IF EXISTS work_falling_due;
CREATE INDEX CONCURRENTLY work_falling_due ON work (due_at) WHERE payload_bytes >= 0;

-- step: the ledger
-- Format 1 locks the same row, and keeps `in_flight` and `recent_starts` by the same rules.
ALTER TABLE limit_ledgers SET (fillfactor = 50, toast_tuple_target = 8160),
    -- No work is due before this, so a claim skips the dead rows there, which pile up while a snapshot is open.
    ADD oldest_due_at timestamptz NOT NULL DEFAULT 'epoch',
    -- The successful attempts, by delivery, that an ordered endpoint moved on from before they were recorded.
    ADD delivered jsonb NOT NULL DEFAULT '{}',
    -- Order by key: how far work has been put in lines, the last turn that was called, and the heads that are out.
    ADD lined_up_at timestamptz,
    ADD lined_up_id uuid,
    ADD last_turn bigint NOT NULL DEFAULT 0,
    ADD heads_out uuid[] NOT NULL DEFAULT '{}';

-- step: rate limits
-- `starts` is a log of pairs, oldest first: a time in microseconds by which some attempts had started, and how many.
CREATE FUNCTION rate_room(starts jsonb, max_requests bigint, span bigint, now bigint) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    FOR entry IN REVERSE jsonb_array_length(starts) - 1..0 LOOP
        EXIT WHEN (starts -> entry -> 0)::bigint + span <= now;
        max_requests := max_requests - (starts -> entry -> 1)::bigint;
    END LOOP;
    RETURN max_requests;
END $$;

-- From when there is room, which may be long ago. Null if the log is too short to fill a span.
CREATE FUNCTION rate_opens_at(starts jsonb, max_requests bigint, span bigint) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$ BEGIN
    FOR entry IN REVERSE jsonb_array_length(starts) - 1..0 LOOP
        max_requests := max_requests - (starts -> entry -> 1)::bigint;
        IF max_requests <= 0 THEN
            RETURN timestamptz 'epoch' + ((starts -> entry -> 0)::bigint + span) * interval '1 microsecond';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE FUNCTION rate_admit(starts jsonb, admitted bigint, span bigint, now bigint, margin bigint) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    -- Rounding up to a hundredth of the span keeps the log short, however high the limit.
    started_by bigint := ((now + margin) / (span / 100) + 1) * (span / 100);
BEGIN
    WHILE (starts -> 0 -> 0)::bigint + span <= now LOOP
        starts := starts - 0;
    END LOOP;
    IF (starts -> -1 -> 0)::bigint >= started_by THEN
        RETURN jsonb_set(starts, '{-1,1}', to_jsonb((starts -> -1 -> 1)::bigint + admitted));
    END IF;
    RETURN starts || jsonb_build_array(jsonb_build_array(started_by, admitted));
END $$;

-- Takes back starts that never happened, from the entry that they were counted in, if it is still there.
CREATE FUNCTION rate_refund(starts jsonb, counted_at bigint[]) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_array(
        entry -> 0, greatest((entry -> 1)::bigint - cardinality(array_positions(counted_at, (entry -> 0)::bigint)), 0)) ORDER BY place), '[]')
    FROM jsonb_array_elements(starts) WITH ORDINALITY AS log (entry, place)
$$;

-- step: order by endpoint
-- The next delivery is the one that awaits its retry, or else the oldest. One that was delivered is passed over while
-- its dispatcher records it. That is written down here, so that after a crash it is not sent again behind later ones.
CREATE FUNCTION next_in_order(INOUT ledger limit_ledgers, due_from timestamptz, answers jsonb, OUT next uuid[])
LANGUAGE plpgsql AS $$
DECLARE
    passed uuid[];
BEGIN
    -- Format 1 would not read it.
    IF (SELECT format FROM installation) > 1 THEN
        ledger.delivered := ledger.delivered || coalesce(
            (SELECT jsonb_object_agg(key, value -> 'delivered') FROM jsonb_each(answers) WHERE value -> 'delivered' <> 'null'), '{}');
    END IF;
    SELECT coalesce(jsonb_object_agg(key, value), '{}'), coalesce(array_agg(id) FILTER (WHERE lease_until >= now()), '{}')
    INTO ledger.delivered, passed
    FROM jsonb_each(ledger.delivered) CROSS JOIN LATERAL (
        SELECT id, lease_until FROM work WHERE id = key::uuid AND attempt_number + 1 = (value -> 'number')::integer LIMIT 1) AS unrecorded;

    next := ARRAY(
        SELECT id FROM (
            (SELECT id, 1 AS rank FROM work WHERE endpoint_id = ledger.endpoint_id AND awaits_retry AND due_at >= due_from
                                              AND id <> ALL(passed) ORDER BY due_at LIMIT 1)
            UNION ALL
            (SELECT id, 2 FROM work WHERE endpoint_id = ledger.endpoint_id AND due_at >= due_from
                                      AND id <> ALL(passed) ORDER BY due_at, id LIMIT 1)) AS first
        -- Sending may not run far ahead of recording.
        WHERE cardinality(passed) <= 16 ORDER BY rank LIMIT 1);
END $$;

-- For a batch or a poll: those that await their retry, as far as they are due, or else the oldest. None while one is out.
CREATE FUNCTION next_run(endpoint uuid, due_from timestamptz, most integer) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    run work[] := ARRAY(
        SELECT work FROM (SELECT work, id FROM work WHERE endpoint_id = endpoint AND awaits_retry ORDER BY due_at LIMIT 1000) AS failed
        ORDER BY id LIMIT most);
BEGIN
    IF cardinality(run) = 0 THEN
        run := ARRAY(SELECT work FROM work WHERE endpoint_id = endpoint AND due_at BETWEEN due_from AND now() ORDER BY due_at, id LIMIT most);
    END IF;
    RETURN ARRAY(
        SELECT id FROM (
            SELECT id, ordinality, bool_and(due_at <= now()) OVER (ORDER BY ordinality) AS is_due, bool_or(lease_until >= now()) OVER () AS is_out
            FROM unnest(run) WITH ORDINALITY) AS line
        WHERE is_due AND is_out IS NOT TRUE ORDER BY ordinality);
END $$;

-- step: batches
-- Those of `next` that make one request, and the memory that it takes. If more could join, `opened_at` is since when.
CREATE FUNCTION gather(INOUT next uuid[], most integer, OUT weight integer, OUT opened_at timestamptz) LANGUAGE plpgsql AS $$ BEGIN
    SELECT array_agg(id ORDER BY place) FILTER (WHERE fits), sum(payload_bytes + 1024) FILTER (WHERE fits),
           CASE WHEN count(*) < most AND bool_and(fits AND NOT awaits_retry) THEN min(due_at) END
    INTO next, weight, opened_at
    FROM (SELECT *, place = 1 OR sum(payload_bytes) OVER (ORDER BY place) <= 1 << 20 AS fits
          FROM unnest(next) WITH ORDINALITY AS wanted (one, place)
          CROSS JOIN LATERAL (SELECT id, payload_bytes, due_at, awaits_retry FROM work WHERE id = one LIMIT 1) AS waiting) AS batch;
END $$;

-- step: order by key
-- The claim itself puts an endpoint's due work in lines, one for each key, and only the head of a line has a turn. So
-- a blocked key's backlog is read once, and nothing else that writes `work` need know of keys. A head whose turn has
-- been called is in the ledger's `heads_out` until it ends, or sleeps until its retry is due and then gets a new turn.
-- An endpoint's lines change only under the lock on its ledger.
CREATE SEQUENCE key_line_numbers;
CREATE TABLE key_lines (
    delivery_id uuid NOT NULL,
    -- A replay is due anew, and so joins the back.
    due_at timestamptz NOT NULL,
    endpoint_id uuid NOT NULL,
    -- A hash, so that an erased event's key is not kept here. A delivery without a key has a line to itself.
    key bigint CHECK (key IS NOT NULL),
    place bigint NOT NULL,
    turn bigint,
    PRIMARY KEY (delivery_id, due_at)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE INDEX key_lines_in_order ON key_lines (endpoint_id, key, place) WHERE key IS NOT NULL;
CREATE INDEX key_lines_by_turn ON key_lines (endpoint_id, turn) WHERE turn IS NOT NULL;

CREATE FUNCTION is_in_line(delivery uuid, due timestamptz, awaits_retry boolean) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$ BEGIN
    RETURN EXISTS (SELECT FROM key_lines WHERE delivery_id = delivery AND (due_at = due OR awaits_retry));
END $$;

-- `due_at` is null for a head that has ended.
CREATE FUNCTION key_heads(ids uuid[])
RETURNS TABLE (id uuid, rank bigint, entry tid, key bigint, place bigint, due_at timestamptz, lease_until timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT head.id, head.rank, line.ctid, line.key, line.place, waiting.due_at, waiting.lease_until
    FROM unnest(ids) WITH ORDINALITY AS head (id, rank)
    CROSS JOIN LATERAL (SELECT ctid, * FROM key_lines WHERE delivery_id = head.id ORDER BY place LIMIT 1) AS line
    LEFT JOIN LATERAL (SELECT * FROM work WHERE id = head.id AND (due_at = line.due_at OR awaits_retry) LIMIT 1) AS waiting ON true
$$;

-- A row is due from the start of the transaction that wrote it, so none can still appear that is due before this.
CREATE FUNCTION work_is_visible_until() RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN
    RETURN (
        SELECT least(now(), min(CASE WHEN state IS NULL OR state = 'disabled' THEN now() - interval '30 s' ELSE xact_start END))
        FROM pg_stat_get_activity(NULL)
        WHERE application_name LIKE '% (format 2)' AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())
    ) - interval '250 ms';
END $$;

-- Puts the next page of due work in line, and wakes the heads whose retries are due.
CREATE FUNCTION line_up(INOUT ledger limit_ledgers, OUT more boolean) LANGUAGE plpgsql AS $$
DECLARE
    page constant integer := 500;
    visible_until constant timestamptz := work_is_visible_until();
    is_first constant boolean := ledger.lined_up_at IS NULL;
    from_at constant timestamptz := coalesce(ledger.lined_up_at, 'epoch');
    first_id constant uuid := '00000000-0000-0000-0000-000000000000';
    to_at timestamptz;
    to_id uuid;
BEGIN
    WITH fresh AS MATERIALIZED (
        SELECT id, due_at, app_id, event_id FROM work
        WHERE endpoint_id = ledger.endpoint_id AND (due_at, id) > (from_at, coalesce(ledger.lined_up_id, first_id)) AND due_at <= now()
          AND NOT (is_first AND awaits_retry)
          AND (SELECT true FROM key_lines WHERE delivery_id = work.id AND (due_at = work.due_at OR work.awaits_retry) LIMIT 1) IS NULL
        ORDER BY due_at, id LIMIT page),
    placed AS MATERIALIZED (
        SELECT id, due_at, nextval('key_line_numbers') AS place, hashtextextended(coalesce(
            (SELECT ordering_key FROM events WHERE app_id = arrived.app_id AND id = arrived.event_id), id::text), 0) AS key
        FROM (
            -- What awaited a retry when the option was turned on stays ahead of the rest.
            (SELECT id, due_at, app_id, event_id, 1 AS rank FROM work
             WHERE is_first AND endpoint_id = ledger.endpoint_id AND awaits_retry ORDER BY due_at LIMIT 10000)
            UNION ALL
            SELECT *, 2 FROM fresh
            ORDER BY rank, due_at, id) AS arrived),
    lined_up AS (
        INSERT INTO key_lines
        SELECT id, due_at, ledger.endpoint_id, key, place,
               CASE WHEN place = min(place) OVER (PARTITION BY key) AND (
                   SELECT true FROM key_lines WHERE endpoint_id = ledger.endpoint_id AND key = placed.key ORDER BY place DESC LIMIT 1) IS NULL
               THEN place END
        FROM placed)
    SELECT due_at, id INTO to_at, to_id FROM fresh ORDER BY due_at, id OFFSET page - 1;
    more := FOUND;

    UPDATE key_lines SET turn = nextval('key_line_numbers')
    WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM key_lines WHERE delivery_id = work.id AND coalesce(turn <= ledger.last_turn, false) LIMIT 1) FROM work
        WHERE endpoint_id = ledger.endpoint_id AND awaits_retry AND due_at BETWEEN from_at AND coalesce(to_at, now())
          AND id <> ALL(ledger.heads_out)));

    ledger.lined_up_at := least(to_at, visible_until);
    ledger.lined_up_id := CASE WHEN to_at < visible_until THEN to_id ELSE first_id END;
END $$;

CREATE FUNCTION next_by_key(INOUT ledger limit_ledgers, due_from timestamptz, slots integer, OUT next uuid[], OUT more boolean)
LANGUAGE plpgsql AS $$
DECLARE
    -- Enough to know that no more need be put in line yet.
    plenty constant integer := greatest(slots, 100);
    called uuid[];
    turn_called bigint;
    lining record;
BEGIN
    WITH head AS MATERIALIZED (SELECT * FROM key_heads(ledger.heads_out)),
    ended AS (DELETE FROM key_lines WHERE ctid = ANY(ARRAY(SELECT entry FROM head WHERE due_at IS NULL))),
    moved_up AS (
        UPDATE key_lines SET turn = nextval('key_line_numbers') WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM key_lines WHERE endpoint_id = ledger.endpoint_id AND key = head.key AND place > head.place
                    ORDER BY place LIMIT 1)
            FROM head WHERE due_at IS NULL)))
    SELECT ARRAY(SELECT id FROM head WHERE due_at <= now() OR lease_until IS NOT NULL ORDER BY rank),
           ARRAY(SELECT id FROM head WHERE due_at <= now() AND coalesce(lease_until < now(), true) ORDER BY rank LIMIT slots)
    INTO ledger.heads_out, next;

    more := false;
    IF (SELECT turn FROM key_lines WHERE endpoint_id = ledger.endpoint_id AND turn > ledger.last_turn
        ORDER BY turn OFFSET plenty LIMIT 1) IS NULL
    THEN
        -- A row that was overlooked, as when the clock has stepped back, is found by its ticket once all is quiet.
        IF ledger.heads_out = '{}' AND due_from < ledger.lined_up_at AND NOT (
            SELECT is_in_line(id, due_at, awaits_retry)
            FROM (SELECT * FROM work WHERE endpoint_id = ledger.endpoint_id AND due_at BETWEEN due_from AND ledger.lined_up_at
                  ORDER BY due_at, id LIMIT 1) AS oldest)
        THEN
            ledger.lined_up_at := due_from;
            ledger.lined_up_id := NULL;
        END IF;
        lining := line_up(ledger);
        ledger := lining.ledger;
        more := lining.more;
    END IF;

    SELECT coalesce(array_agg(delivery_id ORDER BY turn), '{}'), max(turn) INTO called, turn_called
    FROM (SELECT delivery_id, turn FROM key_lines WHERE endpoint_id = ledger.endpoint_id AND turn > ledger.last_turn
          ORDER BY turn LIMIT slots - cardinality(next)) AS head;
    ledger.last_turn := coalesce(turn_called, ledger.last_turn);
    ledger.heads_out := ledger.heads_out || ARRAY(SELECT id FROM unnest(called) AS id WHERE id <> ALL(ledger.heads_out));
    more := more OR called <> '{}' AND cardinality(next) + cardinality(called) = slots;
    next := next || ARRAY(SELECT id FROM key_heads(called) WHERE due_at IS NOT NULL ORDER BY rank);
    -- A head that has ended is dropped by the next turn, which lets the one behind it go.
    more := more OR EXISTS (SELECT FROM unnest(called) AS id WHERE id <> ALL(next));
END $$;

-- For deliveries that have been taken out of `work` without an attempt.
CREATE FUNCTION leave_lines(endpoint uuid, ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM limit_ledgers WHERE endpoint_id = endpoint FOR NO KEY UPDATE;
    DELETE FROM key_lines WHERE delivery_id = ANY(ids) AND turn IS NULL;
    UPDATE limit_ledgers SET heads_out = heads_out || ARRAY(
        SELECT DISTINCT delivery_id FROM key_lines WHERE delivery_id = ANY(ids) AND delivery_id <> ALL(heads_out))
    WHERE endpoint_id = endpoint;
END $$;

CREATE FUNCTION is_ordered_by_key(spec jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN spec @> '{"ordered": true, "order_by": "key"}';

-- Lines are kept up only while the option is on, so they start afresh each time.
CREATE FUNCTION forget_lines() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO limit_ledgers (endpoint_id) VALUES (OLD.endpoint_id)
        ON CONFLICT (endpoint_id) DO UPDATE SET lined_up_at = NULL, lined_up_id = NULL, heads_out = '{}';
    END IF;
    DELETE FROM key_lines WHERE endpoint_id = OLD.endpoint_id AND key IS NOT NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER forget_lines AFTER UPDATE ON endpoint_specs
FOR EACH ROW WHEN (is_ordered_by_key(OLD.spec) <> is_ordered_by_key(NEW.spec)) EXECUTE FUNCTION forget_lines();
CREATE TRIGGER forget_lines AFTER DELETE ON limit_ledgers
FOR EACH ROW WHEN (OLD.lined_up_at IS NOT NULL) EXECUTE FUNCTION forget_lines();

-- step: the claim
-- Until when an endpoint's limits let nothing start, if that is known. `oldest` is the first of its due work.
CREATE FUNCTION held_until(spec jsonb, oldest work) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    rate constant jsonb := spec -> 'rate_limit_config';
    ledger limit_ledgers;
    until timestamptz;
BEGIN
    IF spec ->> 'type' = 'poll' THEN
        RETURN 'infinity';
    END IF;
    SELECT * INTO ledger FROM limit_ledgers WHERE endpoint_id = oldest.endpoint_id;
    IF is_ordered_by_key(spec) THEN
        IF ledger.heads_out = '{}' AND is_in_line(oldest.id, oldest.due_at, oldest.awaits_retry)
            AND (SELECT turn FROM key_lines WHERE endpoint_id = ledger.endpoint_id AND turn > ledger.last_turn ORDER BY turn LIMIT 1) IS NULL
            AND (SELECT due_at FROM work WHERE endpoint_id = ledger.endpoint_id AND due_at BETWEEN ledger.lined_up_at AND now()
                 ORDER BY due_at LIMIT 1) IS NULL
        THEN
            RETURN 'infinity';
        END IF;
    ELSIF spec -> 'ordered' = 'true' THEN
        until := (SELECT due_at FROM work WHERE endpoint_id = oldest.endpoint_id AND awaits_retry ORDER BY due_at LIMIT 1);
    END IF;
    IF rate <> 'null' AND ledger.endpoint_id IS NOT NULL THEN
        until := greatest(until, rate_opens_at(ledger.recent_starts, (rate -> 'max_requests')::bigint, (rate -> 'duration_ms')::bigint * 1000));
    END IF;
    RETURN until;
END $$;

-- One endpoint's turn. Only live leases count as in flight, so a dispatcher that dies gives up its share without doing
-- anything. `answers` are the caller's attempts that are over but not yet recorded. It never waits for another claim.
-- With a `batch_size` it takes one batch, for which one delivery stands in the limits.
CREATE FUNCTION claim_limited(
    endpoint uuid, app uuid, version bigint, due_from timestamptz, slots integer, bytes bigint,
    order_by text, concurrency integer, max_requests bigint, span bigint, margin bigint, batch_size integer, batch_wait_ms integer,
    answers jsonb, token bigint, until timestamptz,
    OUT leased work[], OUT delivered jsonb, OUT stale boolean, OUT too_big integer, OUT more boolean, OUT paused_until timestamptz,
    OUT counted_at bigint)
LANGUAGE plpgsql AS $$
DECLARE
    ledger limit_ledgers;
    before limit_ledgers;
    clock bigint;
    chosen record;
    next uuid[];
BEGIN
    more := false;
    -- A full log only ever gets fuller, so that is known without the lock, and a held endpoint writes nothing.
    IF max_requests IS NOT NULL THEN
        SELECT rate_opens_at(recent_starts, max_requests, span) INTO paused_until FROM limit_ledgers WHERE endpoint_id = endpoint;
        paused_until := CASE WHEN paused_until > clock_timestamp() THEN paused_until END;
    END IF;
    IF paused_until IS NULL THEN
        SELECT * INTO ledger FROM limit_ledgers WHERE endpoint_id = endpoint FOR NO KEY UPDATE SKIP LOCKED;
        IF NOT FOUND AND NOT EXISTS (SELECT FROM limit_ledgers WHERE endpoint_id = endpoint) THEN
            INSERT INTO limit_ledgers (endpoint_id) SELECT id FROM endpoints WHERE id = endpoint FOR KEY SHARE SKIP LOCKED
            ON CONFLICT DO NOTHING RETURNING * INTO ledger;
        END IF;
        paused_until := CASE WHEN ledger.endpoint_id IS NULL THEN clock_timestamp() + interval '5 ms' END;
    END IF;
    stale := version IS DISTINCT FROM (SELECT config_version FROM apps WHERE id = app);
    IF stale OR paused_until IS NOT NULL THEN
        RETURN;
    END IF;

    before := ledger;
    clock := extract(epoch FROM clock_timestamp()) * 1000000;
    IF max_requests IS NOT NULL THEN
        slots := least(slots, rate_room(ledger.recent_starts, max_requests, span, clock));
    END IF;
    IF concurrency IS NOT NULL THEN
        ledger.in_flight := ARRAY(
            SELECT id FROM work WHERE id = ANY(ledger.in_flight) AND lease_until >= now()
               AND lease IS DISTINCT FROM (answers -> id::text -> 'lease')::bigint);
        slots := least(slots, concurrency - cardinality(ledger.in_flight));
    END IF;

    IF order_by = 'run' AND ledger.in_flight <> '{}' THEN
        slots := 0;
    ELSIF slots > 0 THEN
        slots := coalesce(batch_size, slots);
    END IF;

    IF slots > 0 AND order_by = 'key' THEN
        chosen := next_by_key(ledger, due_from, slots);
        ledger := chosen.ledger;
        next := chosen.next;
        more := chosen.more;
    ELSIF slots > 0 THEN
        -- Whoever ends an attempt claims for those who were refused meanwhile, and does not know their cursors.
        IF concurrency IS NOT NULL THEN
            due_from := least(due_from, ledger.oldest_due_at);
            due_from := (SELECT due_at FROM work WHERE endpoint_id = endpoint AND due_at >= due_from ORDER BY due_at LIMIT 1);
            ledger.oldest_due_at := least(due_from, now() - interval '10 s');
        END IF;
        IF order_by = 'endpoint' THEN
            chosen := next_in_order(ledger, due_from, answers);
            ledger := chosen.ledger;
            next := chosen.next;
        ELSIF order_by = 'run' THEN
            next := next_run(endpoint, due_from, slots);
        ELSE
            next := ARRAY(
                SELECT id FROM work WHERE endpoint_id = endpoint AND due_at BETWEEN due_from AND now() AND (lease IS NULL OR lease_until < now())
                ORDER BY due_at, id LIMIT slots FOR UPDATE SKIP LOCKED);
        END IF;
    END IF;

    IF next <> '{}' AND batch_size IS NOT NULL THEN
        chosen := gather(next, batch_size);
        paused_until := chosen.opened_at + batch_wait_ms * interval '1 ms';
        paused_until := CASE WHEN paused_until > now() AND NOT more THEN paused_until END;
        too_big := CASE WHEN paused_until IS NULL AND chosen.weight > bytes THEN chosen.weight END;
        next := CASE WHEN paused_until IS NULL AND too_big IS NULL THEN chosen.next END;
        more := next IS NOT NULL;
    END IF;

    IF next <> '{}' THEN
        WITH candidate AS (
            SELECT id, payload_bytes, sum(payload_bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS excess
            FROM unnest(next) AS wanted CROSS JOIN LATERAL (
                SELECT id, payload_bytes FROM work WHERE id = wanted AND due_at <= now() AND (lease IS NULL OR lease_until < now())
                FOR UPDATE SKIP LOCKED) AS free),
        taken AS (
            UPDATE work SET lease = token, lease_until = until WHERE id = ANY(ARRAY(SELECT id FROM candidate WHERE excess <= 0))
            RETURNING id, work)
        SELECT array_agg(work), ledger.in_flight || CASE WHEN batch_size IS NULL THEN array_agg(id) ELSE (array_agg(id))[1:1] END,
               (SELECT payload_bytes FROM candidate WHERE excess BETWEEN 1 AND payload_bytes)
        INTO leased, ledger.in_flight, too_big FROM taken;
    END IF;

    IF leased IS NOT NULL THEN
        ledger.in_flight := CASE WHEN concurrency IS NULL THEN '{}' ELSE ledger.in_flight END;
        ledger.recent_starts := CASE WHEN max_requests IS NULL THEN '[]'
                                     ELSE rate_admit(ledger.recent_starts, CASE WHEN batch_size IS NULL THEN cardinality(leased) ELSE 1 END,
                                                     span, clock, margin) END;
        counted_at := ledger.recent_starts -> -1 -> 0;
    END IF;
    IF leased IS NOT NULL OR order_by = 'key' AND ledger IS DISTINCT FROM before THEN
        UPDATE limit_ledgers SET (in_flight, recent_starts, oldest_due_at, delivered, lined_up_at, lined_up_id, last_turn, heads_out) = (
            ledger.in_flight, ledger.recent_starts, ledger.oldest_due_at, ledger.delivered,
            ledger.lined_up_at, ledger.lined_up_id, ledger.last_turn, ledger.heads_out)
        WHERE endpoint_id = endpoint;
    END IF;
    delivered := ledger.delivered;
    IF max_requests IS NOT NULL AND rate_room(ledger.recent_starts, max_requests, span, clock) <= 0 THEN
        paused_until := rate_opens_at(ledger.recent_starts, max_requests, span);
    END IF;
END $$;
