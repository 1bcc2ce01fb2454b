//! Checking a transformation before it is saved, and trying it on an event with nothing sent.

use std::collections::BTreeMap;
use std::time::Duration;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_event_name, required};
use hookhaul_shared::model::endpoint::Transformation;
use hookhaul_shared::model::{AppId, EndpointConfig, EndpointId, EventOptions};
use hookhaul_shared::scripts::{Event, Fault, Transformer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::access::{Access, Manage};
use crate::service::Service;
use crate::{apps, endpoints};

const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// By default the endpoint's own.
    pub code: Option<String>,
    /// By default the endpoint's own.
    pub variables: Option<BTreeMap<String, String>>,
    #[schema(example = "invoice.paid")]
    pub event_name: String,
    /// By default `{}`.
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Box<RawValue>>,
    /// With `content_type`, in place of `payload`.
    pub body: Option<String>,
    pub content_type: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Preview {
    /// The endpoint's own headers and the signatures are added when it is really sent.
    Request {
        method: String,
        url: String,
        headers: BTreeMap<String, String>,
        body: String,
    },
    Cancelled {
        cancelled: bool,
    },
}

/// One that is only turned off needs no check.
pub(crate) async fn check(
    service: &Service,
    (app, id): (AppId, EndpointId),
    config: &EndpointConfig,
    before: Option<&EndpointConfig>,
    allowed: bool,
) -> Result<()> {
    let stored = before.and_then(|before| before.secrets.transformation.as_ref());
    let is_new =
        |it: &&Transformation| stored.is_none_or(|stored| stored.code != it.code || it.enabled && !stored.enabled);
    let Some(transformation) = config.secrets.transformation.as_ref().filter(is_new) else { return Ok(()) };
    check_allowed(allowed)?;
    let script = Transformer::new(app, id, &config.spec, transformation);
    in_time(script.check(&service.scripts)).await.map_err(|error| error.of_field("transformation"))
}

pub async fn preview(app: &Access<Manage>, id: EndpointId, trial: Trial) -> Result<Preview> {
    let (service, config) = (&app.service, endpoints::get(app, id).await?.config);
    check_allowed(apps::config(app).await?.spec.allow_transformations)?;
    let (code, variables) = config.secrets.transformation.map(|stored| (stored.code, stored.variables)).unzip();
    let (code, variables) = (required("code", trial.code.or(code))?, trial.variables.or(variables).unwrap_or_default());
    let transformation = Transformation { code, enabled: true, variables };
    transformation.check()?;
    check_event_name("event_name", &trial.event_name)?;
    let (payload, content_type) = match trial.body {
        Some(body) => (body, Some(required("content_type", trial.content_type)?)),
        None => (trial.payload.as_deref().map_or("{}", RawValue::get).to_owned(), None),
    };
    let options = EventOptions { content_type, ..EventOptions::default() };
    options.check(payload.as_bytes(), service.settings.max_payload_bytes)?;
    let redaction = app.redaction.clone();
    let payload = service.intake.workers.run(None, move |_| Ok(redaction.content(payload))).await?;

    let script = Transformer::new(app.id, id, &config.spec, &transformation);
    let event =
        Event { name: &trial.event_name, payload: payload.into(), content_type: options.content_type.as_deref() };
    let Some(mut reshaped) = in_time(script.apply(&service.scripts, event, &service.settings)).await? else {
        return Ok(Preview::Cancelled { cancelled: true });
    };
    reshaped.headers.insert("Content-Type".to_owned(), reshaped.content_type);
    Ok(Preview::Request {
        method: reshaped.method.to_string(),
        url: reshaped.url.unwrap_or(config.spec.destination.url),
        headers: reshaped.headers,
        body: String::from_utf8_lossy(&reshaped.body).into_owned(),
    })
}

fn check_allowed(allowed: bool) -> Result<()> {
    let problem = "is not allowed in this app; an operator can turn on its `allow_transformations`";
    if allowed { Ok(()) } else { Err(Error::invalid("transformation", problem)) }
}

async fn in_time<T>(running: impl Future<Output = Result<T, Fault>>) -> Result<T> {
    match timeout(LONGEST_WAIT, running).await {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(Fault::Script(problem))) => Err(Error::invalid("code", problem)),
        Ok(Err(ours)) => Err(Error::unavailable(ours)),
        Err(_) => Err(Error::unavailable("too many scripts are being tried; try again")),
    }
}
