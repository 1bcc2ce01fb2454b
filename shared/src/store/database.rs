//! The pool of connections, and whether the server is there.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Pool, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::DEADLINE;
use super::{Connection, DatabaseAddress, Result, StoreError, Transaction};
use crate::telemetry::metrics::PROCESS;

/// `work` goes from empty to millions of rows and back faster than statistics follow, so the planner
/// is held to indexes, and plans a statement once. The timeouts free the locks of a frozen process.
const SESSION: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '9s';
    SET idle_in_transaction_session_timeout = '5s'";

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Database {
    pool: Pool,
    /// One connection apart, for what must never queue behind other queries.
    express: Pool,
    searches: Arc<Semaphore>,
    up: watch::Sender<bool>,
}

/// A transaction whose statements are planned for their parameters, so optional filters cost nothing.
pub struct Search {
    transaction: Transaction,
    _turn: OwnedSemaphorePermit,
}

impl Database {
    /// Connects to nothing yet. `size` is at least 2.
    pub fn new(address: &DatabaseAddress, size: usize) -> anyhow::Result<Self> {
        Ok(Self {
            pool: pool(address, size - 1)?,
            express: pool(address, 1)?,
            // Slow searches leave most connections to the hot path.
            searches: Arc::new(Semaphore::new(size.div_ceil(3))),
            up: watch::Sender::new(false),
        })
    }

    pub async fn connection(&self) -> Result<Connection> {
        Ok(Connection::new(self.pool.get().await?))
    }

    pub async fn express_connection(&self) -> Result<Connection> {
        Ok(Connection::new(self.express.get().await?))
    }

    pub async fn transaction(&self) -> Result<Transaction> {
        self.connection().await?.begin("BEGIN").await
    }

    pub async fn search(&self) -> Result<Search> {
        let turn = timeout(DEADLINE, self.searches.clone().acquire_owned()).await;
        let turn = turn.ok().and_then(std::result::Result::ok).ok_or(StoreError::TimedOut)?;
        let opening = "BEGIN; SET LOCAL plan_cache_mode = force_custom_plan";
        Ok(Search { transaction: self.connection().await?.begin(opening).await?, _turn: turn })
    }

    pub fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    pub async fn until_up(&self) {
        let _ = self.up.subscribe().wait_for(|up| *up).await;
    }

    pub fn pool_status(&self) -> deadpool_postgres::Status {
        let (mut status, express) = (self.pool.status(), self.express.status());
        status.size += express.size;
        status.available += express.available;
        status
    }

    /// Keeps `is_up` current for as long as the process lives.
    pub async fn watch(self) {
        let mut last_problem = None;
        loop {
            let check = async { self.express_connection().await?.script("SELECT").await };
            let problem = check.await.err().map(|error| error.to_string());
            if problem != last_problem {
                match &problem {
                    Some(error) => tracing::warn!(error, "waiting for PostgreSQL"),
                    None => tracing::info!("PostgreSQL is up"),
                }
            }
            if problem.is_some() {
                // The idle connections lead to the same place; better to lose them now than one deadline at a time.
                self.pool.retain(|_, _| false);
            }
            PROCESS.database_up.set(problem.is_none().into());
            self.up.send_replace(problem.is_none());
            last_problem = problem;
            sleep(CHECK_INTERVAL).await;
        }
    }
}

fn pool(address: &DatabaseAddress, size: usize) -> anyhow::Result<Pool> {
    let mut config = address.config.clone();
    if config.get_application_name().is_none() {
        config.application_name("hookhaul");
    }
    let prepare_session = Hook::async_fn(|client, _| {
        Box::pin(async move {
            let prepared = timeout(CONNECT_DEADLINE, client.batch_execute(SESSION)).await;
            prepared.map_err(|_| HookError::message("no answer in time"))?.map_err(HookError::Backend)
        })
    });
    let pool = Pool::builder(Manager::new(config, MakeRustlsConnect::new(address.tls.clone())))
        .max_size(size)
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(DEADLINE))
        .create_timeout(Some(CONNECT_DEADLINE))
        .post_create(prepare_session);
    Ok(pool.build()?)
}

impl Search {
    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await
    }
}

impl Deref for Search {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        &self.transaction
    }
}
