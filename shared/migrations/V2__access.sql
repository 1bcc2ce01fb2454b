-- What sign-in, keys and the audit log need.

-- step: keys that expire, and the scope of support
ALTER TABLE api_keys ADD prefix text, ADD expires_at timestamptz, ADD last_used_at timestamptz,
    DROP CONSTRAINT api_keys_scope_check,
    ADD CONSTRAINT api_keys_scope_check CHECK (scope IN ('admin', 'publish', 'read', 'support'));

-- step: who holds a session
-- `scope` is what the identity provider's groups gave an operator. `actor` names them, or whom a link is for.
ALTER TABLE sessions ADD scope text, ADD actor jsonb;

-- step: apps with a retention of their own
CREATE INDEX app_specs_by_retention ON app_specs ((spec ->> 'retention')) WHERE spec ->> 'retention' IS NOT NULL;

-- step: the audit log by slug and by target
CREATE INDEX audit_entries_by_slug ON audit_entries (app_slug, id) WHERE app_slug IS NOT NULL;
CREATE INDEX audit_entries_by_target ON audit_entries (target_id, id) WHERE target_id IS NOT NULL;

-- step: outages
-- Endpoints for which `endpoint.failing` has been raised, and `endpoint.recovered` not yet.
CREATE TABLE outages (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    announced_at timestamptz NOT NULL DEFAULT now()
);
