//! Apps with a `retention` of their own. They share partitions with the rest, so their history goes a page at a time.

use std::collections::HashMap;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, EndpointId, EventId, Wait};
use hookhaul_shared::sql;
use hookhaul_shared::store::{self, Database, Statement};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::chores::Progress;
use crate::retention::{HAS_OLD_EVENTS, Run};

/// When the apps of each retention are next looked at.
#[derive(Default)]
pub struct AppRetention(Mutex<HashMap<Duration, Instant>>);

impl AppRetention {
    pub async fn enforce(&self, context: &Context) -> anyhow::Result<Progress> {
        const IN_USE: Statement<String> = sql!(String => "SELECT DISTINCT spec ->> 'retention' FROM app_specs WHERE spec ->> 'retention' IS NOT NULL");
        let (database, mut next_looks) = (&context.database, self.0.lock().await);
        next_looks.retain(|_, due| *due > Instant::now());
        for written in database.query(IN_USE, &[]).await? {
            let Ok(Wait(retention)) = written.parse() else { continue };
            if retention >= context.settings.retention || next_looks.contains_key(&retention) {
                continue;
            }
            let mut run = Run::new(database, database.now().await? - retention);
            remove_old(database, &mut run, &written).await?;
            // One that is not done comes again after the others have had their turn.
            if !run.is_out_of_time() {
                next_looks.insert(retention, Instant::now() + (retention / 10).min(Duration::from_mins(5)));
            }
        }
        Ok(Progress::Done)
    }
}

async fn remove_old(database: &Database, run: &mut Run<'_>, retention: &str) -> store::Result<()> {
    const WITH_OLD_EVENTS: Statement<AppId> = sql!(AppId => "
        SELECT id FROM (SELECT app_id AS id FROM app_specs WHERE spec ->> 'retention' = $3) AS apps
        WHERE ", HAS_OLD_EVENTS, " ORDER BY random()");
    const OF_THESE_APPS: Statement<EndpointId> =
        sql!(EndpointId => "SELECT id FROM endpoints WHERE id = ANY($1) AND app_id = ANY($2)");
    let span = (EventId::MIN, EventId::first_at(run.cutoff));
    let apps = database.query(WITH_OLD_EVENTS, &[&span.0, &span.1, &retention]).await?;
    if !apps.is_empty() {
        let held = database.query(OF_THESE_APPS, &[&run.held_endpoints().await?, &apps]).await?;
        run.expire_held_work(held).await?;
    }
    for app in apps {
        run.remove_history(app, span).await?;
    }
    Ok(())
}
