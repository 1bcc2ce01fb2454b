//! What is copied out of an endpoint's settings, so that it can be looked up: its uid, and its certificate's end.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{EndpointConfig, EndpointId, Time};
use hookhaul_shared::sql;
use hookhaul_shared::store::{NoColumns, Statement};

use crate::access::OpenApp;
use crate::change::Change;

/// `before` is None for a new endpoint, and `after` for one that is deleted.
pub async fn follow(
    app: &OpenApp,
    change: &Change<'_>,
    id: EndpointId,
    before: Option<&EndpointConfig>,
    after: Option<&EndpointConfig>,
) -> Result<()> {
    let [old_uid, uid] = [before, after].map(|config| config?.spec.uid.as_deref());
    if uid != old_uid || after.is_none() {
        set_uid(app, change, id, uid).await?;
    }
    let [old_expiry, expiry] = [before, after].map(|config| config?.secrets.client_cert_expires_at());
    if expiry != old_expiry || after.is_none() {
        set_expiry(change, id, expiry).await?;
    }
    Ok(())
}

async fn set_uid(app: &OpenApp, change: &Change<'_>, id: EndpointId, uid: Option<&str>) -> Result<()> {
    // The release before deletes an endpoint without freeing its uid.
    const TAKE: Statement<NoColumns> = sql!(
        "
        INSERT INTO endpoint_uids (endpoint_id, app_id, uid) VALUES ($1, $2, $3)
        ON CONFLICT (app_id, uid) DO UPDATE SET endpoint_id = $1
        WHERE (SELECT deleted_at IS NOT NULL FROM endpoints WHERE id = endpoint_uids.endpoint_id)"
    );
    // Making an endpoint locks the app and then its uid, so every other change must too.
    change.execute(sql!("SELECT FROM apps WHERE id = $1 FOR NO KEY UPDATE"), &[&app.id]).await?;
    change.execute(sql!("DELETE FROM endpoint_uids WHERE endpoint_id = $1"), &[&id]).await?;
    match uid {
        Some(uid) if change.execute(TAKE, &[&id, &app.id, &uid]).await? == 0 => {
            Err(Error::conflict(format!("`{uid}` is already in use in this app")).of_field("uid"))
        }
        _ => Ok(()),
    }
}

async fn set_expiry(change: &Change<'_>, id: EndpointId, expires_at: Option<Time>) -> Result<()> {
    change.execute(sql!("DELETE FROM client_certificates WHERE endpoint_id = $1"), &[&id]).await?;
    if let Some(expires_at) = expires_at {
        let watch = sql!("INSERT INTO client_certificates (endpoint_id, expires_at) VALUES ($1, $2)");
        change.execute(watch, &[&id, &expires_at]).await?;
    }
    Ok(())
}
