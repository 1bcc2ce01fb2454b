//! Which format the database is in. It moves on under running processes, so each of them follows it.

use std::time::Duration;

use anyhow::ensure;
use tokio::time::sleep;

use super::database::Database;
use super::failure::Result;
use crate::sql;
use crate::telemetry::metrics::PROCESS;

/// The newest that this release can serve.
pub const FORMAT: i32 = 2;

pub(super) fn check_servable(stored: i32) -> anyhow::Result<()> {
    ensure!(
        stored <= FORMAT,
        "the database is in format {stored}, which is newer than this release can serve ({FORMAT} at most); \
         run the release that finished its migration"
    );
    Ok(())
}

async fn read(database: &Database) -> Result<i32> {
    let stored = sql!(i32 => "SELECT format FROM installation");
    let format = database.express_connection().await?.query_one(stored, &[]).await?;
    PROCESS.database_format.set(format.into());
    Ok(format)
}

/// Whether the release before is gone for good, as far as this process has seen. It never turns false again.
pub fn seen_finished() -> bool {
    PROCESS.database_format.get() >= FORMAT.into()
}

/// The same, but a no is asked of the database.
pub async fn is_finished(database: &Database) -> Result<bool> {
    Ok(seen_finished() || read(database).await? >= FORMAT)
}

/// Returns only once the database has moved on to a format that this release cannot serve.
pub async fn follow(database: Database) -> anyhow::Result<()> {
    loop {
        // An outage is the business of `Database::watch`.
        if let Ok(format) = read(&database).await {
            check_servable(format)?;
        }
        sleep(Duration::from_secs(1)).await;
    }
}
