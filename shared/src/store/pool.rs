//! Sessions for the pool: set up alike, and each with its prepared statements.

use std::collections::HashMap;
use std::ops::Deref;

use deadpool::Runtime;
use deadpool::managed::{self, Manager, Metrics, PoolError, QueueMode, RecycleError, RecycleResult};
use parking_lot::Mutex;
use tokio_postgres::{Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::DatabaseAddress;
use super::connect::{CONNECT_DEADLINE, Link, Server, connect_to};
use super::failure::{Result, StoreError};
use super::tenure::Tenure;

/// `work` goes from empty to millions of rows and back faster than statistics follow, so the planner
/// is held to indexes, and plans a statement once. The timeouts free the locks of a frozen process.
/// Only a warning tells that a commit has not reached the synchronous standby.
const SETUP: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    SET statement_timeout = '9s';
    SET idle_in_transaction_session_timeout = '5s'";

pub(super) type Pool = managed::Pool<Sessions>;

#[derive(Clone)]
pub(super) struct Sessions {
    pub address: DatabaseAddress,
    pub server: Server,
    pub tenure: Tenure,
}

pub(super) struct Session {
    pub server: Server,
    client: Client,
    /// By the address and length of the text, which is a constant.
    statements: Mutex<HashMap<(usize, usize), Statement>>,
    tls: MakeRustlsConnect,
    link: Link,
}

impl Sessions {
    pub fn new(address: &DatabaseAddress, server: Server) -> Self {
        Self { address: address.clone(), server, tenure: Tenure::default() }
    }

    pub fn pool(&self, size: usize) -> anyhow::Result<Pool> {
        let pool = Pool::builder(self.clone())
            .max_size(size)
            // The session that was used last is the one whose server process is still in the processor's cache.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(2 * CONNECT_DEADLINE))
            .create_timeout(Some(CONNECT_DEADLINE));
        Ok(pool.build()?)
    }

    async fn open(&self) -> Result<Session> {
        let (client, link) = connect_to(&self.address, self.server, &self.tenure).await?;
        client.batch_execute(SETUP).await?;
        let tls = MakeRustlsConnect::new(self.address.tls.clone());
        Ok(Session { server: self.server, client, statements: Mutex::default(), tls, link })
    }
}

impl Manager for Sessions {
    type Type = Session;
    type Error = StoreError;

    async fn create(&self) -> Result<Session> {
        // An attempt from before a promotion may be waiting for the old primary, having been turned down by the new.
        loop {
            let over = self.tenure.current();
            if let Some(opened) = over.run_until_cancelled(self.open()).await.filter(|_| !over.is_cancelled()) {
                return opened;
            }
        }
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<StoreError> {
        if session.is_closed() || session.link.closed.is_cancelled() {
            Err(RecycleError::message("closed"))
        } else {
            Ok(())
        }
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

    /// Stays until the server has stopped, because a pooler forgets the cancellations of a client that has left.
    pub async fn cancel(self) {
        let cancel = async {
            self.client.cancel_token().cancel_query(self.tls).await?;
            self.client.batch_execute("ROLLBACK").await
        };
        self.link.closed.run_until_cancelled(cancel).await;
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
