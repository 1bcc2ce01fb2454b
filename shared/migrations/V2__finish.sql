-- What must wait until no process of format 1 is left. The first three steps shut out any that was overlooked.

-- step: format 1 cannot start
CREATE FUNCTION refuse_format_1() RETURNS integer LANGUAGE plpgsql AS $$ BEGIN
    RAISE 'the database has been moved to format 2 by `hookhaul migrate --finish`, and this release can serve only format 1';
END $$;
DROP TABLE IF EXISTS schema_migrations;
CREATE VIEW schema_migrations AS SELECT refuse_format_1() AS version, '' AS name, '' AS applied_on, '' AS checksum;

-- step: format 1 cannot read an app or an endpoint
LOCK endpoints, apps, endpoint_specs, app_specs;
DROP FUNCTION app_to_spec, endpoint_to_spec, spec_to_app, spec_to_endpoint, refuse_unless, format_1_spec(apps), format_1_spec(endpoints) CASCADE;
ALTER TABLE endpoints DROP url, DROP description, DROP max_attempts, DROP timeout_seconds, DROP retry_on, DROP body_format,
    DROP rate_limit, DROP max_concurrency, DROP ordered;
ALTER TABLE apps DROP name, DROP description, DROP notification_emails, DROP validate_payloads, DROP signature_schemes,
    DROP endpoint_defaults;

-- step, until it changes no row: format 1 cannot use what it has cached
UPDATE apps SET config_version = config_version + (1::bigint << 40)
WHERE id IN (SELECT id FROM apps WHERE config_version < 1::bigint << 40 LIMIT 2000);

-- step: history in partitions
-- The tables of format 1 become the rest, as they are: nothing is scanned or rewritten.
LOCK attempts, finished, events;
ALTER TABLE attempts ADD manual boolean, ADD url text, ADD answer bytea;
DO $$ DECLARE history record; BEGIN
    FOR history IN SELECT * FROM history_tables LOOP
        EXECUTE format('ALTER TABLE %1$s RENAME TO %1$s_rest;
                        CREATE TABLE %1$s (LIKE %1$s_rest INCLUDING ALL EXCLUDING INDEXES) PARTITION BY RANGE (%2$s);
                        ALTER TABLE %1$s ATTACH PARTITION %1$s_rest DEFAULT', history.name, history.key);
    END LOOP;
END $$;

CREATE OR REPLACE VIEW deliveries AS
SELECT id, app_id, endpoint_id, event_name, attempt_number, false AS is_finished,
       (CASE WHEN lease_until >= now() THEN 'delivering' ELSE 'pending' END) COLLATE "C" AS status,
       due_at, NULL::text AS reason
FROM work
UNION ALL
SELECT id, app_id, endpoint_id, event_name, attempt_number, true, status, NULL::timestamptz, reason FROM finished;

CREATE OR REPLACE VIEW separate_attempts AS
SELECT delivery_id, number, started_at, response_time_ms, http_status, error, response_headers, response_body, manual, url, answer
FROM attempts;

-- step: no tables of format 1 where there is no history
SELECT renew_rest() WHERE pg_relation_size('events_rest') = 0;

-- step: format 2
UPDATE installation SET format = 2;
