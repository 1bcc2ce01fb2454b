//! Which encryption keys the stored secrets need, and moving them all to the first.

use std::fmt::Display;

use serde_json::Value;
use uuid::Uuid;

use super::{Database, NoColumns, Statement};
use crate::model::{AppId, EndpointId};
use crate::sealing::{KEY_ID_BYTES, Sealer};
use crate::{row, sql};

const KEY_ID: &str = const_format::formatcp!("substr(secrets, 1, {KEY_ID_BYTES})");
const NEXT_PAGE: &str =
    const_format::formatcp!("WHERE id > $1 AND {KEY_ID} <> $2 ORDER BY id LIMIT 100 FOR NO KEY UPDATE");

row! {
    struct Sealed {
        id: Uuid,
        secrets: Vec<u8>,
    }
}

pub async fn check_keys(database: &Database, sealer: &Sealer) -> anyhow::Result<()> {
    let keys_in_use = sql!(Vec<u8> => "SELECT ", KEY_ID, " FROM apps UNION SELECT ", KEY_ID, " FROM endpoints");
    for key_id in database.query(keys_in_use, &[]).await? {
        sealer.key(&key_id)?;
    }
    Ok(())
}

/// Returns how many rows it moved. Each page is a commit, so a run that is cut off loses nothing.
pub async fn reseal(database: &Database, sealer: &Sealer) -> anyhow::Result<usize> {
    let apps = Table {
        next_page: sql!(Sealed => "SELECT id, secrets FROM apps ", NEXT_PAGE),
        update: sql!("UPDATE apps SET secrets = $2 WHERE id = $1"),
    };
    let endpoints = Table {
        next_page: sql!(Sealed => "SELECT id, secrets FROM endpoints ", NEXT_PAGE),
        update: sql!("UPDATE endpoints SET secrets = $2 WHERE id = $1"),
    };
    Ok(apps.reseal::<AppId>(database, sealer).await? + endpoints.reseal::<EndpointId>(database, sealer).await?)
}

struct Table {
    next_page: Statement<Sealed>,
    update: Statement<NoColumns>,
}

impl Table {
    /// Secrets pass through as plain JSON, so that fields of a later release are kept.
    async fn reseal<Id: From<Uuid> + Display>(&self, database: &Database, sealer: &Sealer) -> anyhow::Result<usize> {
        let (mut after, mut moved) = (Uuid::nil(), 0);
        loop {
            let transaction = database.transaction().await?;
            let page = transaction.query(self.next_page, &[&after, &sealer.sealing_key_id()]).await?;
            for Sealed { id, secrets } in &page {
                let secrets: Value = sealer.open(Id::from(*id), secrets)?;
                transaction.execute(self.update, &[id, &sealer.seal(Id::from(*id), &secrets)]).await?;
                after = *id;
            }
            transaction.commit().await?;
            moved += page.len();
            if page.is_empty() {
                return Ok(moved);
            }
        }
    }
}
