//! Endpoints: where an app's events go, and how.

mod across_apps;
pub(crate) mod indexes;
mod plan;
pub(crate) mod stored;
pub(crate) mod subscriptions;
mod uids;

use std::collections::BTreeMap;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{
    Ending, Endpoint, EndpointConfig, EndpointId, EndpointNumber, EndpointSecrets, EventDefinition,
};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement, transitions};
use hookhaul_shared::svix::news::{self, News};
use hookhaul_shared::{concatcp, row, sql};
use serde_json::{Value, json};

pub use self::across_apps::{EndpointHealth, EndpointSummary, across_apps};
pub(crate) use self::plan::plan;
use self::stored::{ENDPOINTS, Stored, find, save, shown};
pub use self::uids::{put, resolve};
use crate::access::{Access, Manage, OpenApp, Permit, Resend};
use crate::change::{Change, change};
use crate::page::{Page, Paging, listing};
use crate::{apps, catalogs, transformations};

/// Changes an endpoint, whose credentials are masked. It also gets a new endpoint of the app, for the defaults.
pub trait Edit: FnOnce(&mut EndpointConfig, &EndpointConfig) -> Result<()> {}

impl<F: FnOnce(&mut EndpointConfig, &EndpointConfig) -> Result<()>> Edit for F {}

pub async fn list(app: &OpenApp, include_inactive: bool, paging: &Paging) -> Result<Page<Endpoint>> {
    listing!(Stored, 2, concatcp!(ENDPOINTS, " AND ($2 OR is_active)"))
        .page(&app.database, &[&app.id, &include_inactive], paging, |stored| Ok(shown(app, stored.open(app)?)))
        .await
}

pub async fn get(app: &OpenApp, id: EndpointId) -> Result<Endpoint> {
    Ok(shown(app, find(app, &app.database.connection().await?, id).await?))
}

