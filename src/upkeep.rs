//! The commands that work on the database and exit.

use anyhow::ensure;
use clap::Args;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::{self, Database, format, migrations, reseal};
use tokio_util::task::AbortOnDropHandle;

use crate::terminal;

#[derive(Args)]
pub struct Migration {
    /// Complete the upgrade, once the release before is gone; there is no way back to it afterwards
    #[arg(long)]
    finish: bool,
    /// Change nothing, but prepare every statement of this release against the schema
    #[arg(long, conflicts_with = "finish")]
    check: bool,
}

pub async fn migrate(migration: Migration, settings: &Settings) -> anyhow::Result<()> {
    let database = Database::new(&settings.database, settings.database_pool_size)?;
    let _watching = AbortOnDropHandle::new(tokio::spawn(database.clone().watch()));
    database.until_up().await;
    if migration.check {
        let checked = store::check_statements(&settings.database).await?;
        ensure!(checked.problems.is_empty(), "statements do not fit the schema:\n  {}", checked.problems.join("\n  "));
        return terminal::print(format!("All {} statements fit the schema.", checked.statements));
    }
    if migration.finish {
        migrations::finish(&settings.database).await?;
    } else {
        migrations::migrate(&settings.database).await?;
    }
    terminal::print(match format::is_finished(&database).await? {
        true => "The schema is up to date.",
        false => "The schema is up to date. Once the release before is gone for good, run `hookhaul migrate --finish`.",
    })
}

pub async fn reseal(settings: &Settings) -> anyhow::Result<()> {
    let database = Database::new(&settings.database, settings.database_pool_size)?;
    migrations::migrate(&settings.database).await?;
    reseal::check_keys(&database, &settings.sealer).await?;
    let moved = reseal::reseal(&database, &settings.sealer).await?;
    terminal::print(format!("Resealed {moved} rows. Every secret is now under the first key."))
}
