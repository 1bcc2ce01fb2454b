//! Finding deliveries and their attempts, and retrying one.

pub mod history;
pub mod replayed;
pub(crate) mod view;

use hookhaul_shared::model::{DeliveryId, EndpointId, EventId, Status};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{self, Statement, transitions};
use hookhaul_shared::{concatcp, keywords, sql};
use serde::Deserialize;
use utoipa::IntoParams;

use self::view::{ATTEMPTS, DELIVERIES, SHOWN, StoredAttempt, StoredDelivery};
pub use self::view::{Attempt, AttemptTrigger, Delivery, DeliveryDetails, HoldReason};
use crate::access::{Access, OpenApp, Resend};
use crate::change::change;
use crate::page::{COUNT_UP_TO, Page, Paging, listing};
use crate::{endpoints, payloads};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, period};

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
    pub(crate) fn finished(filter: Option<Self>) -> Result<&'static [Status]> {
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
    const MATCHING: &str = concatcp!(DELIVERIES, "
        WHERE ($1::uuid IS NULL OR app_id = $1) AND ($2::uuid IS NULL OR endpoint_id = $2)
          AND ($3::uuid IS NULL OR id >= $3) AND ($4::uuid IS NULL OR id <= $4) AND ($5::text IS NULL OR is_named(event_name, $5))
          AND ($6::boolean IS NULL OR is_finished = $6) AND ($7::text[] IS NULL OR status = ANY($7))");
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
    // Only failures are indexed by app and name. The rest are many, and are reached through their events.
    const BY_NAME: &str = concatcp!(
        "
        SELECT delivery.*, events.id AS event_id FROM events CROSS JOIN LATERAL (",
        MATCHING,
        " AND id BETWEEN events.id AND last_delivery_id(events.id) OFFSET 0) AS delivery
        WHERE events.app_id = $1 AND is_named(name, $5) AND ($3 IS NULL OR events.id >= $3) AND ($4 IS NULL OR events.id <= $4)"
    );
    let has_successes = statuses.is_none_or(|statuses| statuses.contains(&Status::Delivered));
    let (listing, in_app) = match &filter.event_name {
        Some(name) if has_successes && (endpoint.is_none() || is_rare(app, name).await?) => {
            (listing!(StoredDelivery, 7, BY_NAME, SHOWN, ByEvent), Some(app.id))
        }
        _ => (listing!(StoredDelivery, 7, MATCHING, SHOWN, NewestFirst), in_app),
    };
    let parameters: store::Parameters =
        &[&in_app, &endpoint, &first, &last, &filter.event_name, &is_finished, &statuses];
    listing.page(&app.database, parameters, paging, |stored| Ok(stored.shown(app))).await
}

/// Whether it is quicker to look at each event of this name than at each delivery of an endpoint.
async fn is_rare(app: &OpenApp, name: &str) -> Result<bool> {
    const IS_RARE: Statement<bool> = sql!(bool => "
        SELECT NOT EXISTS (SELECT FROM events WHERE app_id = $1 AND is_named(name, $2) OFFSET ", COUNT_UP_TO, ")");
    let search = app.database.search().await?;
    let is_rare = search.query_one(IS_RARE, &[&app.id, &name]).await?;
    search.commit().await?;
    Ok(is_rare)
}

pub(crate) async fn between(app: &OpenApp, (first, last): (DeliveryId, DeliveryId)) -> Result<Vec<Delivery>> {
    const BETWEEN: Statement<StoredDelivery> = sql!(StoredDelivery =>
        "WITH page AS (", DELIVERIES, " WHERE app_id = $1 AND id BETWEEN $2 AND $3)", SHOWN, " ORDER BY page.id");
    let stored = app.database.query(BETWEEN, &[&app.id, &first, &last]).await?;
    Ok(stored.into_iter().map(|stored| stored.shown(app)).collect())
}

async fn find(app: &OpenApp, id: DeliveryId) -> Result<Delivery> {
    between(app, (id, id)).await?.pop().ok_or_else(|| Error::not_found("delivery"))
}

pub async fn get(app: &OpenApp, id: DeliveryId) -> Result<DeliveryDetails> {
    let (delivery, latest) = (find(app, id).await?, sql!(StoredAttempt => ATTEMPTS, " WHERE number = $3"));
    let latest =
        app.database.query_opt(latest, &[&id, &app.id, &delivery.attempt_number]).await?.map(|it| it.shown(app, id));
    let (response_body, response_headers) =
        latest.map(|it| (it.response_body, it.response_headers)).unwrap_or_default();
    Ok(DeliveryDetails { delivery, content: payloads::read(app, id.event()).await?, response_body, response_headers })
}

pub async fn attempts(app: &OpenApp, id: DeliveryId, paging: &Paging) -> Result<Page<Attempt>> {
    find(app, id).await?;
    listing!(StoredAttempt, 2, ATTEMPTS, "TABLE page", ByNumber)
        .page(&app.database, &[&id, &app.id], paging, |stored| Ok(stored.shown(app, id)))
        .await
}

/// Makes it due now, with a fresh allowance of attempts.
pub async fn retry(app: &Access<Resend>, id: DeliveryId) -> Result<Delivery> {
    let mut change = change(app).await?;
    let mut tickets = transitions::hurry(&change, app.id, id).await?;
    if tickets.is_empty() {
        tickets = transitions::requeue(&change, app.id, &[id]).await?;
    }
    let requeued = !tickets.is_empty();
    change.wake(tickets);
    if requeued {
        change.commit(Entry::new("delivery.retried").of(id)).await?
    } else {
        drop(change)
    }

    let delivery = find(app, id).await?;
    if requeued {
        Ok(delivery)
    } else if payloads::read(app, id.event()).await?.is_erased() {
        Err(Error::conflict("the event's payload has been erased"))
    } else if endpoints::get(app, delivery.endpoint_id).await.is_err_and(|error| !error.is_ours()) {
        Err(Error::conflict("the delivery's endpoint has been deleted"))
    } else {
        Err(Error::conflict("an attempt is under way"))
    }
}