/// What to call each endpoint that is not deleted: its address, and more if others have the same, as all polled ones do.
pub async fn names(app: &OpenApp) -> Result<BTreeMap<EndpointId, String>> {
    row! {
        struct Named {
            id: EndpointId,
            url: String,
            more: Option<String>,
        }
    }
    const NAMES: Statement<Named> = sql!(Named => "
        SELECT id, spec ->> 'url' AS url,
               CASE WHEN count(*) OVER (PARTITION BY spec ->> 'url') > 1
                    THEN coalesce(left(spec ->> 'description', 60), spec ->> 'uid', '…' || right(id::text, 6)) END AS more
        FROM endpoint_states WHERE app_id = $1 AND deleted_at IS NULL");
    let name = |Named { id, url, more }| {
        (id, app.caller.shown_url(&url).to_owned() + &more.map(|more| format!(" ({more})")).unwrap_or_default())
    };
    Ok(app.database.query(NAMES, &[&app.id]).await?.into_iter().map(name).collect())
}

/// Of deleted ones too.
pub(crate) async fn urls(app: &OpenApp) -> Result<BTreeMap<EndpointId, String>> {
    row! {
        struct Named {
            id: EndpointId,
            url: String,
        }
    }
    let urls = sql!(Named => "SELECT id, spec ->> 'url' AS url FROM endpoint_states WHERE app_id = $1");
    let named = app.database.query(urls, &[&app.id]).await?;
    Ok(named.iter().map(|Named { id, url }| (*id, app.caller.shown_url(url).to_owned())).collect())
}

/// Deleted or not, since a deleted endpoint keeps its history.
pub(crate) async fn ever_belonged(app: &OpenApp, id: EndpointId) -> Result<bool> {
    let belonged = sql!("SELECT FROM endpoints WHERE id = $1 AND app_id = $2");
    Ok(app.database.query_opt(belonged, &[&id, &app.id]).await?.is_some())
}

/// For the one route that names an endpoint without its app.
pub async fn open_app_of(permit: &Permit<Manage>, id: EndpointId) -> Result<Access<Manage>> {
    const SLUG: Statement<String> = sql!(String => "
        SELECT slug FROM apps WHERE id = (SELECT app_id FROM endpoints WHERE id = $1) AND deleted_at IS NULL AND id = coalesce($2, id)");
    let slug = permit.service.database.query_opt(SLUG, &[&id, &permit.caller.app]).await?;
    permit.open(&slug.ok_or_else(|| Error::not_found("endpoint"))?).await
}

/// A new endpoint of the app, the events that its subscriptions are held to, and whether it may have a script.
async fn surroundings(app: &OpenApp) -> Result<(EndpointConfig, Vec<EventDefinition>, bool)> {
    let of_app = apps::config(app).await?;
    let catalog = catalogs::of_app(app).await?.map(|catalog| catalog.events).unwrap_or_default();
    Ok((of_app.blank_endpoint(), catalog, of_app.spec.allow_transformations))
}

pub async fn create(app: &Access<Manage>, edit: impl Edit) -> Result<Endpoint> {
    const NEXT_NUMBER: Statement<EndpointNumber> = sql!(EndpointNumber => "UPDATE apps SET endpoints_made = endpoints_made + 1 WHERE id = $1 RETURNING endpoints_made");
    const INSERT: Statement<NoColumns> = sql!("
        INSERT INTO endpoints (id, app_id, number, subscriptions, secrets, is_active) SELECT $1, $2, $3, '[]', '', false
        WHERE $3::integer <= $4::bigint OR (SELECT count(*) FROM endpoints WHERE app_id = $2 AND deleted_at IS NULL) < $4");
    let (id, (blank, catalog, allows_scripts)) = (EndpointId::mint(), surroundings(app).await?);
    let mut config = blank.clone();
    edit(&mut config, &blank)?;
    config.unmask_inherited(&blank, &blank);
    config.settle(None, &app.service.settings)?;
    transformations::check(&app.service, (app.id, id), &config, None, allows_scripts).await?;
    config.subscriptions = subscriptions::settled(&app.service, config.subscriptions, catalog).await?;

    let (change, most) = (change(app).await?, app.service.settings.max_endpoints_per_app);
    let number = change.query_one(NEXT_NUMBER, &[&app.id]).await?;
    if change.execute(INSERT, &[&id, &app.id, &number, &most]).await? == 0 {
        let problem = format!("the app has {most}, which is all that HOOKHAUL_MAX_ENDPOINTS_PER_APP allows");
        return Err(Error::invalid("endpoints", problem));
    }
    subscriptions::check_room(app, &change, id, &config.subscriptions).await?;
    let endpoint = save(app, &change, id, &config).await?;
    indexes::follow(app, &change, id, None, Some(&config)).await?;
    news::raise(&change, &[News::of_endpoint("endpoint.created", app.id, id)]).await?;
    change.commit(Entry::new("endpoint.created").of(id).with(&described(&config, None)).altering([app.id])).await?;
    Ok(shown(app, endpoint))
}

pub async fn update(app: &Access<Manage>, id: EndpointId, edit: impl Edit) -> Result<Endpoint> {
    alter(app, id, "endpoint.updated", edit).await
}

/// Sends what was held, and starts the count of failures again.
pub async fn reactivate(app: &Access<Manage>, id: EndpointId) -> Result<Endpoint> {
    turn_on(app, id).await
}

/// As part of a recovery, which support may ask for too. One that is active stays as it is.
pub(crate) async fn activate(app: &Access<Resend>, id: EndpointId) -> Result<Endpoint> {
    let endpoint = get(app, id).await?;
    if endpoint.config.is_active { Ok(endpoint) } else { turn_on(app, id).await }
}

async fn turn_on<N>(app: &Access<N>, id: EndpointId) -> Result<Endpoint> {
    alter(app, id, REACTIVATED, |config, _| {
        config.is_active = true;
        Ok(())
    })
    .await
}

const REACTIVATED: &str = "endpoint.reactivated";

pub(crate) async fn alter<N>(
    app: &Access<N>,
    id: EndpointId,
    action: &'static str,
    edit: impl Edit,
) -> Result<Endpoint> {
    const FORGET_FAILURES: Statement<NoColumns> =
        sql!("UPDATE endpoints SET failure_count = 0, failing_since = NULL, auto_disabled_at = NULL WHERE id = $1");
    let (blank, catalog, allows_scripts) = surroundings(app).await?;
    let mut change = change(app).await?;
    change
        .execute(sql!("SELECT FROM endpoints WHERE id = $1 AND app_id = $2 FOR NO KEY UPDATE"), &[&id, &app.id])
        .await?;
    let before = find(app, &change, id).await?.config;
    let mut config = before.clone().masked();
    edit(&mut config, &blank)?;
    config.unmask_inherited(&before, &blank);
    config.settle(Some(&before), &app.service.settings)?;
    transformations::check(&app.service, (app.id, id), &config, Some(&before), allows_scripts).await?;
    if config.subscriptions == before.subscriptions {
        // Equal ones may still be spelt otherwise than they are stored.
        config.subscriptions.clone_from(&before.subscriptions);
    } else {
        config.subscriptions = subscriptions::settled(&app.service, config.subscriptions, catalog).await?;
        subscriptions::check_room(app, &change, id, &config.subscriptions).await?;
    }
    if config.is_active && (!before.is_active || action == REACTIVATED) {
        change.execute(FORGET_FAILURES, &[&id]).await?;
    }
    let endpoint = save(app, &change, id, &config).await?;
    indexes::follow(app, &change, id, Some(&before), Some(&config)).await?;
    let switched = match (before.is_active, config.is_active) {
        (true, false) => Some(News::of_disabling(app.id, id, "manual")),
        (false, true) => Some(News::of_endpoint("endpoint.enabled", app.id, id)),
        _ => None,
    };
    news::raise(
        &change,
        &Vec::from_iter([News::of_endpoint("endpoint.updated", app.id, id)].into_iter().chain(switched)),
    )
    .await?;
    // The change may have freed what was held.
    change.wake([Ticket::for_all(id)]);
    let entry = Entry::new(action).of(id).between(&described(&before, None), &described(&config, Some(&before)));
    change.commit(entry.altering([app.id])).await?;
    Ok(shown(app, endpoint))
}

/// For the audit log, which says of a secret only whether there is one, and whether it differs from the one `before`.
fn described(config: &EndpointConfig, before: Option<&EndpointConfig>) -> Value {
    let mut fields = json!(config.spec);
    fields["url"] = without_query(config.url()).into();
    fields["is_active"] = config.is_active.into();
    fields["subscriptions"] = config.subscriptions.iter().map(|one| &one.event_name[..]).collect();
    let hidden = |config: &EndpointConfig| {
        let mut hidden = json!(config.secrets);
        hidden["signing_secret"] = hidden["secrets"].take();
        hidden["url_query"] = json!(config.url().split_once('?').map(|(_, query)| query));
        hidden["filter_rules"] =
            config.subscriptions.iter().map(|one| one.rules()).filter(|rules| *rules != "{}").collect();
        hidden
    };
    let earlier = before.map(hidden);
    for (name, value) in hidden(config).as_object().into_iter().flatten() {
        if ![Value::Null, json!({}), json!([])].contains(value) {
            let differs = earlier.as_ref().is_some_and(|earlier| earlier[name] != *value);
            fields[name] = if differs { "changed" } else { "set" }.into();
        }
    }
    fields
}

/// Keeps its history, and forgets all but its URL's path. The first page of its waiting deliveries ends here, and the
/// scheduler ends the rest.
pub async fn delete(app: &Access<Manage>, id: EndpointId) -> Result<()> {
    let change = change(app).await?;
    news::raise(&change, &[News::of_endpoint("endpoint.deleted", app.id, id)]).await?;
    remove(app, &change, id).await?;
    change.commit(Entry::new("endpoint.deleted").of(id).altering([app.id])).await
}

pub(crate) async fn remove(app: &OpenApp, change: &Change<'_>, id: EndpointId) -> Result<()> {
    const DELETE: Statement<NoColumns> = sql!("
        UPDATE endpoints SET deleted_at = now(), secrets = $3, subscriptions = '[]' WHERE id = $1 AND app_id = $2 AND deleted_at IS NULL");
    const FORGET: Statement<NoColumns> = sql!(
        "
        UPDATE endpoint_specs SET spec = spec - '{uid,metadata}'::text[]
            || jsonb_build_object('url', split_part(spec ->> 'url', '?', 1), 'description', NULL)
        WHERE endpoint_id = $1"
    );
    let no_secrets = app.service.settings.sealer.seal(id, &EndpointSecrets::default());
    if change.execute(DELETE, &[&id, &app.id, &no_secrets]).await? == 0 {
        return Err(Error::not_found("endpoint"));
    }
    change.execute(FORGET, &[&id]).await?;
    transitions::abandon_endpoint_work(change, id, None, &Ending::endpoint_deleted()).await?;
    indexes::follow(app, change, id, None, None).await
}
