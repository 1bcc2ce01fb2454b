-- Quotas.

-- step: quotas
-- A bucket of tokens for each app that has a quota. It is not logged, so drawing on it never waits for the disk, and a
-- crash or a failover only fills it.
CREATE UNLOGGED TABLE quota_buckets (
    app_id uuid PRIMARY KEY REFERENCES apps ON DELETE CASCADE,
    -- With any other quota the bucket starts afresh.
    quota jsonb NOT NULL,
    -- Below zero while messages are being paced.
    tokens double precision NOT NULL,
    counted_at timestamptz NOT NULL
) WITH (fillfactor = 50);

-- A row for each ask, in order; those of one app must stand together. `wait` is the seconds until the bucket has its
-- tokens. They are taken if that is now, or if it `may_owe` them. The quota is read here, so no cache can refuse wrongly.
CREATE FUNCTION draw_on_quotas(apps uuid[], events integer[], may_owe boolean[])
RETURNS TABLE (wait double precision, rate integer, burst integer) LANGUAGE plpgsql AS $$
DECLARE
    longest_wait constant double precision := 30 * 86400;
    bucket quota_buckets;
BEGIN
    FOR ask IN 1..cardinality(apps) LOOP
        IF apps[ask] IS DISTINCT FROM apps[ask - 1] THEN
            INSERT INTO quota_buckets AS was
            SELECT app_id, spec -> 'quota', (spec #> '{quota,burst}')::integer, clock_timestamp()
            FROM app_specs WHERE app_id = apps[ask] AND spec ? 'quota'
            ON CONFLICT (app_id) DO UPDATE SET quota = excluded.quota, counted_at = clock_timestamp(), tokens = least(
                excluded.tokens, CASE WHEN was.quota = excluded.quota THEN was.tokens
                    + (was.quota -> 'events_per_second')::integer * greatest(extract(epoch FROM clock_timestamp() - was.counted_at), 0) END)
            RETURNING * INTO bucket;
            rate := (bucket.quota -> 'events_per_second')::integer;
            burst := (bucket.quota -> 'burst')::integer;
        END IF;
        wait := greatest((events[ask] - bucket.tokens) / rate, 0);
        IF wait = 0 OR may_owe[ask] AND wait < longest_wait THEN
            bucket.tokens := bucket.tokens - events[ask];
        END IF;
        RETURN NEXT;
        IF apps[ask] IS DISTINCT FROM apps[ask + 1] THEN
            UPDATE quota_buckets SET tokens = bucket.tokens WHERE app_id = bucket.app_id;
        END IF;
    END LOOP;
END $$;
