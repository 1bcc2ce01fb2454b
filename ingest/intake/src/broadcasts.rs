//! Gives each broadcast to every app, a page of apps at a time. Its id is each event's idempotency key, so a crash in
//! the middle of a page, or two replicas at once, still make one event an app.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hookhaul_shared::error::Result;
use hookhaul_shared::model::{AppId, BUILT_IN_APP, BroadcastId, EventOptions};
use hookhaul_shared::store::{Json, NoColumns, Statement};
use hookhaul_shared::svix::OPERATIONAL_APP;
use hookhaul_shared::{concatcp, row, sql};
use tokio::time::sleep;

use crate::intake::{Address, Intake};
use crate::metrics::Source;
use crate::offer::Offer;

const PAGE: i64 = 100;
/// Each app's routing is loaded, on the connections that triggers need too.
const APPS_AT_ONCE: usize = 3;
const PAUSE: Duration = Duration::from_millis(500);

/// The apps that the broadcast `$1` is for, unless they are built in, as `$2` is.
pub const AUDIENCE: &str = concatcp!(
    " FROM apps WHERE id < $1 AND is_active AND deleted_at IS NULL AND slug NOT IN ($2, '",
    OPERATIONAL_APP,
    "')"
);

row! {
    struct Broadcast {
        id: BroadcastId,
        event_name: String,
        payload: Vec<u8>,
        options: Json<EventOptions>,
        last_app_id: Option<AppId>,
    }
}

row! {
    struct Recipient {
        id: AppId,
        slug: String,
    }
}

/// Taking it puts it off, which keeps other replicas from the same page.
const TAKE: Statement<Broadcast> = sql!(Broadcast => "
    UPDATE broadcasts SET next_page_at = now() + interval '5 seconds'
    WHERE id = (SELECT id FROM broadcasts WHERE completed_at IS NULL AND next_page_at <= now()
                ORDER BY next_page_at LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id, event_name, payload, options, last_app_id");

const ADVANCE: Statement<NoColumns> = sql!("
    UPDATE broadcasts SET last_app_id = $3, accepted_count = accepted_count + $4, refused_count = refused_count + $5, next_page_at = now(),
        completed_at = CASE WHEN $6 THEN now() END, payload = CASE WHEN NOT $6 THEN payload END
    WHERE id = $1 AND last_app_id IS NOT DISTINCT FROM $2 AND completed_at IS NULL");

pub async fn carry_out(intake: &Intake) {
    loop {
        intake.database.until_up().await;
        let advanced =
            advance(intake).await.inspect_err(|error| tracing::warn!(%error, "cannot carry out a broadcast"));
        if !matches!(advanced, Ok(true)) {
            sleep(PAUSE).await;
        }
    }
}

/// Says whether there was any to advance.
async fn advance(intake: &Intake) -> Result<bool> {
    let Some(mut broadcast) = intake.database.query_opt(TAKE, &[]).await? else { return Ok(false) };
    let (id, after, payload) =
        (broadcast.id, broadcast.last_app_id, Bytes::from(std::mem::take(&mut broadcast.payload)));
    let next_page = sql!(Recipient => "SELECT id, slug", AUDIENCE, " AND id > $3 ORDER BY id LIMIT $4");
    let apps = intake.database.query(next_page, &[&id, &BUILT_IN_APP, &after.unwrap_or(AppId::MIN), &PAGE]).await?;
    let (count, last) = (apps.len() as i64, apps.last().map(|app| app.id).or(after));

    let (mut offered, mut refused) =
        (stream::iter(apps).map(|app| offer(intake, &broadcast, &payload, app)).buffer_unordered(APPS_AT_ONCE), 0);
    while let Some(outcome) = offered.next().await {
        match outcome {
            Err(error) if error.is_ours() => return Err(error),
            outcome => refused += i64::from(outcome.is_err()),
        }
    }
    intake.database.execute(ADVANCE, &[&id, &after, &last, &(count - refused), &refused, &(count < PAGE)]).await?;
    Ok(true)
}

async fn offer(intake: &Intake, broadcast: &Broadcast, payload: &Bytes, app: Recipient) -> Result<()> {
    let (name, key, options) = (broadcast.event_name.clone(), broadcast.id.to_string(), broadcast.options.0.clone());
    let offer = Offer::of_bytes(&intake.settings, name, payload.clone(), Some(key), options)?;
    intake
        .accept(Address { slug: &app.slug, only_app: Some(app.id), source: Source::Internal }, &[offer])
        .await
        .map(drop)
}
