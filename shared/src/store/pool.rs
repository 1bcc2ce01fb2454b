//! Sessions for the pool: set up alike, and each with its prepared statements.

use std::collections::HashMap;
use std::ops::Deref;

use deadpool::Runtime;
use deadpool::managed::{self, Manager, Metrics, PoolError, RecycleError, RecycleResult};
use parking_lot::Mutex;
use tokio_postgres::{Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::address::DatabaseAddress;
use super::connect::{CONNECT_DEADLINE, connect_with_task};
use super::failure::{Result, StoreError};

/// `work` goes from empty to millions of rows and back faster than statistics follow, so the planner
/// is held to indexes, and plans a statement once. The timeouts free the locks of a frozen process.
const SETUP: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '9s';
    SET idle_in_transaction_session_timeout = '5s'";

pub(super) type Pool = managed::Pool<Sessions>;

pub(super) struct Sessions(DatabaseAddress);

pub(super) struct Session {
    client: Client,
    /// By the address and length of the text, which is a constant.
    statements: Mutex<HashMap<(usize, usize), Statement>>,
    tls: MakeRustlsConnect,
    _driver: AbortOnDropHandle<()>,
}

pub(super) fn pool(address: &DatabaseAddress, size: usize) -> anyhow::Result<Pool> {
    let pool = Pool::builder(Sessions(address.clone()))
        .max_size(size)
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(2 * CONNECT_DEADLINE))
        .create_timeout(Some(CONNECT_DEADLINE));
    Ok(pool.build()?)
}

impl Manager for Sessions {
    type Type = Session;
    type Error = StoreError;

    async fn create(&self) -> Result<Session> {
        let (client, driver) = connect_with_task(&self.0).await?;
        let (tls, _driver) = (MakeRustlsConnect::new(self.0.tls.clone()), AbortOnDropHandle::new(driver));
        client.batch_execute(SETUP).await?;
        Ok(Session { client, statements: Mutex::default(), tls, _driver })
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<StoreError> {
        if session.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

impl Session {
    pub async fn prepared(&self, text: &'static str) -> std::result::Result<Statement, tokio_postgres::Error> {
        let key = (text.as_ptr().addr(), text.len());
        if let Some(statement) = self.statements.lock().get(&key) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(text).await?;
        self.statements.lock().insert(key, statement.clone());
        Ok(statement)
    }

    pub async fn cancel(self) -> Result<()> {
        Ok(self.client.cancel_token().cancel_query(self.tls).await?)
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl From<PoolError<StoreError>> for StoreError {
    fn from(error: PoolError<StoreError>) -> Self {
        match error {
            PoolError::Timeout(_) => Self::TimedOut,
            PoolError::Backend(error) => error,
            other => Self::Unreachable(other.to_string()),
        }
    }
}
