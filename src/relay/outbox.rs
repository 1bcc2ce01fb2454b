//! The relay's side of the publisher's database. No statement is prepared and nothing outlasts a transaction, so a
//! pooler may stand in between.

use std::time::Duration;

use anyhow::Context;
use hookhaul_shared::store::{self, DatabaseAddress};
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::publish::LARGEST_BATCH;
use super::table::{OPTION_COLUMNS, REQUIRED_COLUMNS, Table};
use crate::exit::Exit;
use crate::terminal::counted;

const DEADLINE: Duration = Duration::from_secs(30);
const ROUND_BYTES: i64 = 8 << 20;
/// The API takes no larger request.
pub const LARGEST_PAYLOAD: i64 = 16 << 20;

/// The table goes from empty to millions of rows faster than its statistics follow, so the planner is held to its
/// indexes. The timeout takes the turn from a relay that has frozen.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '45s';
    SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off";

pub struct Row {
    pub id: i64,
    pub app_slug: String,
    pub event_name: String,
    /// None if it is null or too large.
    pub payload: Option<String>,
    pub ordering_key: Option<String>,
    pub idempotency_key: String,
    /// A JSON object.
    pub options: String,
}

pub struct Outbox {
    client: Client,
    table: Table,
    next_rows: String,
    /// Lower while rows are large, since the database measures each that it is asked for.
    most_rows: i64,
}

impl Outbox {
    pub async fn open(address: &DatabaseAddress, table: &Table) -> anyhow::Result<Self> {
        let client = store::connect(address).await.map_err(|error| {
            let problem = format!("cannot connect to the outbox's database: {error}");
            let is_for_good = ["authentication failed", "does not exist"].iter().any(|cause| problem.contains(cause));
            (if is_for_good { Exit::BadInput } else { Exit::Unavailable }).because(problem)
        })?;
        let mut outbox =
            Self { client, table: table.clone(), next_rows: String::new(), most_rows: LARGEST_BATCH as i64 };
        let columns = outbox.columns().await?;
        outbox.next_rows = next_rows(table, |name| columns.iter().any(|column| column == name));
        Ok(outbox)
    }

    async fn columns(&self) -> anyhow::Result<Vec<String>> {
        const COLUMNS: &str = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
        let (table, rows) = (&self.table, self.query(COLUMNS, &[(&self.table.to_string(), Type::TEXT)]).await?);
        let columns = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<String>, _>>()?;
        let problem = match REQUIRED_COLUMNS.iter().find(|name| !columns.iter().any(|column| column == *name)) {
            None => return Ok(columns),
            Some(_) if columns.is_empty() => format!("there is no table {table}"),
            Some(name) => format!("the table {table} has no column `{name}`"),
        };
        Err(Exit::BadInput.because(format!("{problem}; `hookhaul relay --print-schema` gives its SQL")))
    }

    /// The oldest rows that can be sent, but for those of the `resting` apps, or none while it is another relay's turn.
    /// If there are any, the turn is ours until `settle`.
    pub async fn take(&mut self, resting: &[String]) -> anyhow::Result<Option<Vec<Row>>> {
        const TURN: &str =
            "SELECT pg_try_advisory_xact_lock(hashtext('hookhaul relay'), to_regclass($1)::oid::integer)";
        self.script(BEGIN).await?;
        let turn = self.query(TURN, &[(&self.table.to_string(), Type::TEXT)]).await?;
        if turn.first().is_some_and(|row| matches!(row.try_get(0), Ok(false))) {
            return self.script("COMMIT").await.map(|()| None);
        }
        let found = self.query(&self.next_rows, &[(&resting, Type::TEXT_ARRAY), (&self.most_rows, Type::INT8)]).await?;
        let rows = found.iter().map(|row| {
            anyhow::Ok(Row {
                id: row.try_get("id")?,
                app_slug: row.try_get("app_slug")?,
                event_name: row.try_get("event_name")?,
                payload: row.try_get("payload")?,
                ordering_key: row.try_get("ordering_key")?,
                idempotency_key: row.try_get("idempotency_key")?,
                options: row.try_get("options")?,
            })
        });
        let rows = rows.collect::<anyhow::Result<Vec<Row>>>()?;
        if rows.is_empty() {
            self.script("COMMIT").await?;
        } else {
            let bytes: usize = rows.iter().map(|row| row.payload.as_ref().map_or(0, String::len)).sum();
            self.most_rows = (ROUND_BYTES * rows.len() as i64 / (bytes as i64 + 1)).clamp(8, LARGEST_BATCH as i64);
        }
        Ok(Some(rows))
    }

