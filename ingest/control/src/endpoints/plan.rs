//! What a list of endpoints would change in an app.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{AppConfig, Endpoint, EndpointConfig, EventDefinition, Subscription};
use hookhaul_shared::sql;
use serde_json::{Value, json};
use url::Url;

use super::stored::{ENDPOINTS, Stored};
use super::{Edit, subscriptions};
use crate::access::OpenApp;
use crate::plans::{Fields, PlannedAction, Step, Unlisted, meaning};
use crate::service::Service;

/// `app` is None if it is yet to be made, and `config` is as it will be.
pub(crate) async fn plan(
    service: &Service,
    app: Option<&OpenApp>,
    config: &AppConfig,
    catalog: &[EventDefinition],
    wanted: Vec<impl Edit + Clone>,
) -> Result<(Vec<Step>, Vec<Unlisted>)> {
    let mut stored = Vec::new();
    if let Some(app) = app {
        let rows = app.database.query(sql!(Stored => ENDPOINTS, " ORDER BY number"), &[&app.id]).await?;
        stored = rows.into_iter().map(|row| row.open(app)).collect::<Result<_>>()?;
    }
    let (blank, most) = (config.blank_endpoint(), service.settings.max_endpoints_per_app);
    let mut room = most - stored.len() as i64;
    let drafts = wanted.iter().cloned().map(|edit| {
        let mut draft = blank.clone();
        edit(&mut draft, &blank).map(|()| draft).ok()
    });
    let matches = take_matches(&drafts.collect::<Vec<_>>(), &mut stored);

    let mut steps = Vec::new();
    for (edit, known) in wanted.into_iter().zip(matches) {
        room -= i64::from(known.is_none());
        let step = match &known {
            None if room < 0 => {
                Err(Error::invalid("endpoints", format!("an app may have {most} (HOOKHAUL_MAX_ENDPOINTS_PER_APP)")))
            }
            _ => step(service, known.as_ref().map(|known| &known.config), &blank, catalog, edit).await,
        };
        steps.push(Step { endpoint_id: known.map(|known| known.id), ..Step::or_refusal(step)? });
    }
    let unlisted = stored.into_iter().map(|Endpoint { id, config, .. }| {
        let name = config.spec.uid.clone().unwrap_or_else(|| format!("{id} {}", without_query(config.url())));
        Unlisted { endpoint_id: id, name }
    });
    Ok((steps, unlisted.collect()))
}

/// By uid, and then by URL, oldest first. One uid never takes the place of another.
fn take_matches(drafts: &[Option<EndpointConfig>], stored: &mut Vec<Endpoint>) -> Vec<Option<Endpoint>> {
    let mut matches: Vec<Option<Endpoint>> = vec![None; drafts.len()];
    for by_uid in [true, false] {
        for (found, draft) in matches.iter_mut().zip(drafts).filter(|(found, _)| found.is_none()) {
            let Some((uid, url)) = draft.as_ref().map(|draft| (&draft.spec.uid, as_stored(draft.url()))) else {
                continue;
            };
            let place = stored.iter().position(|Endpoint { config, .. }| match (uid, &config.spec.uid) {
                (Some(wanted), Some(own)) => wanted == own,
                _ => !by_uid && config.url() == url,
            });
            *found = place.map(|place| stored.remove(place));
        }
    }
    matches
}

fn as_stored(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return url.to_owned() };
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url.into()
}

async fn step(
    service: &Service,
    before: Option<&EndpointConfig>,
    blank: &EndpointConfig,
    catalog: &[EventDefinition],
    edit: impl Edit,
) -> Result<Step> {
    let mut config = before.map_or_else(|| blank.clone(), |before| before.clone().masked());
    edit(&mut config, blank)?;
    config.unmask_inherited(before.unwrap_or(blank), blank);
    config.settle(before, &service.settings)?;
    let step = Step::between(before.map(fields), &fields(&config));
    if step.action != PlannedAction::Keep && before.is_none_or(|before| before.subscriptions != config.subscriptions) {
        subscriptions::settled(service, config.subscriptions, catalog.to_vec()).await?;
    }
    Ok(step)
}

fn fields(config: &EndpointConfig) -> Fields {
    let (mut shown, mut secret) = (json!(config.spec), json!(config.secrets));
    let mut subscriptions: Vec<&Subscription> = config.subscriptions.iter().collect();
    subscriptions.sort_by_key(|one| &one.event_name);
    let described = |one: &Subscription| match meaning(one.rules()) {
        rules if rules == json!({}) => Value::from(&one.event_name[..]),
        rules => json!({ &one.event_name: rules }),
    };
    shown["subscriptions"] = subscriptions.into_iter().map(described).collect();
    shown["is_active"] = config.is_active.into();
    (shown["url"], secret["url"]) = (without_query(config.url()).into(), config.url().into());
    Fields { shown, secret }
}
