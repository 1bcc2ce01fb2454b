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

-- step: format 2
UPDATE installation SET format = 2;
