//! Apps by the names that Svix's callers know them by, and with the defaults that its receivers count on.

use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::check_slug;
use hookhaul_shared::model::{App, AppConfig, AppId, BUILT_IN_APP, BodyFormat, EndpointId, RetryOn, check_uid};
use hookhaul_shared::signing::{AppSecrets, Scheme};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::svix::{IS_A_CUSTOMER, OPERATIONAL_APP};
use hookhaul_shared::{row, sql};

use super::event_types::{CATALOG, ensure_catalog};
use super::window::{BY_ID, Window};
use crate::access::{Access, Administer, Need, Own, Permit, Read};
use crate::apps::{self, APPS, Stored};
use crate::change::{Change, change};
use crate::service::Service;

row! {
    #[derive(Clone)]
    pub(crate) struct Found {
        pub id: AppId,
        pub slug: String,
    }
}

#[derive(Default)]
pub struct AppFilter {
    pub needs_endpoint: bool,
    pub needs_active_endpoint: bool,
}

/// `name` is an id or a uid.
pub(super) async fn look_up(service: &Service, name: &str) -> Result<Option<Found>> {
    const FIND: Statement<Found> = sql!(Found => "
        SELECT id, slug FROM apps WHERE deleted_at IS NULL AND", IS_A_CUSTOMER, "AND id = coalesce(
            $1,
            (SELECT app_id FROM app_uids WHERE uid = $2 AND (SELECT deleted_at IS NULL FROM apps WHERE id = app_id)),
            (SELECT id FROM apps WHERE slug = $2 AND deleted_at IS NULL AND (SELECT shown_uid(slug, spec) FROM app_specs WHERE app_id = id) = $2))");
    let (id, uid) = (name.parse::<AppId>().ok(), check_uid(name).ok().map(|()| name));
    Ok(service.intake.database.query_opt(FIND, &[&id, &uid]).await?)
}

/// Another's app is as good as absent.
pub(super) async fn find<N>(permit: &Permit<N>, name: &str) -> Result<Found> {
    let found = look_up(&permit.service, name).await?;
    found.filter(|found| permit.caller.app.is_none_or(|own| own == found.id)).ok_or_else(|| Error::not_found("app"))
}

pub async fn open<N: Need>(permit: &Permit<N>, name: &str) -> Result<Access<N>> {
    let found = find(permit, name).await?;
    let app = permit.open(&found.slug).await?;
    if app.id == found.id { Ok(app) } else { Err(Error::not_found("app")) }
}

pub async fn list(permit: &Permit<Read>, filter: &AppFilter, window: Window<AppId>) -> Result<Vec<App>> {
    const LIST: Statement<Stored> = sql!(Stored => APPS, " AND ($1::uuid IS NULL OR id = $1) AND", IS_A_CUSTOMER, "
        AND (NOT ($5 OR $6) OR EXISTS (SELECT FROM endpoints WHERE app_id = apps.id AND deleted_at IS NULL AND (is_active OR NOT $6)))", BY_ID);
    let (Permit { service, caller, .. }, Window { past, ascending, limit }) = (permit, window);
    let (search, AppFilter { needs_endpoint, needs_active_endpoint }) = (service.database.search().await?, filter);
    let stored =
        search.query(LIST, &[&caller.app, &past, &ascending, &limit, needs_endpoint, needs_active_endpoint]).await?;
    stored.into_iter().map(|app| app.shown(service, caller)).collect()
}

/// An app whose deliveries look, and are retried, as Svix's are.
pub(super) fn blank() -> Result<AppConfig> {
    let mut config = AppConfig::new(AppSecrets::generate().map_err(Error::internal)?);
    config.catalog_slug = Some(CATALOG.to_owned());
    config.spec.signature_schemes = vec![Scheme::Standard, Scheme::Svix];
    config.spec.allow_transformations = true;
    let defaults = &mut config.spec.endpoint_defaults;
    (defaults.body_format, defaults.retry_on, defaults.max_retries) = (BodyFormat::Raw, RetryOn::AnyFailure, 8);
    defaults.retry_delays = Some([5, 300, 1800, 7200, 18_000, 36_000, 36_000].map(Duration::from_secs).into());
    (defaults.retry_jitter, defaults.auto_disable_after) = (0.2, Some(Duration::from_hours(120)));
    Ok(config)
}

/// Its slug is its uid where that fits and is free, and otherwise its id.
pub(super) async fn insert(service: &Service, change: &Change<'_>, id: AppId, config: &AppConfig) -> Result<String> {
    const INSERT: Statement<NoColumns> =
        sql!("INSERT INTO apps (id, slug, secrets) VALUES ($1, $2, '') ON CONFLICT DO NOTHING");
    let fits = |uid: &String| check_slug("uid", uid).is_ok() && ![BUILT_IN_APP, OPERATIONAL_APP].contains(&&uid[..]);
    let shown_id = config.spec.imported_id.clone().unwrap_or_else(|| id.for_svix());
    ensure_catalog(change).await?;
    for slug in config.spec.uid.clone().filter(fits).into_iter().chain([shown_id]) {
        if change.execute(INSERT, &[&id, &slug]).await? > 0 {
            return apps::store(service, change, id, config).await.map(|()| slug);
        }
    }
    Err(Error::conflict("another app has this one's id, or has it as its slug"))
}

pub async fn create(permit: &Permit<Own>, edit: impl FnOnce(&mut AppConfig) -> Result<()>) -> Result<App> {
    let (id, mut config, service) = (AppId::mint(), blank()?, &permit.service);
    edit(&mut config)?;
    config.settle(None, &service.settings)?;
    let change = change(permit).await?;
    let slug = insert(service, &change, id, &config).await?;
    let stored = Stored::find(&change, id).await?;
    change.commit(Entry::new("app.created").of(slug).in_app(Some(id)).with(&apps::described(&config))).await?;
    stored.shown(service, &permit.caller)
}

/// The app's rate goes to each of its endpoints that has none of its own.
pub async fn update(app: &Access<Administer>, edit: impl FnOnce(&mut AppConfig) -> Result<()>) -> Result<App> {
    const HAND_DOWN: Statement<EndpointId> = sql!(EndpointId => "
        UPDATE endpoint_specs SET spec = spec - 'inherited_rate' || CASE WHEN $2::bigint IS NULL THEN '{\"rate_limit_config\": null}'
            ELSE jsonb_build_object('inherited_rate', $2, 'rate_limit_config', jsonb_build_object('duration_ms', 1000, 'max_requests', $2)) END
        WHERE endpoint_id = ANY(ARRAY(SELECT id FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL ORDER BY id FOR NO KEY UPDATE))
          AND (spec ->> 'rate_limit_config' IS NULL
               OR spec -> 'rate_limit_config' = jsonb_build_object('duration_ms', 1000, 'max_requests', spec -> 'inherited_rate'))
          AND (spec ->> 'inherited_rate')::bigint IS DISTINCT FROM $2
        RETURNING endpoint_id");
    let updated = apps::update(app, edit).await?;
    let mut change = change(app).await?;
    let paced = change.query(HAND_DOWN, &[&app.id, &updated.spec.endpoint_defaults.requests_per_second]).await?;
    if !paced.is_empty() {
        change.wake(paced.into_iter().map(Ticket::for_all));
        change.commit(Entry::new("app.rate_handed_down").of(&app.slug).altering([app.id])).await?;
    }
    Ok(updated)
}

/// None until it has been made. It is about all apps, so a key that is bound to one does not find it.
pub async fn operational<N: Need>(permit: &Permit<N>) -> Result<Option<Access<N>>> {
    match permit.open(OPERATIONAL_APP).await {
        Err(error) if error.code == Code::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

pub async fn ensure_operational(permit: &Permit<Own>) -> Result<()> {
    if operational(permit).await?.is_some() {
        return Ok(());
    }
    let made = apps::create(permit, Some(OPERATIONAL_APP.to_owned()), |config| {
        *config = AppConfig { catalog_slug: None, ..blank()? };
        config.spec.name = "Operational webhooks".to_owned();
        config.spec.description = Some("Operational events, under Svix's names and with its bodies.".to_owned());
        Ok(())
    });
    made.await.map(drop).or_else(|error| if error.code == Code::Conflict { Ok(()) } else { Err(error) })
}
