//! Operational events, from the outbox to a built-in app. A row's id is its idempotency key, so a
//! crash before the row is deleted, or two replicas at once, still make one event.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use hookhaul_shared::error::Result;
use hookhaul_shared::input::parse_json;
use hookhaul_shared::model::{BUILT_IN_APP, EventOptions, OutboxId};
use hookhaul_shared::store::Statement;
use hookhaul_shared::svix::{OPERATIONAL_APP, news};
use hookhaul_shared::{row, sql};
use tokio::time::sleep;

use crate::intake::{Address, Intake};
use crate::metrics::{METRICS, Source};
use crate::offer::Offer;

row! {
    struct Raised {
        id: OutboxId,
        event_name: String,
        payload: String,
    }
}

const PAGE: i64 = 200;
const PAUSE: Duration = Duration::from_millis(500);

pub async fn drain(intake: &Intake) {
    loop {
        intake.database.until_up().await;
        let drained =
            drain_page(intake).await.inspect_err(|error| tracing::warn!(%error, "cannot raise operational events"));
        if !matches!(drained, Ok(PAGE)) {
            sleep(PAUSE).await;
        }
    }
}

async fn drain_page(intake: &Intake) -> Result<i64> {
    const OLDEST: Statement<Raised> =
        sql!(Raised => "SELECT id, event_name, payload::text FROM outbox ORDER BY id LIMIT $1");
    let rows = intake.database.query(OLDEST, &[&PAGE]).await?;
    if rows.is_empty() {
        return Ok(0);
    }
    // One that is refused, as when the built-in app is inactive, is dropped like any other event.
    for refusal in join_all(rows.iter().map(|row| raise(intake, row))).await.into_iter().filter_map(Result::err) {
        if refusal.is_ours() {
            return Err(refusal);
        }
        METRICS.count_refused(Source::Internal, &refusal);
    }
    let ids: Vec<OutboxId> = rows.iter().map(|row| row.id).collect();
    intake.database.execute(sql!("DELETE FROM outbox WHERE id = ANY($1)"), &[&ids]).await?;
    Ok(ids.len() as i64)
}

async fn raise(intake: &Intake, row: &Raised) -> Result<()> {
    let (key, body) = (row.id.to_string(), Bytes::from(row.payload.clone()));
    let (slug, name) = match row.event_name.strip_prefix(news::PREFIX) {
        Some(name) => (OPERATIONAL_APP, name),
        None => (BUILT_IN_APP, &row.event_name[..]),
    };
    let offer = Offer::new(
        &intake.settings,
        name.to_owned(),
        &body,
        parse_json("payload", &body)?,
        Some(key),
        EventOptions::default(),
    )?;
    intake.accept(Address { slug, only_app: None, source: Source::Internal }, &[offer]).await.map(drop)
}
