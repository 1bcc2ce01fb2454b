//! Finding deliveries and their attempts, and retrying one.

mod view;

use hookhaul_shared::keywords;
use hookhaul_shared::model::{DeliveryId, EndpointId, EventId, Status};
use hookhaul_shared::store::{Row, transitions};
use serde::Deserialize;
use utoipa::IntoParams;

pub use self::view::{Attempt, Delivery, DeliveryDetails, HoldReason};
use self::view::{SHOWN, response_headers};
use super::page::{Listing, Order, Page, Paging};
use super::{endpoints, events};
use crate::access::{Access, Manage, OpenApp};
use crate::error::{Error, Result};
use crate::input::{Moment, period};

keywords! {
    /// A status, `success` for delivered, or `permanently_failed` for failed or expired.
    StatusFilter {
        Pending = "pending",
        Delivering = "delivering",
        Delivered = "delivered",
        Failed = "failed",
        Expired = "expired",
        Success = "success",
        PermanentlyFailed = "permanently_failed",
    }
}

impl StatusFilter {
    fn statuses(self) -> &'static [Status] {
        match self {
            Self::Pending => &[Status::Pending],
            Self::Delivering => &[Status::Delivering],
            Self::Delivered | Self::Success => &[Status::Delivered],
            Self::Failed => &[Status::Failed],
            Self::Expired => &[Status::Expired],
            Self::PermanentlyFailed => Status::GIVEN_UP,
        }
    }

    fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::Delivering)
    }

    /// For what acts on finished deliveries only. No filter is all of them.
    pub(super) fn finished(filter: Option<Self>) -> Result<&'static [Status]> {
        match filter {
            Some(filter) if !filter.is_finished() => {
                Err(Error::invalid("status", "must be that of a finished delivery: delivered, failed or expired"))
            }
            _ => Ok(filter.map_or(Status::FINISHED, Self::statuses)),
        }
    }
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeliveryFilter {
    pub endpoint_id: Option<EndpointId>,
    pub event_id: Option<EventId>,
    pub event_name: Option<String>,
    pub status: Option<StatusFilter>,
    /// Accepted at or after.
    pub since: Option<Moment>,
    /// Accepted at or before.
    pub until: Option<Moment>,
}

pub async fn list(app: &OpenApp, filter: &DeliveryFilter, paging: &Paging) -> Result<Page<Delivery>> {
    const MATCHING: &str = "
        SELECT * FROM deliveries
        WHERE ($1::uuid IS NULL OR app_id = $1) AND ($2::uuid IS NULL OR endpoint_id = $2)
          AND ($3::uuid IS NULL OR id >= $3) AND ($4::uuid IS NULL OR id <= $4) AND ($5::text IS NULL OR event_name = $5)
          AND ($6::boolean IS NULL OR is_finished = $6) AND ($7::text[] IS NULL OR status = ANY($7))";
    let (since, until) = period(filter.since, filter.until, "until")?;
    let of_event = filter.event_id.map(EventId::deliveries);
    let first = filter.since.map(|_| DeliveryId::first_at(since)).max(of_event.map(|ids| ids.0));
    let last = filter.until.map(|_| DeliveryId::last_at(until)).into_iter().chain(of_event.map(|ids| ids.1)).min();
    // Naming the endpoint alone leaves the planner one index to choose, and it is the right one.
    let (in_app, endpoint) = match filter.endpoint_id {
        None => (Some(app.id), None),
        Some(id) if endpoints::ever_belonged(app, id).await? => (None, Some(id)),
        Some(_) => (None, Some(EndpointId::MAX)),
    };
    let (is_finished, statuses) =
        (filter.status.map(StatusFilter::is_finished), filter.status.map(StatusFilter::statuses));
    Listing {
        shown: SHOWN,
        ..Listing::new(MATCHING, &[&in_app, &endpoint, &first, &last, &filter.event_name, &is_finished, &statuses])
    }
    .page(&app.service.database, paging, |row| Ok(Delivery::from_row(app, row)))
    .await
}

pub(super) async fn of_event(app: &OpenApp, event: EventId) -> Result<Vec<Delivery>> {
    Ok(between(app, event.deliveries()).await?.iter().map(|row| Delivery::from_row(app, row)).collect())
}

async fn between(app: &OpenApp, (first, last): (DeliveryId, DeliveryId)) -> Result<Vec<Row>> {
    let sql = format!(
        "WITH page AS (SELECT * FROM deliveries WHERE app_id = $1 AND id BETWEEN $2 AND $3) {SHOWN} ORDER BY page.id"
    );
    Ok(app.service.database.connection().await?.query(&sql, &[&app.id, &first, &last]).await?)
}

async fn find(app: &OpenApp, id: DeliveryId) -> Result<Row> {
    between(app, (id, id)).await?.pop().ok_or_else(|| Error::not_found("delivery"))
}

pub async fn get(app: &OpenApp, id: DeliveryId) -> Result<DeliveryDetails> {
    let row = find(app, id).await?;
    Ok(DeliveryDetails {
        delivery: Delivery::from_row(app, &row),
        payload: events::payload(app, id.event()).await?,
        response_body: row.get("response_body"),
        response_headers: response_headers(&row),
    })
}

pub async fn attempts(app: &OpenApp, id: DeliveryId, paging: &Paging) -> Result<Page<Attempt>> {
    find(app, id).await?;
    Listing { order: Order::ByNumber, ..Listing::new("SELECT * FROM attempts WHERE delivery_id = $1", &[&id]) }
        .page(&app.service.database, paging, |row| Ok(Attempt::from_row(row)))
        .await
}

/// Makes it due now, with a fresh allowance of attempts.
pub async fn retry(app: &Access<Manage>, id: DeliveryId) -> Result<Delivery> {
    let transaction = app.service.database.transaction().await?;
    let mut tickets = transitions::hurry(&transaction, app.id, id).await?;
    if tickets.is_empty() {
        tickets = transitions::requeue(&transaction, app.id, &[id]).await?;
    }
    transaction.commit().await?;
    let requeued = !tickets.is_empty();
    app.service.tickets.send(tickets);

    let delivery = Delivery::from_row(app, &find(app, id).await?);
    if requeued {
        Ok(delivery)
    } else if events::payload(app, id.event()).await?.is_none() {
        Err(Error::conflict("the event's payload has been erased"))
    } else if endpoints::get(app, delivery.endpoint_id).await.is_err_and(|error| !error.is_ours()) {
        Err(Error::conflict("the delivery's endpoint has been deleted"))
    } else {
        Err(Error::conflict("an attempt is under way"))
    }
}
