//! A pooled connection on which nothing waits forever. A server that stops answering raises no
//! error of its own, so every call has a deadline, and a connection that missed one is not reused.

use std::error::Error;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::{Object, PoolError};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::Result;

pub(super) const DEADLINE: Duration = Duration::from_secs(10);

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("cannot reach PostgreSQL: {0}")]
    Unreachable(String),
    #[error("PostgreSQL did not answer in time")]
    TimedOut,
    /// Without the server's detail, which can quote a row.
    #[error("PostgreSQL refused a statement: {message}")]
    Refused { state: SqlState, message: String, constraint: Option<String> },
}

impl StoreError {
    pub fn violates(&self, name: &str) -> bool {
        matches!(self, Self::Refused { constraint: Some(constraint), .. } if constraint == name)
    }

    /// Whether an error, however it was wrapped, came of the server being away.
    pub fn is_outage(error: &anyhow::Error) -> bool {
        let shutting_down = |state: &SqlState| state.code().starts_with("57");
        error.chain().any(|cause| match (cause.downcast_ref::<Self>(), cause.downcast_ref::<tokio_postgres::Error>()) {
            (Some(Self::Refused { state, .. }), _) => shutting_down(state),
            (Some(_), _) => true,
            (_, Some(error)) => error.code().is_none_or(shutting_down),
            _ => false,
        })
    }

    /// Whether the statement or its data is at fault, so that trying again cannot help.
    pub fn is_permanent(&self) -> bool {
        let class = |state: &SqlState| ["22", "23", "42", "54"].iter().any(|class| state.code().starts_with(class));
        matches!(self, Self::Refused { state, .. } if class(state))
    }
}

pub(super) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) => Self::Refused {
                state: refusal.code().clone(),
                message: refusal.message().to_owned(),
                constraint: refusal.constraint().map(str::to_owned),
            },
            None => Self::Unreachable(with_causes(&error)),
        }
    }
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Timeout(_) => Self::TimedOut,
            PoolError::Backend(error) => Self::Unreachable(with_causes(&error)),
            other => Self::Unreachable(other.to_string()),
        }
    }
}

pub struct Connection {
    /// Taken only on drop.
    client: Option<Object>,
    in_transaction: bool,
    hung: AtomicBool,
}

impl Connection {
    pub(super) fn new(client: Object) -> Self {
        Self { client: Some(client), in_transaction: false, hung: AtomicBool::new(false) }
    }

    pub async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let client = self.client();
        self.in_time(async { client.query(&client.prepare_cached(sql).await?, parameters).await }).await
    }

    pub async fn query_opt(&self, sql: &str, parameters: Parameters<'_>) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters).await?.pop())
    }

    pub async fn query_one(&self, sql: &str, parameters: Parameters<'_>) -> Result<Row> {
        let client = self.client();
        self.in_time(async { client.query_one(&client.prepare_cached(sql).await?, parameters).await }).await
    }

    pub async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64> {
        let client = self.client();
        self.in_time(async { client.execute(&client.prepare_cached(sql).await?, parameters).await }).await
    }

    pub(super) async fn script(&self, sql: &str) -> Result<()> {
        self.in_time(self.client().batch_execute(sql)).await
    }

    pub(super) async fn begin(mut self, opening: &str) -> Result<Transaction> {
        self.in_transaction = true;
        self.script(opening).await?;
        Ok(Transaction(self))
    }

    fn client(&self) -> &Object {
        self.client.as_ref().expect("the client is there until the drop")
    }

    async fn in_time<T>(&self, call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>) -> Result<T> {
        let Ok(answer) = timeout(DEADLINE, call).await else {
            self.hung.store(true, Ordering::Relaxed);
            return Err(StoreError::TimedOut);
        };
        // After a failover this may be a standby, and only a new connection finds the primary.
        if answer.as_ref().is_err_and(|error| error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION)) {
            self.hung.store(true, Ordering::Relaxed);
        }
        Ok(answer?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        if *self.hung.get_mut() {
            drop(Object::take(client));
        } else if self.in_transaction {
            tokio::spawn(async move {
                if !matches!(timeout(DEADLINE, client.batch_execute("ROLLBACK")).await, Ok(Ok(()))) {
                    drop(Object::take(client));
                }
            });
        }
    }
}

/// Rolls back unless it is committed.
pub struct Transaction(Connection);

impl Transaction {
    pub async fn commit(mut self) -> Result<()> {
        self.script("COMMIT").await?;
        self.0.in_transaction = false;
        Ok(())
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}
