-- What format 2 adds while the processes of format 1 keep serving. Those cache `SELECT *` on `apps`, `endpoints`,
-- `work`, `attempts` and `idempotency_keys`, so no step here may add a column to one of them.

-- step: the format
ALTER TABLE installation ADD format integer NOT NULL DEFAULT 1;

-- step: documents
-- What was asked of an app or an endpoint. Its own row keeps who it is, how it is doing, and what is sealed.
CREATE TABLE app_specs (
    app_id uuid PRIMARY KEY REFERENCES apps ON DELETE CASCADE,
    spec jsonb NOT NULL,
    name text GENERATED ALWAYS AS (spec ->> 'name') STORED
);

CREATE TABLE endpoint_specs (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    spec jsonb NOT NULL,
    subscription_bytes integer NOT NULL,
    has_limits boolean GENERATED ALWAYS AS (
        spec ->> 'rate_limit_config' IS NOT NULL OR spec ->> 'max_concurrency' IS NOT NULL OR spec -> 'ordered' = 'true'
        OR spec ? 'batch' OR spec @> '{"type": "poll"}') STORED
);

-- Subqueries, not joins: a join planned while the tables were empty would scan them when they are full.
CREATE VIEW endpoint_states AS
SELECT id, app_id, number, is_active, deleted_at, failure_count,
       is_active AND deleted_at IS NULL AND (SELECT is_active AND deleted_at IS NULL FROM apps WHERE id = app_id) AS sendable,
       (SELECT has_limits FROM endpoint_specs WHERE endpoint_id = id) AS has_limits,
       (SELECT spec FROM endpoint_specs WHERE endpoint_id = id) AS spec
FROM endpoints;

-- step: from the columns of format 1 to the documents
CREATE FUNCTION format_1_spec(app apps) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'version', 1, 'name', app.name, 'description', app.description, 'failure_notification_emails', app.notification_emails,
        'validate_payloads', app.validate_payloads, 'signature_schemes', app.signature_schemes, 'endpoint_defaults', app.endpoint_defaults)
$$;

CREATE FUNCTION format_1_spec(endpoint endpoints) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'version', 1, 'url', endpoint.url, 'description', endpoint.description, 'max_retries', endpoint.max_attempts,
        'timeout_seconds', endpoint.timeout_seconds, 'retry_on', endpoint.retry_on, 'body_format', endpoint.body_format,
        'rate_limit_config', endpoint.rate_limit, 'max_concurrency', endpoint.max_concurrency, 'ordered', endpoint.ordered)
$$;

CREATE FUNCTION app_to_spec() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO app_specs (app_id, spec) VALUES (NEW.id, format_1_spec(NEW))
    ON CONFLICT (app_id) DO UPDATE SET spec = app_specs.spec || excluded.spec;
    RETURN NULL;
END $$;

CREATE FUNCTION endpoint_to_spec() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes)
    VALUES (NEW.id, format_1_spec(NEW), octet_length(NEW.subscriptions::text))
    ON CONFLICT (endpoint_id) DO UPDATE SET spec = endpoint_specs.spec || excluded.spec, subscription_bytes = excluded.subscription_bytes;
    RETURN NULL;
END $$;

-- The defaults stand for a moment, between the insert of a row and that of its document.
ALTER TABLE endpoints ALTER url SET DEFAULT '', ALTER max_attempts SET DEFAULT 5, ALTER timeout_seconds SET DEFAULT 30,
    ALTER retry_on SET DEFAULT 'transient', ALTER body_format SET DEFAULT 'envelope', ALTER ordered SET DEFAULT false;
ALTER TABLE apps ALTER name SET DEFAULT '', ALTER notification_emails SET DEFAULT '{}', ALTER validate_payloads SET DEFAULT false,
    ALTER signature_schemes SET DEFAULT '{standard}', ALTER endpoint_defaults SET DEFAULT '{}';

-- Format 1 writes all of its columns at once, so one of them stands for the rest.
CREATE TRIGGER to_spec AFTER INSERT OR UPDATE OF url ON endpoints
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION endpoint_to_spec();
CREATE TRIGGER to_spec AFTER INSERT OR UPDATE OF name ON apps
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION app_to_spec();

-- step, until it changes no row: a document for each app
INSERT INTO app_specs (app_id, spec)
SELECT id, format_1_spec(apps) FROM apps WHERE NOT EXISTS (SELECT FROM app_specs WHERE app_id = id)
LIMIT 2000 FOR KEY SHARE ON CONFLICT DO NOTHING;

