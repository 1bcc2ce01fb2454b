//! The commands that work on the database and exit.

use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::{self, Database, reseal};
use tokio_util::task::AbortOnDropHandle;

use crate::terminal;

pub async fn migrate(settings: &Settings) -> anyhow::Result<()> {
    let database = Database::new(&settings.database, settings.database_pool_size)?;
    let _watching = AbortOnDropHandle::new(tokio::spawn(database.clone().watch()));
    database.until_up().await;
    store::migrate(&settings.database).await?;
    terminal::print("The schema is up to date.")
}

pub async fn reseal(settings: &Settings) -> anyhow::Result<()> {
    let database = Database::new(&settings.database, settings.database_pool_size)?;
    reseal::check_keys(&database, &settings.sealer).await?;
    let moved = reseal::reseal(&database, &settings.sealer).await?;
    terminal::print(format!("Resealed {moved} rows. Every secret is now under the first key."))
}
