//! The pool of connections, who may have how many, and whether the server is there.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::address::DatabaseAddress;
use super::condition;
use super::connect::{Server, look_out_for_promotions};
use super::connection::{Connection, DEADLINE, Parameters, Transaction};
use super::failure::{Result, StoreError};
use super::pool::{Pool, Sessions};
use super::standby::Standby;
use super::statement::{FromRow, Statement};
use crate::model::{AppId, Time};
use crate::telemetry::metrics::PROCESS;
use crate::turns::{Turn, Turns};
use crate::{row, sql};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Database {
    pool: Pool,
    /// One connection apart, for what must never queue behind other queries.
    express: Pool,
    pub(super) standby: Option<Arc<Standby>>,
    /// The part of the pool that this handle may use, if not all of it.
    share: Option<Turns<Option<AppId>>>,
    searches: Turns<Option<AppId>>,
    /// Whom this handle works for.
    app: Option<AppId>,
    up: watch::Sender<bool>,
}

impl Database {
    /// Connects to nothing yet. `size` is at least 2.
    pub fn new(address: &DatabaseAddress, size: usize) -> anyhow::Result<Self> {
        let sessions = Sessions::new(address, Server::Primary);
        Ok(Self {
            pool: sessions.pool(size - 1)?,
            express: sessions.pool(1)?,
            standby: None,
            share: None,
            searches: Turns::new(size.div_ceil(4), 1),
            app: None,
            up: watch::Sender::new(false),
        })
    }

    /// Lets a standby serve searches, on up to half as many connections again.
    pub fn with_standby(self, address: &DatabaseAddress) -> anyhow::Result<Self> {
        let standby = Standby::new(address, self.pool.status().max_size.div_ceil(2))?;
        Ok(Self { standby: Some(Arc::new(standby)), ..self })
    }

    /// A handle that leaves more than half of the connections to the way of an event, whatever is asked of it.
    pub fn lesser_half(&self) -> Self {
        let half = (self.pool.status().max_size / 2).max(1);
        Self { share: Some(Turns::new(half, (half - 1).max(1))), ..self.clone() }
    }

    /// Apps take turns at searches, and at a share.
    pub fn for_app(&self, app: AppId) -> Self {
        Self { app: Some(app), ..self.clone() }
    }

    pub async fn connection(&self) -> Result<Connection> {
        self.connection_with(Vec::new()).await
    }

    pub async fn express_connection(&self) -> Result<Connection> {
        Ok(Connection::new(self.express.get().await?, Vec::new()))
    }

    pub async fn transaction(&self) -> Result<Transaction> {
        self.connection().await?.begin("BEGIN").await
    }

    pub(super) async fn connection_for_search(&self) -> Result<Connection> {
        self.connection_with(vec![self.turn(&self.searches).await?]).await
    }

    async fn connection_with(&self, mut turns: Vec<Turn>) -> Result<Connection> {
        if let Some(share) = &self.share {
            turns.push(self.turn(share).await?);
        }
        Ok(Connection::new(self.pool.get().await?, turns))
    }

    pub(super) async fn turn(&self, turns: &Turns<Option<AppId>>) -> Result<Turn> {
        timeout(DEADLINE, turns.take(self.app)).await.map_err(|_| StoreError::TimedOut)
    }

    pub async fn query<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Vec<R>> {
        self.connection().await?.query(sql, parameters).await
    }

    pub async fn query_opt<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Option<R>> {
        self.connection().await?.query_opt(sql, parameters).await
    }

    pub async fn query_one<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<R> {
        self.connection().await?.query_one(sql, parameters).await
    }

    pub async fn execute<R>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<u64> {
        self.connection().await?.execute(sql, parameters).await
    }

    /// The one clock that decides what is due and what has ended.
    pub async fn now(&self) -> Result<Time> {
        self.query_one(sql!(Time => "SELECT now()"), &[]).await
    }

    pub fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    pub async fn until_up(&self) {
        let _ = self.up.subscribe().wait_for(|up| *up).await;
    }

    /// Returns when another of several hosts has become the primary.
    pub async fn until_failover(&self) {
        self.pool.manager().tenure.current().cancelled_owned().await;
    }

    pub fn pool_status(&self) -> deadpool::Status {
        let (mut status, express) = (self.pool.status(), self.express.status());
        status.size += express.size;
        status.available += express.available;
        status
    }

    /// Follows the servers for as long as the process lives.
    pub async fn watch(self) {
        let Sessions { address, tenure, .. } = self.pool.manager();
        let standby = async {
            if let Some(standby) = &self.standby {
                standby.watch(&self.express).await;
            }
        };
        tokio::join!(self.keep_checking(), look_out_for_promotions(address, tenure), standby);
    }

    async fn keep_checking(&self) {
        let mut last_problem = None;
        loop {
            let problem = self.check().await.err().map(|error| error.to_string());
            if problem != last_problem {
                match &problem {
                    Some(error) => tracing::warn!(error, "waiting for PostgreSQL"),
                    None => tracing::info!("PostgreSQL is up"),
                }
            }
            if problem.is_some() {
                // The idle connections lead to the same place; better to lose them now than one deadline at a time.
                self.pool.retain(|_, _| false);
                self.express.retain(|_, _| false);
            }
            PROCESS.database_up.set(problem.is_none().into());
            PROCESS.database_disk_full.set(condition::disk_is_full().into());
            self.up.send_replace(problem.is_none());
            last_problem = problem;
            sleep(CHECK_INTERVAL).await;
        }
    }

    async fn check(&self) -> Result<()> {
        row! {
            struct Answer {
                now: Time,
                read_only: bool,
            }
        }
        let (connection, asked) = (self.express_connection().await?, Utc::now());
        let check = sql!(Answer => "SELECT now(), current_setting('transaction_read_only')::boolean AS read_only");
        let Answer { now, read_only } = connection.query_one(check, &[]).await?;
        condition::note_clock(asked, now);
        if read_only {
            return Err(StoreError::Unreachable("the server is a standby, or takes no writes".to_owned()));
        }
        Ok(())
    }
}
