//! Lists, searches and reports. A standby serves them when it can, and the primary takes over unnoticed when it cannot.

use tokio::sync::{Mutex, OnceCell};

use super::connection::{Parameters, Transaction};
use super::database::Database;
use super::failure::{Result, StoreError};
use super::position::Position;
use super::standby::Standby;
use super::statement::{FromRow, Statement};
use crate::telemetry::metrics::PROCESS;

const BEGIN: &str = "BEGIN; SET LOCAL plan_cache_mode = force_custom_plan";

/// A transaction whose statements are planned for their parameters, so optional filters cost nothing.
/// Each statement has a snapshot of its own, which is why it can change servers between two of them.
pub struct Search {
    database: Database,
    on_standby: Mutex<Option<Transaction>>,
    on_primary: OnceCell<Transaction>,
}

impl Database {
    /// Sees everything that was committed before the call, by any process.
    pub async fn search(&self) -> Result<Search> {
        match self.standby.as_deref().filter(|standby| standby.recent_position().is_some()) {
            Some(standby) => {
                let position = Position::of_primary(&self.connection().await?).await?;
                Ok(self.search_from(standby, position).await)
            }
            None => Ok(self.search_on_primary()),
        }
    }

    /// For figures that trail anyway. It may miss the last five seconds, and asks nothing of the primary.
    pub async fn report(&self) -> Search {
        match self.standby.as_deref().and_then(|standby| Some((standby, standby.recent_position()?))) {
            Some((standby, position)) => self.search_from(standby, position).await,
            None => self.search_on_primary(),
        }
    }

    /// For a search that also writes, through `Search::primary`.
    pub fn search_on_primary(&self) -> Search {
        Search { database: self.clone(), on_standby: Mutex::default(), on_primary: OnceCell::new() }
    }

    async fn search_from(&self, standby: &Standby, position: Position) -> Search {
        let begin = async {
            let transaction = standby.connection(self.turn(&standby.turns).await?).await?.begin(BEGIN).await?;
            Ok(standby.reaches(&transaction, position).await?.then_some(transaction))
        };
        let begun = standby.while_up(begin).await.inspect_err(note_failure);
        Search { on_standby: Mutex::new(begun.ok().flatten()), ..self.search_on_primary() }
    }
}

fn note_failure(error: &StoreError) {
    tracing::info!(%error, "the standby failed a search, which goes to the primary");
}

impl Search {
    pub async fn query<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Vec<R>> {
        self.query_each(sql, parameters).await?.collect()
    }

    pub async fn query_opt<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<Option<R>> {
        self.query_each(sql, parameters).await?.next().transpose()
    }

    pub async fn query_one<R: FromRow>(&self, sql: Statement<R>, parameters: Parameters<'_>) -> Result<R> {
        self.query_opt(sql, parameters).await?.ok_or_else(StoreError::no_row)
    }

    /// For rows that have nothing to do with each other, so that one that cannot be read fails alone.
    pub async fn query_each<R: FromRow>(
        &self,
        sql: Statement<R>,
        parameters: Parameters<'_>,
    ) -> Result<impl Iterator<Item = Result<R>> + use<R>> {
        let mut on_standby = self.on_standby.lock().await;
        if let Some(transaction) = &*on_standby {
            match transaction.query_each(sql, parameters).await {
                Ok(rows) => {
                    PROCESS.reads_on_standby.inc();
                    return Ok(rows);
                }
                Err(error) => note_failure(&error),
            }
        }
        *on_standby = None;
        drop(on_standby);
        PROCESS.reads_on_primary.inc();
        self.primary().await?.query_each(sql, parameters).await
    }

    pub async fn primary(&self) -> Result<&Transaction> {
        self.on_primary.get_or_try_init(async || self.database.connection_for_search().await?.begin(BEGIN).await).await
    }

    pub async fn commit(self) -> Result<()> {
        if let Some(transaction) = self.on_standby.into_inner() {
            // What it read is good, whatever has become of the standby since.
            let _ = transaction.commit().await;
        }
        match self.on_primary.into_inner() {
            Some(transaction) => transaction.commit().await,
            None => Ok(()),
        }
    }
}
