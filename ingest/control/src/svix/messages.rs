//! Events, which Svix calls messages: publishing one to an app by any of its names, finding them, and expunging them.

use std::time::Duration;

use hookhaul_intake::{Address, Extras, Offer, Receipt, Source};
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{Moment, period};
use hookhaul_shared::model::{AppId, EndpointId, EventId, Time, check_uid};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Database, Statement, transitions};
use hookhaul_shared::svix::key_of_uid;
use hookhaul_shared::{row, sql};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::apps::{Found, find};
use super::window::{BY_ID, Window};
use crate::access::{Access, Administer, OpenApp, Permit, Publish, Resend};
use crate::change::change;
use crate::payloads::{self, Content};
use crate::service::Service;

/// Svix's libraries give up within half a second of being told to try again.
const PATIENCE: Duration = Duration::from_secs(5);

row! {
    #[derive(Clone)]
    pub struct Message {
        pub id: EventId,
        pub imported_id: Option<String>,
        pub uid: Option<String>,
        pub name: String,
        pub channels: Option<Vec<String>>,
        pub tags: Option<Vec<String>>,
        pub deliver_at: Option<Time>,
    }
}

pub(super) const MESSAGES: &str =
    "SELECT id, imported_id, uid, name, channels, tags, deliver_at FROM events WHERE app_id = $1";

#[derive(Default)]
pub struct MessageFilter {
    pub after: Option<Moment>,
    pub before: Option<Moment>,
    pub names: Option<Vec<String>>,
    pub channel: Option<String>,
    pub tag: Option<String>,
}

/// Holds a row of `events` to the `names`, `channel` and `tag` of a filter, which are `$7` to `$9`.
pub(super) const PASSES: &str = "
    AND ($7::text[] IS NULL OR name = ANY($7)) AND ($8::text IS NULL OR $8 = ANY(channels)) AND ($9::text IS NULL OR $9 = ANY(tags))";

impl MessageFilter {
    /// Neither end is in it.
    pub(super) fn period(&self) -> Result<(Time, Time)> {
        period(
            self.after,
            self.before.map(|before| self.after.filter(|after| after.0 > before.0).unwrap_or(before)),
            "before",
        )
    }
}

pub enum Published {
    New(EventId),
    /// What was published under the same idempotency key before.
    Repeat(Message),
}

/// The app's name is remembered, but trusted only for a yes: the commit checks that the app still goes by it.
pub async fn publish(permit: &Permit<Publish>, app: &str, offer: Offer, extras: Extras) -> Result<Published> {
    let (service, app_uid) = (&permit.service, app.parse::<AppId>().is_err().then(|| app.to_owned()));
    let offers = [offer.with(Extras { app_uid, ..extras })?];
    let remembered = service.apps_by_name.get(app).filter(|found| permit.caller.app.is_none_or(|own| own == found.id));
    if let Some(found) = remembered {
        match accept(service, &found, &offers).await {
            Err(error) if error.code == Code::NotFound => service.apps_by_name.invalidate(app),
            accepted => return published(service, found.id, accepted?).await,
        }
    }
    let found = find(permit, app).await?;
    service.apps_by_name.insert(app.to_owned(), found.clone());
    published(service, found.id, accept(service, &found, &offers).await?).await
}

/// To one endpoint, if it wants such events.
pub async fn publish_example(app: &Access<Resend>, endpoint: EndpointId, offer: Offer) -> Result<EventId> {
    crate::endpoints::get(app, endpoint).await?;
    let offers = [offer.with(Extras { only_endpoint: Some(endpoint), ..Extras::default() })?];
    change(app).await?.commit(Entry::new("endpoint.sent_example").of(endpoint)).await?;
    Ok(accept(&app.service, &Found { id: app.id, slug: app.slug.clone() }, &offers).await?.event_id)
}

async fn accept(service: &Service, app: &Found, offers: &[Offer; 1]) -> Result<Receipt> {
    let (to, began) = (Address { slug: &app.slug, only_app: Some(app.id), source: Source::Http }, Instant::now());
    loop {
        match service.intake.accept(to, offers).await {
            Err(error) if error.code == Code::Unavailable && began.elapsed() < PATIENCE => sleep(PATIENCE / 20).await,
            receipts => return receipts?.pop().ok_or_else(|| Error::internal("an event has no receipt")),
        }
    }
}

async fn published(service: &Service, app: AppId, receipt: Receipt) -> Result<Published> {
    let first = if receipt.duplicate { read(&service.intake.database, app, receipt.event_id).await? } else { None };
    Ok(first.map_or(Published::New(receipt.event_id), Published::Repeat))
}

/// Whether any endpoint would be sent such an event, its filters aside.
pub async fn has_audience(permit: &Permit<Publish>, app: &str, name: &str, channels: &[String]) -> Result<bool> {
    permit.service.intake.has_audience(find(permit, app).await?.slug, name, channels).await
}

async fn read(database: &Database, app: AppId, id: EventId) -> Result<Option<Message>> {
    Ok(database.query_opt(sql!(Message => MESSAGES, " AND id = $2"), &[&app, &id]).await?)
}

pub async fn get(app: &OpenApp, id: EventId) -> Result<Message> {
    read(&app.database, app.id, id).await?.ok_or_else(|| Error::not_found("message"))
}

/// `name` is an id or a uid.
pub async fn resolve(app: &OpenApp, name: &str) -> Result<Message> {
    let holder = sql!(EventId => "SELECT event_id FROM idempotency_keys WHERE app_id = $1 AND key = $2");
    let id = match name.parse() {
        Ok(id) => Some(id),
        Err(_) if check_uid(name).is_err() => None,
        Err(_) => app.database.query_opt(holder, &[&app.id, &key_of_uid(name)]).await?,
    };
    get(app, id.ok_or_else(|| Error::not_found("message"))?).await
}

pub async fn content(app: &OpenApp, id: EventId) -> Result<Content> {
    payloads::read(app, id).await
}

pub async fn list(app: &OpenApp, filter: &MessageFilter, window: Window<EventId>) -> Result<Vec<Message>> {
    const LIST: Statement<Message> = sql!(Message => MESSAGES, " AND id > $5 AND id < $6", PASSES,
        " AND ($9 IS NULL OR id = ANY(ARRAY(SELECT id FROM events_tagged($9, $1))))", BY_ID);
    let (Window { past, ascending, limit }, MessageFilter { names, channel, tag, .. }) = (window, filter);
    let (after, before) = filter.period()?;
    let (after, before, search) = (EventId::last_at(after), EventId::first_at(before), app.database.search().await?);
    Ok(search.query(LIST, &[&app.id, &past, &ascending, &limit, &after, &before, names, channel, tag]).await?)
}

/// Removes their payloads, and ends what is waiting to be sent of them. Their attempts stay.
pub async fn expunge(app: &Access<Administer>, ids: &[EventId]) -> Result<()> {
    let mut change = change(app).await?;
    let expunged = transitions::expunge(&change, app.id, ids).await?;
    change.wake(expunged.tickets);
    change.commit(Entry::new("event.expunged").with(&json!({ "event_ids": ids }))).await
}
