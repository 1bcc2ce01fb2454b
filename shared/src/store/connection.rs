//! A pooled connection on which nothing waits forever. A server that stops answering raises no
//! error of its own, so every call has a deadline, and a connection that missed one is not reused.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use deadpool::managed::Object;
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::condition;
use super::connect::Server;
use super::failure::{Result, StoreError, with_causes};
use super::pool::{Session, Sessions};
use super::statement::{FromRow, Statement};
use crate::sql;
use crate::turns::Turn;

pub(super) const DEADLINE: Duration = Duration::from_secs(10);

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Connection {
    /// Taken only on drop.
    session: Option<Object<Sessions>>,
    /// Kept until the server has stopped working for us.
    turns: Vec<Turn>,
    in_transaction: bool,
    unanswered: AtomicUsize,
    hung: AtomicBool,
}

fn read<R: FromRow>(row: &Row) -> Result<R> {
    R::read(row).map_err(|error| StoreError::Unreadable(with_causes(&error)))
}

impl Connection {
    pub(super) fn new(session: Object<Sessions>, turns: Vec<Turn>) -> Self {
        Self { session: Some(session), turns, in_transaction: false, unanswered: 0.into(), hung: false.into() }
    }

    pub async fn query<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Vec<R>> {
        self.query_each(sql, parameters).await?.collect()
    }

    /// For rows that have nothing to do with each other, so that one that cannot be read fails alone.
    pub async fn query_each<R: FromRow>(
        &self,
        sql: Statement<R>,
        parameters: Parameters<'_>,
    ) -> Result<impl Iterator<Item = Result<R>> + use<R>> {
        let session = self.session();
        let rows = self.in_time(async { session.query(&session.prepared(sql.text).await?, parameters).await }).await?;
        Ok(rows.into_iter().map(|row| read(&row)))
    }

    pub async fn query_opt<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Option<R>> {
        self.query_each(sql, parameters).await?.next().transpose()
    }

    pub async fn query_one<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<R> {
        self.query_opt(sql, parameters).await?.ok_or_else(StoreError::no_row)
    }

    pub async fn execute<R>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<u64> {
        let session = self.session();
        self.in_time(async { session.execute(&session.prepared(sql.text).await?, parameters).await }).await
    }

    /// For what cannot be prepared, such as a statement that names a partition.
    pub async fn script(&self, sql: &str) -> Result<()> {
        self.in_time(self.session().batch_execute(sql)).await
    }

    /// For answering on the strength of what an earlier commit stored. That may be visible and yet not on the synchronous
    /// standby, if its wait was cut short. This writes to the log, so its own commit waits for all that went before.
    pub async fn confirm_earlier_commits(&self) -> Result<()> {
        self.execute(sql!("SELECT FROM installation FOR KEY SHARE"), &[]).await.map(drop)
    }

    pub(super) async fn begin(mut self, opening: &str) -> Result<Transaction> {
        self.in_transaction = true;
        self.script(opening).await?;
        Ok(Transaction(self))
    }

    fn session(&self) -> &Session {
        self.session.as_ref().expect("the session is there until the drop")
    }

    async fn in_time<T>(&self, call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.unanswered.fetch_add(1, Relaxed);
        let answer = timeout(DEADLINE, call).await;
        self.unanswered.fetch_sub(1, Relaxed);
        let Ok(answer) = answer else {
            self.hung.store(true, Relaxed);
            return Err(StoreError::TimedOut);
        };
        match answer.as_ref().err().and_then(tokio_postgres::Error::code) {
            // After a failover this may be a standby, and only a new connection finds the primary.
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => self.hung.store(true, Relaxed),
            Some(&SqlState::DISK_FULL) if self.session().server == Server::Primary => condition::note_full_disk(),
            _ => {}
        }
        Ok(answer?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let (Some(session), turns) = (self.session.take(), std::mem::take(&mut self.turns)) else { return };
        if *self.hung.get_mut() {
            // Left alone, a commit that waits for a standby would keep its place on the server for good.
            tokio::spawn(timeout(DEADLINE, Object::take(session).cancel()));
        } else if *self.unanswered.get_mut() > 0 {
            tokio::spawn(async move { (abandon(session).await, turns) });
        } else if self.in_transaction {
            tokio::spawn(async move {
                if !matches!(timeout(DEADLINE, session.batch_execute("ROLLBACK")).await, Ok(Ok(()))) {
                    drop(Object::take(session));
                }
            });
        }
    }
}

/// Nobody waits for what the session is doing. If that is not over soon it is cancelled, and the session goes
/// too, since a cancellation may hit whatever comes next.
async fn abandon(session: Object<Sessions>) {
    if !matches!(timeout(Duration::from_millis(20), session.batch_execute("ROLLBACK")).await, Ok(Ok(()))) {
        let _ = timeout(DEADLINE, Object::take(session).cancel()).await;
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
