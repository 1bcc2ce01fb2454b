-- What the new options of apps and endpoints need beside their documents.

-- step: endpoints by uid
CREATE TABLE endpoint_uids (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    app_id uuid NOT NULL,
    uid text NOT NULL,
    CONSTRAINT endpoints_by_uid UNIQUE (app_id, uid)
);

-- step: client certificates
-- The certificates themselves are sealed with their endpoints.
CREATE TABLE client_certificates (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    expires_at timestamptz NOT NULL,
    announced boolean NOT NULL DEFAULT false
);
CREATE INDEX client_certificates_to_announce ON client_certificates (expires_at) WHERE NOT announced;

-- step: any kind of notice
ALTER TABLE notices DROP CONSTRAINT IF EXISTS notices_kind_check;
