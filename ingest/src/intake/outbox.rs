//! Operational events, from the outbox to the built-in app. A row's id is its idempotency key, so a
//! crash before the row is deleted, or two replicas at once, still make one event.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use hookhaul_shared::model::{BUILT_IN_APP, OutboxId};
use hookhaul_shared::store::Row;
use tokio::time::sleep;

use super::{Address, Offer};
use crate::error::Result;
use crate::input::parse_json;
use crate::metrics::{METRICS, Source};
use crate::service::Service;

const PAGE: i64 = 200;
const PAUSE: Duration = Duration::from_millis(500);

pub async fn drain(service: &Service) {
    loop {
        service.database.until_up().await;
        let drained =
            drain_page(service).await.inspect_err(|error| tracing::warn!(%error, "cannot raise operational events"));
        if !matches!(drained, Ok(PAGE)) {
            sleep(PAUSE).await;
        }
    }
}

async fn drain_page(service: &Service) -> Result<i64> {
    const OLDEST: &str = "SELECT id, event_name, payload::text FROM outbox ORDER BY id LIMIT $1";
    let rows = service.database.connection().await?.query(OLDEST, &[&PAGE]).await?;
    if rows.is_empty() {
        return Ok(0);
    }
    // One that is refused, as when the built-in app is inactive, is dropped like any other event.
    for refusal in join_all(rows.iter().map(|row| raise(service, row))).await.into_iter().filter_map(Result::err) {
        if refusal.is_ours() {
            return Err(refusal);
        }
        METRICS.count_refused(Source::Internal, &refusal);
    }
    let ids: Vec<OutboxId> = rows.iter().map(|row| row.get("id")).collect();
    service.database.connection().await?.execute("DELETE FROM outbox WHERE id = ANY($1)", &[&ids]).await?;
    Ok(ids.len() as i64)
}

async fn raise(service: &Service, row: &Row) -> Result<()> {
    let (key, body) = (row.get::<_, OutboxId>("id").to_string(), Bytes::from(row.get::<_, String>("payload")));
    let offer = Offer::new(&service.settings, row.get("event_name"), &body, parse_json("payload", &body)?, Some(key))?;
    service
        .intake
        .accept(Address { slug: BUILT_IN_APP, only_app: None, source: Source::Internal }, &[offer])
        .await
        .map(drop)
}