    pub async fn settle(&self, sent: &[i64], refused: &[(i64, String)]) -> anyhow::Result<()> {
        let table = &self.table;
        self.query(&format!("DELETE FROM {table} WHERE id = ANY($1)"), &[(&sent, Type::INT8_ARRAY)]).await?;
        if !refused.is_empty() {
            let (ids, errors): (Vec<i64>, Vec<String>) =
                refused.iter().map(|(id, error)| (*id, error.replace('\0', ""))).unzip();
            let mark = format!("UPDATE {table} SET error = $2[array_position($1, id::bigint)] WHERE id = ANY($1)");
            self.query(&mark, &[(&ids, Type::INT8_ARRAY), (&errors, Type::TEXT_ARRAY)]).await?;
        }
        self.script("COMMIT").await
    }

    pub async fn check_empty(&self) -> anyhow::Result<()> {
        let refused = self.query(&format!("SELECT count(*) FROM {} WHERE error IS NOT NULL", self.table), &[]).await?;
        match refused.first().context("a count has no row")?.try_get::<_, i64>(0)? {
            0 => Ok(()),
            count => {
                let rows = counted(count as u64, "refused row", "refused rows");
                Err(Exit::Undelivered.because(format!("{} holds {rows}; see the column `error`", self.table)))
            }
        }
    }

    async fn query(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> anyhow::Result<Vec<tokio_postgres::Row>> {
        in_time(self.client.query_typed(sql, parameters)).await
    }

    async fn script(&self, sql: &str) -> anyhow::Result<()> {
        in_time(self.client.batch_execute(sql)).await
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> anyhow::Result<T> {
    let answer = timeout(DEADLINE, call).await.context("the outbox's database does not answer")?;
    answer.map_err(|error| {
        let exit = match error.code() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::CANNOT_COERCE) => Exit::BadInput,
            _ => Exit::Unavailable,
        };
        exit.because(anyhow::Error::from(error).context("the outbox's database"))
    })
}

fn next_rows(table: &Table, has: impl Fn(&str) -> bool) -> String {
    let (own_key, is_same_key) = match has("ordering_key") {
        true => (
            "nullif(ordering_key::text, '')",
            "refused.ordering_key = next.ordering_key AND refused.ordering_key::text <> ''",
        ),
        false => ("NULL::text", "false"),
    };
    let options = OPTION_COLUMNS.iter().filter(|name| has(name)).map(|name| format!("'{name}', {name}"));
    let options = options.collect::<Vec<_>>().join(", ");
    // An id alone would not do: another table has the same ones, and so does this one after a restart of its identity.
    let made_up = "'outbox-' || id || '-' || encode(sha256(convert_to(concat_ws(
        ' ', current_database(), tableoid, xmin, event_name, payload), 'UTF8')), 'hex')";
    let given = if has("idempotency_key") { "idempotency_key::text" } else { "NULL" };
    format!(
        "SELECT id::bigint, app_slug, event_name, CASE WHEN bytes <= {LARGEST_PAYLOAD} THEN payload END AS payload,
                ordering_key, idempotency_key, options
         FROM (SELECT *, coalesce(sum(bytes) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS before
               FROM (SELECT id, coalesce(app_slug::text, '') AS app_slug, coalesce(event_name::text, '') AS event_name,
                            payload::text, octet_length(payload::text) AS bytes, {own_key} AS ordering_key,
                            coalesce({given}, {made_up}) AS idempotency_key, json_strip_nulls(json_build_object({options}))::text AS options
                     FROM {table} AS next
                     WHERE error IS NULL AND coalesce(app_slug::text, '') <> ALL($1) AND NOT EXISTS (
                         SELECT FROM {table} AS refused WHERE refused.error IS NOT NULL AND refused.app_slug = next.app_slug
                            AND {is_same_key} AND refused.id < next.id)
                     ORDER BY id LIMIT $2) AS oldest) AS measured
         WHERE before < {ROUND_BYTES} ORDER BY measured.id"
    )
}
