//! Finding an endpoint by the name that its maker gave it, and making or replacing it under that name.

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId, check_uid};
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;

use super::{Edit, create, update};
use crate::access::{Access, Manage, OpenApp};

/// Each is lost only to another call that makes, renames or deletes this very endpoint.
const MOST_RACES: usize = 8;

/// `name` is an id or a uid.
pub async fn resolve(app: &OpenApp, name: &str) -> Result<EndpointId> {
    match name.parse() {
        Ok(id) => Ok(id),
        Err(_) if check_uid(name).is_err() => Err(Error::not_found("endpoint")),
        Err(_) => holder_of(app, name).await?.ok_or_else(|| Error::not_found(&format!("endpoint: `{name}`"))),
    }
}

async fn holder_of(app: &OpenApp, uid: &str) -> Result<Option<EndpointId>> {
    const HOLDER: Statement<EndpointId> = sql!(EndpointId => "
        SELECT endpoint_id FROM endpoint_uids
        WHERE app_id = $1 AND uid = $2 AND (SELECT deleted_at IS NULL FROM endpoints WHERE id = endpoint_id)");
    Ok(app.database.query_opt(HOLDER, &[&app.id, &uid]).await?)
}

/// Edits the endpoint that `name` stands for. If that is a uid which none has, it makes one.
pub async fn put(app: &Access<Manage>, name: &str, edit: impl Edit + Clone) -> Result<Endpoint> {
    if let Ok(id) = name.parse() {
        return update(app, id, edit).await;
    }
    check_uid(name)?;
    let named = |config: &mut EndpointConfig, blank: &EndpointConfig| {
        edit(config, blank)?;
        match config.spec.uid.replace(name.to_owned()) {
            Some(other) if other != name => {
                Err(Error::invalid("uid", format!("must be `{name}`, which the path names")))
            }
            _ => Ok(()),
        }
    };
    let mut holder = holder_of(app, name).await?;
    for _ in 0..MOST_RACES {
        let named = named.clone();
        let outcome = match holder {
            None => create(app, named).await,
            Some(id) => {
                let unless_renamed = |config: &mut EndpointConfig, blank: &EndpointConfig| match &config.spec.uid {
                    Some(uid) if uid == name => named(config, blank),
                    _ => Err(Error::not_found("endpoint")),
                };
                update(app, id, unless_renamed).await
            }
        };
        let Err(error) = &outcome else { return outcome };
        let before = std::mem::replace(&mut holder, holder_of(app, name).await?);
        let was_taken = error.code == Code::Conflict && error.field.as_deref() == Some("uid");
        if holder == before && !was_taken {
            return outcome;
        }
    }
    Err(Error::conflict("other calls keep making and deleting this endpoint; try again"))
}
