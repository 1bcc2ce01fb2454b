//! Which encryption keys the stored secrets need, and moving them all to the first.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_postgres::types::{FromSqlOwned, ToSql};

use super::Database;
use crate::model::{AppId, EndpointId};
use crate::sealing::{KEY_ID_BYTES, Sealer};
use crate::signing::{AppSecrets, EndpointSecrets};

pub async fn check_keys(database: &Database, sealer: &Sealer) -> anyhow::Result<()> {
    const KEYS_IN_USE: &str =
        "SELECT substr(secrets, 1, $1) FROM apps UNION SELECT substr(secrets, 1, $1) FROM endpoints";
    for row in database.connection().await?.query(KEYS_IN_USE, &[&(KEY_ID_BYTES as i32)]).await? {
        sealer.key(row.get(0))?;
    }
    Ok(())
}

/// Returns how many rows it moved. Each page is a commit, so a run that is cut off loses nothing.
pub async fn reseal(database: &Database, sealer: &Sealer) -> anyhow::Result<usize> {
    let apps = reseal_table::<_, AppSecrets>(database, sealer, "apps", AppId::MIN).await?;
    let endpoints = reseal_table::<_, EndpointSecrets>(database, sealer, "endpoints", EndpointId::MIN).await?;
    Ok(apps + endpoints)
}

async fn reseal_table<Id, Secrets>(
    database: &Database,
    sealer: &Sealer,
    table: &str,
    mut after: Id,
) -> anyhow::Result<usize>
where
    Id: FromSqlOwned + ToSql + Sync + std::fmt::Display,
    Secrets: Serialize + DeserializeOwned,
{
    let next_page = format!(
        "SELECT id, secrets FROM {table} WHERE id > $1 AND substr(secrets, 1, {KEY_ID_BYTES}) <> $2
         ORDER BY id LIMIT 100 FOR NO KEY UPDATE"
    );
    let update = format!("UPDATE {table} SET secrets = $2 WHERE id = $1");
    let mut moved = 0;
    loop {
        let transaction = database.transaction().await?;
        let page = transaction.query(&next_page, &[&after, &sealer.sealing_key_id()]).await?;
        for row in &page {
            after = row.get("id");
            let secrets: Secrets = sealer.open(&after, row.get("secrets"))?;
            transaction.execute(&update, &[&after, &sealer.seal(&after, &secrets)]).await?;
        }
        transaction.commit().await?;
        moved += page.len();
        if page.is_empty() {
            return Ok(moved);
        }
    }
}
