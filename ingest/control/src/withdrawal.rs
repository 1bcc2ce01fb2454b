//! An endpoint that is given a secret of its own keeps a copy of its app's for the overlap. When the app's is
//! withdrawn, as after a leak, those copies must stop signing too.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::{EndpointId, EndpointSecrets};
use hookhaul_shared::signing::Secret;
use hookhaul_shared::store::Statement;
use hookhaul_shared::{row, sql};

use crate::access::OpenApp;
use crate::change::Change;

row! {
    struct Sealed {
        id: EndpointId,
        secrets: Vec<u8>,
    }
}

const SEALED: &str = "SELECT id, secrets FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL";
const LOCK: Statement<Sealed> = sql!(Sealed => SEALED, " AND id = $2 FOR NO KEY UPDATE");

/// Locks only the few endpoints that it changes, since a dispatcher that disables one locks it before the app.
pub async fn withdraw(app: &OpenApp, change: &Change<'_>, secrets: &[&Secret]) -> Result<()> {
    let sealer = &app.service.settings.sealer;
    let without_them = |sealed: &Sealed| {
        let mut own: EndpointSecrets = sealer.open(sealed.id, &sealed.secrets).ok()?;
        own.secrets.as_mut()?.revoke(|secret| secrets.contains(&secret)).then_some(own)
    };
    for seen in change.query(sql!(Sealed => SEALED), &[&app.id]).await?.iter().filter(|it| without_them(it).is_some()) {
        if let Some(own) = change.query_opt(LOCK, &[&app.id, &seen.id]).await?.as_ref().and_then(without_them) {
            let save = sql!("UPDATE endpoints SET secrets = $2 WHERE id = $1");
            change.execute(save, &[&seen.id, &sealer.seal(seen.id, &own)]).await?;
        }
    }
    Ok(())
}