-- step, until it changes no row: a document for each endpoint
INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes)
SELECT id, format_1_spec(endpoints), octet_length(subscriptions::text) FROM endpoints
WHERE NOT EXISTS (SELECT FROM endpoint_specs WHERE endpoint_id = id)
LIMIT 2000 FOR KEY SHARE ON CONFLICT DO NOTHING;

-- step: from the documents to the columns of format 1
-- An option that format 1 would mishandle is refused here, by its name, so a new one needs no check of its own.
CREATE FUNCTION refuse_unless(known boolean, option text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF NOT known THEN RAISE USING ERRCODE = 'HH001', MESSAGE = option; END IF;
END $$;

CREATE FUNCTION spec_to_app() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM refuse_unless(format_1_spec(NULL::apps) ? key OR key IN ('metadata', 'uid'), key) FROM jsonb_object_keys(NEW.spec) AS key;
    PERFORM refuse_unless(key IN ('retry_on', 'max_retries') OR (key, value) IN (('body_format', 'envelope'), ('body_format', 'raw')),
                          'endpoint_defaults.' || key)
    FROM jsonb_each_text(NEW.spec -> 'endpoint_defaults');
    PERFORM refuse_unless(NEW.spec -> 'signature_schemes' <@ '["standard", "jwt"]', 'signature_schemes');
    UPDATE apps SET (name, description, notification_emails, validate_payloads, signature_schemes, endpoint_defaults) = (
        SELECT * FROM jsonb_to_record(NEW.spec) AS spec (
            name text, description text, failure_notification_emails text[], validate_payloads boolean,
            signature_schemes text[], endpoint_defaults jsonb))
    WHERE id = NEW.app_id;
    RETURN NULL;
END $$;

CREATE FUNCTION spec_to_endpoint() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM refuse_unless(format_1_spec(NULL::endpoints) ? key OR key IN ('metadata', 'uid'), key) FROM jsonb_object_keys(NEW.spec) AS key;
    PERFORM refuse_unless(NEW.spec ->> 'body_format' IN ('envelope', 'raw'), 'body_format');
    UPDATE endpoints SET (url, description, max_attempts, timeout_seconds, retry_on, body_format, rate_limit, max_concurrency, ordered) = (
        SELECT * FROM jsonb_to_record(NEW.spec) AS spec (
            url text, description text, max_retries integer, timeout_seconds integer, retry_on text, body_format text,
            rate_limit_config jsonb, max_concurrency integer, ordered boolean))
    WHERE id = NEW.endpoint_id;
    RETURN NULL;
END $$;

CREATE TRIGGER to_columns AFTER INSERT OR UPDATE ON app_specs
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION spec_to_app();
CREATE TRIGGER to_columns AFTER INSERT OR UPDATE ON endpoint_specs
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION spec_to_endpoint();

-- step: changes
-- Who changed what. An entry outlives its app, but then no longer says what the values were.
CREATE TABLE audit_entries (
    id uuid PRIMARY KEY,
    app_id uuid REFERENCES apps ON DELETE SET NULL,
    app_slug text,
    actor jsonb NOT NULL,
    action text NOT NULL,
    target_id text,
    changes json NOT NULL
);
CREATE INDEX audit_entries_by_app ON audit_entries (app_id, id) WHERE app_id IS NOT NULL;

-- Requests that must act once, with the first answer to each, sealed.
CREATE TABLE requests (
    key bytea PRIMARY KEY,
    fingerprint bytea NOT NULL,
    -- Drawn by whoever is carrying it out. Its change commits only while this still stands.
    holder bigint NOT NULL,
    held_until timestamptz NOT NULL,
    committed boolean NOT NULL DEFAULT false,
    app_id uuid REFERENCES apps ON DELETE CASCADE,
    answer bytea,
    expires_at timestamptz NOT NULL
);
CREATE INDEX requests_by_app ON requests (app_id) WHERE app_id IS NOT NULL;
CREATE INDEX requests_by_expiry ON requests (expires_at);

-- Events of an endpoint from before this time are not offered for recovery any more.
CREATE TABLE dismissals (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    dismissed_at timestamptz NOT NULL
);

-- step, outside a transaction: deleted endpoints by age
DROP INDEX CONCURRENTLY IF EXISTS endpoints_deleted;
CREATE INDEX CONCURRENTLY endpoints_deleted ON endpoints (deleted_at) WHERE deleted_at IS NOT NULL;
