use axum::extract::Request;
use hookhaul_control::access::{Own, Permit};
use hookhaul_control::catalogs::Catalog;
use hookhaul_control::plans::{AppSteps, Planner, Step};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{parse_body, required};
use hookhaul_shared::model::{AppConfig, EndpointConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use super::wire::app::AppInput;
use super::wire::catalog::NewCatalog;
use super::wire::endpoint::EndpointInput;
use crate::body::OTHERS;
use crate::extract::MOST_BODY_BYTES;

const MOST_PLAN_BYTES: usize = 16 << 20;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(plan))
}

/// Each object is read by itself, so that one that is malformed hides nothing about the others.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"apps": [{"app": {"app_slug": "acme", "name": "Acme"}, "endpoints": []}]}))]
struct WantedConfig {
    /// As for creating one.
    #[serde(default)]
    #[schema(value_type = Vec<NewCatalog>)]
    catalogs: Vec<Box<RawValue>>,
    #[serde(default)]
    apps: Vec<WantedApp>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WantedApp {
    /// As for a `PUT`, with its `app_slug`.
    #[schema(value_type = AppInput)]
    app: Box<RawValue>,
    /// As for a `PUT`. Each stands for the endpoint with its `uid`, or else with its destination.
    #[schema(value_type = Option<Vec<EndpointInput>>)]
    endpoints: Option<Vec<Box<RawValue>>>,
}

/// A step for each object, in order.
#[derive(Serialize, ToSchema)]
struct Plan {
    catalogs: Vec<Step>,
    apps: Vec<AppSteps>,
}

/// See what putting catalogs, apps and endpoints in place would change
///
/// It changes nothing. `hookhaul apply` checks its file with this.
#[utoipa::path(
    post, path = "/webhooks/plan", tag = "Apps",
    request_body = WantedConfig, responses((status = OK, body = Plan))
)]
async fn plan(permit: Permit<Own>, request: Request) -> Reply<Plan> {
    let planned = async {
        let body = OTHERS.read((), request.into_body(), MOST_PLAN_BYTES).await?;
        let WantedConfig { catalogs, apps } = parse_body(&body.bytes)?;
        let (mut planner, mut plan) = (Planner::new(&permit)?, Plan { catalogs: Vec::new(), apps: Vec::new() });
        for catalog in catalogs {
            plan.catalogs.push(Step::or_refusal(plan_catalog(&mut planner, &catalog).await)?);
        }
        for app in apps {
            plan.apps.push(plan_app(&mut planner, app).await?);
        }
        Ok(plan)
    };
    Reply(planned.await)
}

async fn plan_catalog(planner: &mut Planner<'_>, wanted: &RawValue) -> Result<Step> {
    let (NewCatalog { slug, name, description, events }, (created_at, updated_at)) =
        (read(wanted)?, Default::default());
    planner.catalog(Catalog { slug, name, description, events, created_at, updated_at }).await
}

async fn plan_app(planner: &mut Planner<'_>, WantedApp { app, endpoints }: WantedApp) -> Result<AppSteps> {
    #[derive(Deserialize)]
    struct Named {
        app_slug: Option<String>,
    }
    let slug = read::<Named>(&app).ok().and_then(|named| named.app_slug);
    let slug = &required("apps.app.app_slug", slug)?;
    let edit = |config: &mut AppConfig| read::<AppInput>(&app)?.replace(config);
    let edits = endpoints.as_ref().map(|endpoints| {
        let edits = endpoints.iter().map(|endpoint| {
            move |config: &mut EndpointConfig, defaults: &EndpointConfig| {
                read::<EndpointInput>(endpoint)?.replace(slug, config, defaults)
            }
        });
        edits.collect()
    });
    planner.app(slug, edit, edits).await
}

fn read<T: DeserializeOwned>(json: &RawValue) -> Result<T> {
    if json.get().len() > MOST_BODY_BYTES {
        return Err(Error::invalid("body", format!("is too large: the limit is {MOST_BODY_BYTES} bytes")));
    }
    parse_body(json.get().as_bytes())
}
