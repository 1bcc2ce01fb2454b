//! An app's endpoints, within the change that imports the app.

use std::collections::{HashMap, HashSet};

use chrono::{TimeDelta, Utc};
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::Transformation;
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId};
use hookhaul_shared::signing::{Rotation, Secret};
use hookhaul_shared::sql;
use hookhaul_shared::store::{Document, Json, NoColumns, Statement};
use hookhaul_shared::svix::records::{AppRecord, EndpointRecord, Report, TransformationRecord};
use serde_json::{Value, json};

use super::CHANGED_HERE;
use crate::access::OpenApp;
use crate::change::Change;
use crate::endpoints::stored::{ENDPOINTS, Stored};
use crate::endpoints::{self, indexes, subscriptions};
use crate::svix::endpoints::{set_event_types, set_rate};
use crate::transformations;

/// How long a secret goes on signing after the source has replaced it, if the source does not tell.
const USUAL_OVERLAP: TimeDelta = TimeDelta::hours(24);

pub async fn import_all(app: &OpenApp, change: &mut Change<'_>, record: &AppRecord, report: &mut Report) -> Result<()> {
    let blank = crate::apps::Stored::find(change, app.id).await?.config(&app.service)?.blank_endpoint();
    let stored =
        change.query(sql!(Stored => ENDPOINTS, " ORDER BY id FOR NO KEY UPDATE OF endpoints"), &[&app.id]).await?;
    let opened = stored.into_iter().map(|stored| stored.open(app).map(|endpoint| (endpoint.id, endpoint)));
    let mut here: HashMap<EndpointId, Endpoint> = opened.collect::<Result<_>>()?;

    let given: HashSet<EndpointId> = record.endpoints.iter().filter_map(|it| it.id.parse().ok()).collect();
    let gone: Vec<_> = here.extract_if(|id, it| it.config.spec.imported_id.is_some() && !given.contains(id)).collect();
    for (id, _) in gone {
        endpoints::remove(app, change, id).await?;
        report.endpoints.deleted += 1;
    }
    for given in &record.endpoints {
        let what = format!("endpoint {} of {}", given.id, record.id);
        let mut notes = Vec::new();
        match import(app, change, (&mut here, &blank), given, &mut notes).await {
            Ok(Outcome::Made) => report.endpoints.made += 1,
            Ok(Outcome::Changed) => report.endpoints.changed += 1,
            Ok(Outcome::Unchanged) => report.endpoints.unchanged += 1,
            Err(error) if error.is_ours() => return Err(error),
            Err(refusal) => {
                report.endpoints.left_out += 1;
                notes = vec![format!("left out: {refusal}")];
            }
        }
        notes.into_iter().for_each(|why| report.note(&what, why));
    }
    Ok(())
}

enum Outcome {
    Made,
    Changed,
    Unchanged,
}

/// Every refusal comes before the endpoint's first write.
async fn import(
    app: &OpenApp,
    change: &mut Change<'_>,
    (here, blank): (&mut HashMap<EndpointId, Endpoint>, &EndpointConfig),
    given: &EndpointRecord,
    notes: &mut Vec<String>,
) -> Result<Outcome> {
    let id: EndpointId = given.id.parse().map_err(|_| Error::invalid("id", "is not one that Svix makes"))?;
    let (before, settings) = (here.get(&id), &app.service.settings);
    let mut config = before.map_or(blank, |before| &before.config).clone();
    apply(&mut config, blank, given, notes)?;
    config.settle(None, settings)?;
    config.subscriptions = subscriptions::settled(&app.service, config.subscriptions, Vec::new()).await?;
    if before.is_some_and(|before| compared(&before.config) == compared(&config)) {
        return Ok(Outcome::Unchanged);
    }
    if before.is_some_and(|before| before.updated_at > given.updated_at) {
        *notes = vec![CHANGED_HERE.to_owned()];
        return Ok(Outcome::Unchanged);
    }
    if before.is_none() && here.len() as i64 >= settings.max_endpoints_per_app {
        return Err(Error::invalid("endpoints", "the app has all that HOOKHAUL_MAX_ENDPOINTS_PER_APP allows"));
    }
    if let Some(uid) = &config.spec.uid
        && here.values().any(|other| other.id != id && other.config.spec.uid.as_ref() == Some(uid))
    {
        return Err(Error::conflict(format!("`{uid}` is that of another endpoint here")).of_field("uid"));
    }
    subscriptions::check_room(app, change, id, &config.subscriptions).await?;
    if config.secrets.transformation.as_ref().is_some_and(|it| it.enabled) {
        transformations::check(&app.service, (app.id, id), &config, before.map(|before| &before.config), true).await?;
    }

    let stored = upsert(app, change, (id, &config), given).await?;
    indexes::follow(app, change, id, before.map(|before| &before.config), Some(&config)).await?;
    change.wake(before.map(|_| Ticket::for_all(id)));
    Ok(here.insert(id, stored).map_or(Outcome::Made, |_| Outcome::Changed))
}

