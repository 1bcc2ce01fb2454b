//! An app's uid is copied out of its settings, so that it can be looked up and no other app can have it.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::AppId;
use hookhaul_shared::sql;
use hookhaul_shared::store::{NoColumns, Statement};

use crate::change::Change;

pub async fn set(change: &Change<'_>, app: AppId, uid: Option<&str>) -> Result<()> {
    const TAKE: Statement<NoColumns> = sql!("
        INSERT INTO app_uids (app_id, uid) SELECT $1, $2 WHERE NOT EXISTS (
            SELECT FROM apps WHERE slug = $2 AND id <> $1 AND deleted_at IS NULL
               AND (SELECT shown_uid(slug, spec) FROM app_specs WHERE app_id = id) = $2)
        ON CONFLICT (uid) DO UPDATE SET app_id = $1 WHERE (SELECT deleted_at IS NOT NULL FROM apps WHERE id = app_uids.app_id)");
    change.execute(sql!("DELETE FROM app_uids WHERE app_id = $1"), &[&app]).await?;
    match uid {
        Some(uid) if change.execute(TAKE, &[&app, &uid]).await? == 0 => {
            Err(Error::conflict(format!("`{uid}` is already in use")).of_field("uid"))
        }
        _ => Ok(()),
    }
}
