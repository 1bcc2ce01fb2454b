//! Brings the schema up to this release. Any number of processes may try at once.

use anyhow::Context;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::DatabaseAddress;

mod embedded {
    refinery::embed_migrations!();
}

const HISTORY_TABLE: &str = "schema_migrations";

/// Uses a connection of its own: a migration may take long, and closing it frees the lock.
pub async fn migrate(address: &DatabaseAddress) -> anyhow::Result<()> {
    let (mut client, connection) = address.config.connect(MakeRustlsConnect::new(address.tls.clone())).await?;
    tokio::spawn(connection);
    // The release before keeps running on the schema of the one after.
    let mut runner = embedded::migrations::runner().set_abort_missing(false).set_grouped(true);
    runner.set_migration_table_name(HISTORY_TABLE);

    // A session's lock does not survive a transaction pooler, so none is taken when there is nothing to do.
    let newest = runner.get_migrations().iter().map(refinery::Migration::version).max();
    let applied = runner.get_last_applied_migration_async(&mut client).await.ok().flatten();
    if applied.map(|migration| migration.version()) >= newest {
        return Ok(());
    }

    client.batch_execute("SELECT pg_advisory_lock(hashtext('hookhaul migrations'))").await?;
    let report = runner.run_async(&mut client).await.context("cannot migrate the database")?;
    client.batch_execute("SELECT pg_advisory_unlock_all()").await?;
    for migration in report.applied_migrations() {
        tracing::info!(%migration, "migrated");
    }
    Ok(())
}
