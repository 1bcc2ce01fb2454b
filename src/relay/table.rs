//! The outbox's name and shape.

use std::fmt;
use std::str::FromStr;

pub const REQUIRED_COLUMNS: [&str; 5] = ["id", "app_slug", "event_name", "payload", "error"];
/// A table that has one of these gives its events the option of that name.
pub const OPTION_COLUMNS: [&str; 4] = ["channels", "tags", "deliver_at", "traceparent"];

/// A name as SQL would write it, which is safe in a statement.
#[derive(Clone)]
pub struct Table(String);

impl FromStr for Table {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_name = |part: &str| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) => !quoted.is_empty() && !quoted.contains(|it: char| it == '"' || it.is_control()),
            None => {
                part.starts_with(|first: char| !first.is_numeric())
                    && part.chars().all(|it| it.is_alphanumeric() || it == '_')
            }
        };
        let valid = name.split('.').count() <= 2 && name.split('.').all(is_name);
        valid.then(|| Self(name.to_owned())).ok_or(r#"expected a name such as outbox, shop.outbox or "Outbox""#)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Table {
    pub fn schema(&self) -> String {
        format!(
            "\
CREATE TABLE {self} (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app_slug text NOT NULL,
    event_name text NOT NULL,
    payload json NOT NULL,
    ordering_key text,
    -- Why the row was refused. Set it to NULL to have the row tried again.
    error text,
    channels text[],
    tags text[],
    deliver_at timestamptz,
    traceparent text,
    idempotency_key text NOT NULL DEFAULT gen_random_uuid()
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON {self} (app_slug, ordering_key, id) WHERE error IS NOT NULL;"
        )
    }
}