fn apply(
    config: &mut EndpointConfig,
    blank: &EndpointConfig,
    given: &EndpointRecord,
    notes: &mut Vec<String>,
) -> Result<()> {
    let spec = &mut config.spec;
    (spec.imported_id, spec.uid, spec.svix_version) = (Some(given.id.clone()), given.uid.clone(), given.version);
    (spec.destination.url, spec.description) =
        (given.url.clone(), Some(given.description.clone()).filter(|it| !it.is_empty()));
    (spec.metadata, spec.channels, config.is_active) =
        (given.metadata.clone(), given.channels.clone(), !given.disabled);
    set_event_types(config, given.event_types.clone());
    set_rate(config, blank, given.throttle_rate);

    if let Some(TransformationRecord { code, enabled, variables }) = &given.transformation {
        let (enabled, variables) = (*enabled == Some(true), variables.clone().unwrap_or_default());
        config.secrets.transformation = code.clone().map(|code| Transformation { code, enabled, variables });
    }

    let known = std::mem::take(&mut config.secrets.headers);
    for (name, value) in &given.headers {
        match value.as_ref().or_else(|| known.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|it| it.1))
        {
            Some(value) => drop(config.secrets.headers.insert(name.clone(), value.clone())),
            None => notes.push(format!("Svix's API hides the value of its header `{name}`; set it here")),
        }
    }
    // In Svix a header of its own wins over a login in its URL.
    if config.secrets.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        config.spec.destination.drop_login();
    }
    config.secrets.secrets = Some(secrets(config.secrets.secrets.take(), given, notes)?);
    Ok(())
}

fn secrets(
    known: Option<Rotation<Secret>>,
    given: &EndpointRecord,
    notes: &mut Vec<String>,
) -> Result<Rotation<Secret>> {
    let key =
        given.key.as_deref().ok_or_else(|| Error::invalid("secret", "cannot be decrypted with this main secret"))?;
    let (read, now) =
        (|key: &str| Secret::of_any_kind(key).map_err(|error| Error::invalid("secret", error)), Utc::now());
    if key.starts_with("whpk_") {
        let secrets = known.unwrap_or_else(|| Rotation::new(Secret::generate_ed25519()));
        if secrets.newest().reveal() != key {
            notes.push(
                "Svix's API hides its Ed25519 private key, so it has another; give its receiver the new public key"
                    .to_owned(),
            );
        }
        return Ok(secrets);
    }
    let newest = read(key)?;
    let Some(old_keys) = &given.old_keys else {
        let mut secrets = known.unwrap_or_else(|| Rotation::new(newest.clone()));
        if *secrets.newest() != newest {
            secrets.rotate(newest, now, TimeDelta::zero(), USUAL_OVERLAP);
        }
        return Ok(secrets);
    };
    let overlapping =
        old_keys.iter().filter(|old| old.expires_at > now).map(|old| Ok((read(&old.key)?, old.expires_at)));
    Ok(Rotation::with_overlaps(newest, overlapping.collect::<Result<Vec<_>>>()?))
}

/// All that an import can change.
fn compared(config: &EndpointConfig) -> Value {
    let secrets: Vec<&Secret> = config.secrets.secrets.iter().flat_map(|secrets| secrets.valid(Utc::now())).collect();
    json!([
        config.spec,
        config.subscriptions,
        config.is_active,
        config.secrets.headers,
        config.secrets.transformation,
        secrets
    ])
}

async fn upsert(
    app: &OpenApp,
    change: &Change<'_>,
    (id, config): (EndpointId, &EndpointConfig),
    given: &EndpointRecord,
) -> Result<Endpoint> {
    const UPSERT: Statement<NoColumns> = sql!(
        "
        WITH numbered AS (UPDATE apps SET endpoints_made = endpoints_made + 1 WHERE id = $2 RETURNING endpoints_made),
        endpoint AS (
            INSERT INTO endpoints AS old (id, app_id, number, subscriptions, secrets, is_active, created_at, updated_at)
            SELECT $1, $2, endpoints_made, $3, $4, $5, $6, $7 FROM numbered
            ON CONFLICT (id) DO UPDATE SET subscriptions = $3, secrets = $4, is_active = $5, updated_at = $7,
                auto_disabled_at = CASE WHEN NOT $5 THEN old.auto_disabled_at END
            WHERE old.app_id = $2 AND old.deleted_at IS NULL
            RETURNING id, octet_length(subscriptions::text) AS bytes)
        INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes) SELECT id, $8, bytes FROM endpoint
        ON CONFLICT (endpoint_id) DO UPDATE SET spec = $8, subscription_bytes = excluded.subscription_bytes"
    );
    let (sealed, spec) =
        (app.service.settings.sealer.seal(id, &config.secrets), Document::of(&config.spec, config.secrets.options()));
    let (subscriptions, EndpointRecord { created_at, updated_at, .. }) = (Json(&config.subscriptions), given);
    if change
        .execute(UPSERT, &[&id, &app.id, &subscriptions, &sealed, &config.is_active, created_at, updated_at, &spec])
        .await?
        == 0
    {
        return Err(Error::conflict("it has been deleted here"));
    }
    endpoints::stored::find(app, change, id).await
}
