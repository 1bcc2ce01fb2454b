-- Ids are UUIDs that start with their time of birth, so a span of time is a range of ids.
--
-- The busy tables have no foreign keys, which would lock a parent row for every delivery. Their
-- secondary indexes say `WHERE <column> IS NOT NULL` of columns that never are: that hides an index
-- from queries that do not name the column, so a plan made while the table was empty cannot pick it.

-- A delivery's id is its event's, with the endpoint's number in the last three bytes.
CREATE FUNCTION delivery_id(event_id uuid, endpoint_number integer) RETURNS uuid
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (left(event_id::text, 30) || lpad(to_hex(endpoint_number), 6, '0'))::uuid;

CREATE FUNCTION event_of(delivery uuid) RETURNS uuid
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN delivery_id(delivery, 0);

CREATE FUNCTION last_delivery_id(event_id uuid) RETURNS uuid
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN delivery_id(event_id, 16777215);

CREATE TABLE installation (
    deployment_id text NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
INSERT INTO installation (deployment_id) VALUES ('dep_' || replace(gen_random_uuid()::text, '-', ''));

-- Configuration. Users' JSON is `json`, which keeps their numbers and escapes as they wrote them.

CREATE TABLE catalogs (
    id uuid PRIMARY KEY,
    slug text NOT NULL UNIQUE,
    name text NOT NULL,
    description text,
    events json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE apps (
    id uuid PRIMARY KEY,
    slug text NOT NULL,
    name text NOT NULL,
    description text,
    is_active boolean NOT NULL DEFAULT true,
    notification_emails text[] NOT NULL,
    catalog_slug text REFERENCES catalogs (slug),
    validate_payloads boolean NOT NULL,
    signature_schemes text[] NOT NULL CHECK (signature_schemes <> '{}' AND signature_schemes <@ '{standard,jwt}'),
    endpoint_defaults jsonb NOT NULL,
    secrets bytea NOT NULL,
    -- Raised by every change to the app, its endpoints or its catalog. Caches are checked against it.
    config_version bigint NOT NULL DEFAULT 0,
    endpoints_made integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz
);
CREATE UNIQUE INDEX apps_by_slug ON apps (slug) WHERE deleted_at IS NULL;
CREATE INDEX apps_deleted ON apps (deleted_at) WHERE deleted_at IS NOT NULL;

CREATE TABLE endpoints (
    id uuid PRIMARY KEY,
    app_id uuid NOT NULL REFERENCES apps ON DELETE CASCADE,
    number integer NOT NULL CHECK (number BETWEEN 1 AND 16777215),
    url text NOT NULL,
    description text,
    subscriptions json NOT NULL,
    secrets bytea NOT NULL,
    max_attempts integer NOT NULL CHECK (max_attempts BETWEEN 1 AND 32),
    timeout_seconds integer NOT NULL CHECK (timeout_seconds BETWEEN 1 AND 60),
    retry_on text NOT NULL CHECK (retry_on IN ('transient', 'any_failure')),
    body_format text NOT NULL CHECK (body_format IN ('envelope', 'raw')),
    rate_limit jsonb,
    max_concurrency integer CHECK (max_concurrency > 0),
    ordered boolean NOT NULL,
    is_active boolean NOT NULL,
    auto_disabled_at timestamptz CHECK (auto_disabled_at IS NULL OR NOT is_active),
    failure_count integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_failure_at timestamptz,
    failure_noticed_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz,
    UNIQUE (app_id, number)
);

CREATE TABLE api_keys (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    scope text NOT NULL CHECK (scope IN ('admin', 'publish', 'read')),
    app_id uuid REFERENCES apps ON DELETE CASCADE,
    key_hash bytea NOT NULL UNIQUE
);

-- A customer's link to one app, or an operator's sign-in. It ends with the key that made it: a stored
-- key is named here, and ADMIN_KEY is part of what was hashed.
CREATE TABLE sessions (
    token_hash bytea PRIMARY KEY,
    key_id uuid REFERENCES api_keys ON DELETE CASCADE,
    app_id uuid REFERENCES apps ON DELETE CASCADE,
    read_only boolean CHECK ((read_only IS NULL) = (app_id IS NULL)),
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_by_app ON sessions (app_id);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Events and their deliveries.

CREATE TABLE events (
    app_id uuid NOT NULL,
    id uuid NOT NULL,
    erased_at timestamptz,
    name text COLLATE "C" NOT NULL,
    idempotency_key text,
    -- Numbers of the endpoints that got a delivery, that a filter spared, and that were disabled.
    routed integer[],
    filtered integer[],
    missed integer[] CHECK (missed <> '{}'),
    payload bytea CHECK ((payload IS NULL) = (erased_at IS NOT NULL)),
    PRIMARY KEY (app_id, id)
);
CREATE INDEX events_by_name ON events (app_id, name, id) WHERE name IS NOT NULL;
CREATE INDEX events_missed ON events (app_id, id) WHERE missed IS NOT NULL;

-- The default compression is too slow for the hot path: use lz4, or none where the server lacks it.
DO $$ BEGIN
    ALTER TABLE events ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE events ALTER payload SET STORAGE EXTERNAL;
END $$;

-- A key keeps the first answer itself, because it may outlive its event.
CREATE TABLE idempotency_keys (
    app_id uuid NOT NULL,
    key text COLLATE "C" NOT NULL,
    event_id uuid NOT NULL,
    fingerprint bytea NOT NULL,
    routed integer[],
    filtered_count integer NOT NULL,
    PRIMARY KEY (app_id, key)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (event_id);

-- A delivery is one row: in `work` until it ends, then in `finished`. A lease touches no index, and
-- half of each page is left free for it.
CREATE TABLE work (
    id uuid PRIMARY KEY,
    app_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    event_id uuid NOT NULL,
    due_at timestamptz NOT NULL DEFAULT now(),
    lease bigint,
    lease_until timestamptz CHECK ((lease IS NULL) = (lease_until IS NULL)),
    payload_bytes integer NOT NULL,
    attempt_number integer NOT NULL DEFAULT 0,
    -- Attempts since the delivery was made or last requeued.
    attempts_spent integer NOT NULL DEFAULT 0,
    awaits_retry boolean NOT NULL DEFAULT false,
    event_name text COLLATE "C" NOT NULL
) WITH (
    fillfactor = 50,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    -- Truncating takes an exclusive lock, which the hot path would wait for.
    vacuum_truncate = false
);
CREATE INDEX work_by_due_time ON work (endpoint_id, due_at, id) WHERE endpoint_id IS NOT NULL;
CREATE INDEX work_by_app ON work (app_id, id) WHERE app_id IS NOT NULL;
CREATE INDEX work_awaiting_retry ON work (endpoint_id, due_at) WHERE awaits_retry;

-- Partitions stand in for an index on the status.
CREATE TABLE finished (
    id uuid NOT NULL,
    app_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT now(),
    attempt_number integer NOT NULL,
    status text COLLATE "C" NOT NULL,
    event_name text COLLATE "C" NOT NULL,
    reason text CHECK ((reason IS NULL) = (status = 'delivered'))
) PARTITION BY LIST (status);
CREATE TABLE finished_delivered PARTITION OF finished (PRIMARY KEY (app_id, id)) FOR VALUES IN ('delivered');
CREATE TABLE finished_failed PARTITION OF finished (PRIMARY KEY (app_id, id)) FOR VALUES IN ('failed');
CREATE TABLE finished_expired PARTITION OF finished (PRIMARY KEY (app_id, id)) FOR VALUES IN ('expired');
CREATE INDEX finished_by_endpoint ON finished (endpoint_id, id) WHERE endpoint_id IS NOT NULL;
CREATE INDEX finished_by_name ON finished (app_id, event_name, id) WHERE event_name IS NOT NULL;

CREATE VIEW deliveries AS
SELECT id, app_id, endpoint_id, event_name, attempt_number, false AS is_finished,
       (CASE WHEN lease_until >= now() THEN 'delivering' ELSE 'pending' END) COLLATE "C" AS status,
       due_at, NULL::text AS reason
FROM work
UNION ALL
SELECT id, app_id, endpoint_id, event_name, attempt_number, true, status, NULL::timestamptz, reason FROM finished;

CREATE TABLE attempts (
    delivery_id uuid NOT NULL,
    started_at timestamptz NOT NULL,
    number integer NOT NULL,
    response_time_ms integer NOT NULL,
    http_status integer,
    error text,
    response_headers text,
    response_body text,
    PRIMARY KEY (delivery_id, number)
);

-- What the dispatchers must agree on to keep an endpoint's limits. Its row is the lock.
CREATE TABLE limit_ledgers (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    in_flight uuid[] NOT NULL DEFAULT '{}',
    recent_starts jsonb NOT NULL DEFAULT '[]'
);

-- A test attempt, for as long as its caller waits.
CREATE TABLE probes (
    id uuid PRIMARY KEY,
    endpoint_id uuid NOT NULL,
    event_name text NOT NULL,
    payload bytea NOT NULL,
    taken boolean NOT NULL DEFAULT false,
    attempt json
);

-- The scheduler's work.

CREATE TABLE replays (
    id uuid PRIMARY KEY,
    app_id uuid NOT NULL REFERENCES apps ON DELETE CASCADE,
    idempotency_key text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'completed', 'cancelled')),
    selection jsonb NOT NULL,
    rate_per_second integer NOT NULL CHECK (rate_per_second > 0),
    total_count bigint NOT NULL,
    replayed_count bigint NOT NULL DEFAULT 0,
    failed_count bigint NOT NULL DEFAULT 0,
    last_delivery_id uuid,
    next_page_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    completed_at timestamptz CHECK ((completed_at IS NULL) = (status IN ('queued', 'running'))),
    UNIQUE (app_id, idempotency_key)
);
CREATE INDEX replays_by_app ON replays (app_id, id);
CREATE INDEX replays_unfinished ON replays (next_page_at) WHERE completed_at IS NULL;

-- What each commit changed in the counts. Only ever appended to, so nobody waits for it.
CREATE TABLE tallies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    changes json NOT NULL
);
ALTER TABLE tallies ALTER changes SET STORAGE EXTERNAL;

-- The nil endpoint holds the app's totals.
CREATE TABLE rollups (
    app_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    span text NOT NULL CHECK (span IN ('minute', 'hour', 'day')),
    starts_at timestamptz NOT NULL,
    counts json NOT NULL,
    PRIMARY KEY (app_id, endpoint_id, span, starts_at)
) WITH (fillfactor = 70);
CREATE INDEX rollups_by_age ON rollups (starts_at) WHERE counts IS NOT NULL;

-- Operational events, committed with their cause.
CREATE TABLE outbox (
    id uuid PRIMARY KEY,
    event_name text NOT NULL,
    payload json NOT NULL
);

-- Emails to send, one for each recipient, so that an address that is refused keeps nobody else from theirs.
CREATE TABLE notices (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    endpoint_id uuid NOT NULL,
    kind text NOT NULL CHECK (kind IN ('disabled', 'failing')),
    recipient text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    send_at timestamptz NOT NULL DEFAULT now()
);
