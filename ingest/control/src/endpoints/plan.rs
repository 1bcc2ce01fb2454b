//! What a list of endpoints would change in an app.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{
    AppConfig, AppId, Endpoint, EndpointConfig, EndpointId, EndpointSecrets, EndpointType, EventDefinition,
    Subscription,
};
use hookhaul_shared::sql;
use serde_json::{Value, json};
use url::Url;

use super::stored::{ENDPOINTS, Stored};
use super::{Edit, subscriptions};
use crate::access::OpenApp;
use crate::plans::{Fields, PlannedAction, Step, Unlisted, meaning};
use crate::service::Service;
use crate::transformations;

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

    let (app, allows_scripts) = (app.map_or_else(AppId::mint, |app| app.id), config.spec.allow_transformations);
    let (surroundings, mut steps) = (Surroundings { service, app, blank, catalog, allows_scripts }, Vec::new());
    for (edit, known) in wanted.into_iter().zip(matches) {
        room -= i64::from(known.is_none());
        let step = match &known {
            None if room < 0 => {
                Err(Error::invalid("endpoints", format!("an app may have {most} (HOOKHAUL_MAX_ENDPOINTS_PER_APP)")))
            }
            _ => surroundings.step(known.as_ref(), edit).await,
        };
        steps.push(Step { endpoint_id: known.map(|known| known.id), ..Step::or_refusal(step)? });
    }
    let unlisted = stored.into_iter().map(|Endpoint { id, config, .. }| {
        let name = config.spec.uid.clone().unwrap_or_else(|| format!("{id} {}", without_query(config.url())));
        Unlisted { endpoint_id: id, name }
    });
    Ok((steps, unlisted.collect()))
}

/// By uid, and then by destination: first those that are described alike, and then the oldest. One uid never takes the
/// place of another.
fn take_matches(drafts: &[Option<EndpointConfig>], stored: &mut Vec<Endpoint>) -> Vec<Option<Endpoint>> {
    type Key = fn(&EndpointConfig) -> Option<String>;
    let keys: [Key; 3] = [
        |it| it.spec.uid.clone(),
        |it| Some(format!("{} {:?} {}", destination(it), it.spec.description, described(&it.subscriptions))),
        |it| Some(destination(it)),
    ];
    let mut matches: Vec<Option<Endpoint>> = vec![None; drafts.len()];
    for key in keys {
        let mut known: Vec<Option<String>> = stored.iter().map(|endpoint| key(&endpoint.config)).collect();
        for (found, draft) in matches.iter_mut().zip(drafts).filter(|(found, _)| found.is_none()) {
            let Some((draft, wanted)) = draft.as_ref().and_then(|draft| Some((draft, key(draft)?))) else { continue };
            let place = known.iter().zip(&*stored).position(|(own, Endpoint { config, .. })| {
                let uids = draft.spec.uid.as_ref().zip(config.spec.uid.as_ref());
                own.as_ref() == Some(&wanted) && uids.is_none_or(|(given, own)| given == own)
            });
            *found = place.map(|place| {
                known.remove(place);
                stored.remove(place)
            });
        }
    }
    matches
}

/// The same before and after it is settled.
fn destination(config: &EndpointConfig) -> String {
    let (kind, EndpointSecrets { amqp, sqs, .. }) = (config.spec.destination.kind, &config.secrets);
    let place = match (kind, amqp, sqs) {
        (EndpointType::Http, ..) => as_stored(config.url()),
        (_, Some(amqp), _) => {
            let key = amqp.routing_key.as_deref().unwrap_or_default();
            format!("{} {:?}", as_stored(&amqp.url), [&amqp.exchange, key].map(str::trim))
        }
        (_, _, Some(sqs)) => as_stored(&sqs.queue_url).trim_end_matches('/').to_owned(),
        _ => String::new(),
    };
    format!("{kind} {place}")
}

fn as_stored(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return url.to_owned() };
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url.into()
}

/// An app as it will be.
struct Surroundings<'a> {
    service: &'a Service,
    app: AppId,
    blank: EndpointConfig,
    catalog: &'a [EventDefinition],
    allows_scripts: bool,
}

impl Surroundings<'_> {
    async fn step(&self, known: Option<&Endpoint>, edit: impl Edit) -> Result<Step> {
        let (Self { service, blank, .. }, before) = (self, known.map(|known| &known.config));
        let mut config = before.map_or_else(|| blank.clone(), |before| before.clone().masked());
        edit(&mut config, blank)?;
        config.unmask_inherited(before.unwrap_or(blank), blank);
        config.settle(before, &service.settings)?;
        let id = known.map_or_else(EndpointId::mint, |known| known.id);
        transformations::check(service, (self.app, id), &config, before, self.allows_scripts).await?;
        let step = Step::between(before.map(fields), &fields(&config));
        if step.action != PlannedAction::Keep && before.is_none_or(|it| it.subscriptions != config.subscriptions) {
            subscriptions::settled(service, config.subscriptions, self.catalog.to_vec()).await?;
        }
        Ok(step)
    }
}

fn fields(config: &EndpointConfig) -> Fields {
    let (mut shown, mut secret) = (json!(config.spec), json!(config.secrets));
    shown["subscriptions"] = described(&config.subscriptions);
    shown["is_active"] = config.is_active.into();
    (shown["url"], secret["url"]) = (without_query(config.url()).into(), config.url().into());
    Fields { shown, secret }
}

fn described(subscriptions: &[Subscription]) -> Value {
    let mut subscriptions = Vec::from_iter(subscriptions);
    subscriptions.sort_by_key(|one| &one.event_name);
    let described = |one: &Subscription| match meaning(one.rules()) {
        rules if rules == json!({}) => Value::from(&one.event_name[..]),
        rules => json!({ &one.event_name: rules }),
    };
    subscriptions.into_iter().map(described).collect()
}
