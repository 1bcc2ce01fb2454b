-- What Svix's API needs. It is served only once the migration is finished.

-- step: apps by uid
CREATE TABLE app_uids (
    app_id uuid PRIMARY KEY REFERENCES apps ON DELETE CASCADE,
    uid text NOT NULL UNIQUE
);

-- An app that was not made for Svix's API goes by its slug there, until it is given a uid.
CREATE FUNCTION shown_uid(slug text, spec jsonb) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(spec ->> 'uid', CASE WHEN NOT spec -> 'signature_schemes' ? 'svix' AND NOT starts_with(slug, 'app_') THEN slug END);

-- step: other names of events
ALTER TABLE events ADD uid text, ADD imported_id text;

-- step: event types
-- By an event's name, what Svix says of it and a catalog does not.
ALTER TABLE catalogs ADD details json;

-- step: details of links
CREATE TABLE link_details (
    token_hash bytea PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    session_id text,
    feature_flags text[] NOT NULL
);

-- step: payloads that go before their events
CREATE TABLE payload_expiries (
    event_id uuid PRIMARY KEY,
    app_id uuid NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX payload_expiries_by_time ON payload_expiries (expires_at);

-- A task that removes the payloads of all events that are older than itself.
CREATE TABLE purges (
    id uuid PRIMARY KEY,
    app_id uuid NOT NULL REFERENCES apps ON DELETE CASCADE,
    last_event_id uuid,
    purged_count bigint NOT NULL DEFAULT 0,
    completed_at timestamptz
);
CREATE INDEX purges_by_app ON purges (app_id);
CREATE INDEX purges_unfinished ON purges (purged_count) WHERE completed_at IS NULL;

-- step: streams of polled endpoints
-- Rows of one endpoint commit in the order of their positions.
CREATE TABLE streams (
    endpoint_id uuid REFERENCES endpoints ON DELETE CASCADE,
    position bigint GENERATED ALWAYS AS IDENTITY,
    event_id uuid NOT NULL,
    PRIMARY KEY (endpoint_id, position)
);
CREATE INDEX streams_by_event ON streams (event_id);

CREATE TABLE stream_consumers (
    endpoint_id uuid REFERENCES endpoints ON DELETE CASCADE,
    name text,
    place text NOT NULL,
    moved_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (endpoint_id, name)
);
CREATE INDEX stream_consumers_by_time ON stream_consumers (moved_at);

-- step, outside a transaction: idempotency keys that are kept briefly
DROP INDEX CONCURRENTLY IF EXISTS idempotency_keys_kept_briefly;
CREATE INDEX CONCURRENTLY idempotency_keys_kept_briefly ON idempotency_keys (get_byte(fingerprint, 0), event_id)
WHERE fingerprint IN (decode(repeat('01', 32), 'hex'), decode(repeat('02', 32), 'hex'));
