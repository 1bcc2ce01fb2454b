//! The server at `DATABASE_READ_URL`: its connections, and whether it is fit to serve searches.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::address::DatabaseAddress;
use super::connect::Server;
use super::connection::Connection;
use super::failure::{Result, StoreError};
use super::pool::{Pool, Sessions};
use super::position::{Marks, Position};
use crate::model::AppId;
use crate::sql;
use crate::telemetry::metrics::PROCESS;
use crate::turns::{Turn, Turns};

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// A standby that is silent for this long is down, and its searches go to the primary.
const CHECK_DEADLINE: Duration = Duration::from_secs(2);
const MOST_LAG: Duration = Duration::from_secs(5);
/// How long a search waits for a standby that is nearly there.
const PATIENCE: Duration = Duration::from_millis(50);
const NEARLY_THERE: Duration = Duration::from_secs(1);

pub(super) struct Standby {
    pub turns: Turns<Option<AppId>>,
    pool: Pool,
    for_checks: Pool,
    marks: Mutex<Marks>,
}

impl Standby {
    pub fn new(address: &DatabaseAddress, size: usize) -> anyhow::Result<Self> {
        let sessions = Sessions::new(address, Server::Standby);
        let (pool, for_checks) = (sessions.pool(size)?, sessions.pool(1)?);
        Ok(Self { turns: Turns::new(size, 1), pool, for_checks, marks: Mutex::default() })
    }

    /// Where the primary was in the last five seconds, if the standby is up and has come that far.
    pub fn recent_position(&self) -> Option<Position> {
        self.marks.lock().reached_within(MOST_LAG)
    }

    pub async fn connection(&self, turn: Turn) -> Result<Connection> {
        Ok(Connection::new(self.pool.get().await?, vec![turn]))
    }

    /// Gives `work` up as soon as the standby is found to be down.
    pub async fn while_up<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let down = self.pool.manager().tenure.current();
        down.run_until_cancelled(work).await.unwrap_or(Err(StoreError::TimedOut))
    }

    /// Asked on the search's own connection, because one address may lead to several standbys.
    pub async fn reaches(&self, connection: &Connection, position: Position) -> Result<bool> {
        let (started, is_near) = (Instant::now(), self.marks.lock().reached_within(NEARLY_THERE).is_some());
        while Position::of_standby(connection).await? < position {
            if !is_near || started.elapsed() > PATIENCE {
                return Ok(false);
            }
            sleep(started.elapsed().min(PATIENCE / 5)).await;
        }
        Ok(true)
    }

    pub async fn watch(&self, primary: &Pool) {
        let (mut installation, mut last_problem) = (None, None);
        loop {
            // The primary's troubles are reported elsewhere. Without new marks the standby soon falls out of use.
            if let Ok(Ok(id)) = timeout(CHECK_DEADLINE, self.mark(primary)).await {
                installation = Some(id);
            }
            if let Some(installation) = &installation {
                let checked = timeout(CHECK_DEADLINE, self.check(installation)).await;
                let problem = checked.unwrap_or(Err(StoreError::TimedOut)).err().map(|error| error.to_string());
                if problem.is_some() {
                    self.marks.lock().forget_reached();
                    self.pool.manager().tenure.end();
                }
                match &problem {
                    _ if problem == last_problem => {}
                    Some(error) => tracing::warn!(error, "cannot use DATABASE_READ_URL; the primary serves searches"),
                    None => tracing::info!("the standby is up"),
                }
                PROCESS.standby_up.set(problem.is_none().into());
                PROCESS.standby_lag.set(self.marks.lock().lag().as_secs() as i64);
                last_problem = problem;
            }
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// Returns the installation's id.
    async fn mark(&self, primary: &Pool) -> Result<String> {
        let (connection, at) = (Connection::new(primary.get().await?, Vec::new()), Instant::now());
        let position = Position::of_primary(&connection).await?;
        self.marks.lock().add(at, position);
        installation_at(&connection).await
    }

    async fn check(&self, installation: &str) -> Result<()> {
        let connection = Connection::new(self.for_checks.get().await?, Vec::new());
        let position = Position::of_standby(&connection).await?;
        if installation_at(&connection).await? != installation {
            return Err(StoreError::Unreachable("the server holds another installation".to_owned()));
        }
        self.marks.lock().pass(position);
        Ok(())
    }
}

async fn installation_at(connection: &Connection) -> Result<String> {
    connection.query_one(sql!(String => "SELECT deployment_id FROM installation"), &[]).await
}
