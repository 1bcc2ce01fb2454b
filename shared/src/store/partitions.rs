//! The steps that make and drop history's partitions; `migrations/V2__history.sql` has their insides. They run on a
//! session of their own, since one of them may scan for long, and none waits for a lock for more than a moment.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::address::DatabaseAddress;
use super::connect::connect;
use super::database::Database;
use super::failure::{Result, StoreError};
use crate::model::Time;
use crate::{keywords, row, sql};

/// Whatever comes next queues behind a statement that waits for a lock, or that holds one.
const BRIEFLY: &str = "SET LOCAL lock_timeout = '25ms'; SET LOCAL statement_timeout = '2s'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
const PATIENTLY: &str = "SET LOCAL lock_timeout = '3s'";
const AT_LENGTH: &str = "SET LOCAL statement_timeout = 0";

keywords! {
    State {
        Planned = "planned",
        Ready = "ready",
        Skipped = "skipped",
    }
}

row! {
    #[derive(Debug, Clone, Copy)]
    pub struct Partition {
        pub number: i32,
        pub starts_at: Time,
        pub ends_at: Time,
        pub state: State,
    }
}

/// Oldest first. There are none until the migration is finished.
pub async fn list(database: &Database) -> Result<Vec<Partition>> {
    database
        .query(sql!(Partition => "SELECT number, starts_at, ends_at, state FROM partitions ORDER BY starts_at"), &[])
        .await
}

/// For a write that ran into the constraint which a partition is prepared under. Says whether to write again.
pub async fn lift_fences(database: &Database, error: &StoreError) -> bool {
    error.violates("fence")
        && !database.execute(sql!("SELECT lift_fences(NULL)"), &[]).await.is_err_and(|error| error.is_permanent())
}

pub struct Upkeep(Client);

/// Each step says whether it was done. One that was not met a lock or another scheduler, and is to be tried again.
impl Upkeep {
    pub async fn connect(address: &DatabaseAddress) -> Result<Self> {
        connect(address).await.map(Self)
    }

    pub async fn plan(&self, starts_at: Time, ends_at: Time) -> Result<bool> {
        self.briefly(&[], &format!("SELECT plan_partition('{starts_at}', '{ends_at}')")).await
    }

    /// Carries out the plan, whoever made it.
    pub async fn attach(&self) -> Result<bool> {
        for table in ["events", "finished", "attempts"] {
            match self.step(AT_LENGTH, &format!("ALTER TABLE {table}_rest VALIDATE CONSTRAINT fence")).await {
                Err(StoreError::Refused { state: SqlState::CHECK_VIOLATION, .. }) => {
                    return self.briefly(&[], "SELECT lift_fences('skipped')").await;
                }
                // A writer has lifted it, or another scheduler was quicker.
                Err(StoreError::Refused { state: SqlState::UNDEFINED_OBJECT, .. }) => return Ok(false),
                validated => drop(validated?),
            }
        }
        self.briefly(&[], "SELECT attach_partition()").await
    }

    pub async fn drop(&self, Partition { number, state, .. }: Partition, cutoff: Time) -> Result<bool> {
        match state {
            State::Skipped => self.step(BRIEFLY, &format!("DELETE FROM partitions WHERE number = {number}")).await,
            _ => self.briefly(&[number], &format!("SELECT drop_partition({number}, '{cutoff}')")).await,
        }
    }

    pub async fn renew_rest(&self) -> Result<bool> {
        self.briefly(&[], "SELECT renew_rest()").await
    }

    /// Autovacuum gives way only to one who has waited a second. So the tables are first taken from it, with a lock
    /// that holds up no reader or writer.
    async fn briefly(&self, partitions: &[i32], sql: &str) -> Result<bool> {
        let suffixes = ["rest".to_owned()].into_iter().chain(partitions.iter().map(i32::to_string));
        let tables: Vec<String> = suffixes.map(|it| format!("attempts_{it}, finished_{it}, events_{it}")).collect();
        self.step(&format!("{PATIENTLY}; LOCK {} IN SHARE UPDATE EXCLUSIVE MODE; {BRIEFLY}", tables.join(", ")), sql)
            .await
    }

    async fn step(&self, settings: &str, sql: &str) -> Result<bool> {
        // One message is one transaction.
        match self.0.batch_execute(&format!("{settings}; {sql}")).await.map_err(StoreError::from) {
            Err(StoreError::Refused {
                state: SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED | SqlState::UNDEFINED_TABLE,
                ..
            }) => Ok(false),
            done => done.map(|()| true),
        }
    }
}
