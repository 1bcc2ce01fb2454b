//! Endpoints as Svix has them: lists of event types, a rate, a secret of their own, and headers that read back.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId, RateLimit, Subscription};
use hookhaul_shared::signing::Secret;
use hookhaul_shared::sql;
use hookhaul_shared::svix::{OPERATIONAL_APP, news};

use super::event_types;
use super::window::{BY_ID, Window};
use crate::access::{Access, Administer, Manage, OpenApp};
use crate::endpoints::stored::{ENDPOINTS, Stored, find, shown};
use crate::polling::Poller;
use crate::service::Service;
use crate::{apps, catalogs, endpoints, reveals};

const MOST_OLD_SECRETS: usize = 10;
const NEVER_SHOWN: [&str; 6] =
    ["authorization", "proxy-authorization", "proxy-authenticate", "www-authenticate", "x-api-key", "x-auth-token"];

pub async fn list(app: &OpenApp, Window { past, ascending, limit }: Window<EndpointId>) -> Result<Vec<Endpoint>> {
    let search = app.database.search().await?;
    let stored = search.query(sql!(Stored => ENDPOINTS, BY_ID), &[&app.id, &past, &ascending, &limit]).await?;
    stored.into_iter().map(|stored| Ok(shown(app, stored.open(app)?))).collect()
}

/// None if it gets all.
pub fn event_types_of(config: &EndpointConfig) -> Option<Vec<&str>> {
    let mut names: Vec<&str> = config.subscriptions.iter().map(|one| &one.event_name[..]).collect();
    names.dedup();
    (!names.contains(&"*")).then_some(names)
}

/// A name that stays keeps its filters.
pub fn set_event_types(config: &mut EndpointConfig, names: Option<Vec<String>>) {
    if names.is_none() && event_types_of(config).is_none() {
        return;
    }
    let mut names = names.unwrap_or_else(|| vec!["*".to_owned()]);
    names.sort();
    names.dedup();
    config.subscriptions.retain(|one| names.binary_search(&one.event_name).is_ok());
    names.retain(|name| config.subscriptions.iter().all(|one| one.event_name != *name));
    config.subscriptions.extend(names.into_iter().map(|event_name| Subscription { event_name, filter_rules: None }));
}

/// The names that an endpoint of the app can be subscribed to.
pub async fn offered_event_types(app: &OpenApp) -> Result<Vec<String>> {
    if app.slug == OPERATIONAL_APP {
        return Ok(news::NAMES.map(str::to_owned).into());
    }
    let registered = event_types::all(&app.service, &app.caller).await?.into_values().filter(|it| !it.archived);
    let own = catalogs::offered_to(app).await?.into_iter().map(|event| event.name);
    Ok(registered.map(|it| it.name).chain(own).collect())
}

/// Requests a second, unless it has only its app's limit, or none.
pub fn rate_of(config: &EndpointConfig) -> Option<i64> {
    let own =
        config.spec.limits.rate.filter(|rate| Some(*rate) != config.spec.inherited_rate.map(RateLimit::per_second));
    own.map(|rate| (rate.max_requests * 1000 / rate.duration_ms.max(1)).clamp(1, u16::MAX.into()))
}

/// Without one it gets that of `blank`, which is its app's. A limit that reads as this rate stays as it is.
pub fn set_rate(config: &mut EndpointConfig, blank: &EndpointConfig, rate: Option<i64>) {
    if rate.is_none() || rate != rate_of(config) {
        config.spec.limits.rate = rate.map(RateLimit::per_second).or(blank.spec.limits.rate);
        config.spec.inherited_rate = blank.spec.inherited_rate.filter(|_| rate.is_none());
    }
}

/// A value is None if it is hidden: every one but to an `admin` key, and to that the usual credentials.
pub async fn headers(app: &OpenApp, id: EndpointId) -> Result<BTreeMap<String, Option<String>>> {
    let headers = find(app, &app.database.connection().await?, id).await?.config.secrets.headers;
    let is_shown =
        |name: &str| app.caller.may::<Administer>() && !NEVER_SHOWN.contains(&&name.to_ascii_lowercase()[..]);
    Ok(headers
        .into_iter()
        .map(|(name, value)| (is_shown(&name).then_some(value), name))
        .map(|(value, name)| (name, value))
        .collect())
}

/// The same, for showing them.
pub async fn reveal_headers(app: &OpenApp, id: EndpointId) -> Result<BTreeMap<String, Option<String>>> {
    let headers = headers(app, id).await?;
    if headers.values().any(Option::is_some) {
        reveals::of_secret(app, id, format!("{headers:?}")).await?;
    }
    Ok(headers)
}

/// The one that signs: its own, or else its app's.
pub async fn secret(app: &Access<Manage>, id: EndpointId) -> Result<String> {
    let secret = match endpoints::get(app, id).await?.config.secrets.secrets {
        Some(own) => own.newest().reveal(),
        None => apps::config(app).await?.secrets.secrets.newest().reveal(),
    };
    reveals::of_secret(app, id, secret.clone()).await.map(|()| secret)
}

/// Without `next`, a secret of the same kind is made. No grace ends no earlier overlap. Gives what receivers need.
pub async fn rotate_secret(
    app: &Access<Manage>,
    id: EndpointId,
    next: Option<Secret>,
    grace_seconds: i64,
) -> Result<String> {
    let grace = TimeDelta::seconds(check_range("grace_period_seconds", grace_seconds, 0..=604_800)?);
    let (of_app, mut revealed) = (apps::config(app).await?.secrets.secrets, String::new());
    endpoints::alter(app, id, "endpoint.secret_rotated", |config, _| {
        let (secrets, now) = (config.secrets.secrets.get_or_insert(of_app), Utc::now());
        if secrets.valid(now).count() > MOST_OLD_SECRETS && !grace.is_zero() {
            let problem = format!("{MOST_OLD_SECRETS} old secrets are still valid; wait for one to end");
            return Err(Error::conflict(problem).of_field("grace_period_seconds"));
        }
        let next = next.unwrap_or_else(|| secrets.newest().another());
        revealed = next.reveal();
        secrets.rotate(next, now, TimeDelta::zero(), grace.max(TimeDelta::nanoseconds(1)));
        Ok(())
    })
    .await?;
    Ok(revealed)
}

/// An app that is not there is refused as a wrong token is.
pub async fn poller(service: Arc<Service>, app: &str, endpoint: &str, token: &str) -> Result<Poller> {
    let slug = super::apps::look_up(&service, app).await?.map(|found| found.slug).unwrap_or_default();
    Poller::with_token(service, &slug, endpoint, token).await
}
