//! An endpoint's transformation, which Svix sets one field at a time.

use std::collections::BTreeMap;

use axum::Json;
use hookhaul_control::access::{Manage, View};
use hookhaul_control::endpoints;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::Transformation;
use http::StatusCode;
use serde_json::{Value, json};

use super::extract::TheEndpoint;
use super::route::{Route, routes};
use super::wire::{body, not_null};
use crate::extract::Input;

type Variables = BTreeMap<String, String>;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/endpoint/{endpoint}/transformation" => get get_transformation, patch update_transformation;
    }
}

body!(TransformationIn { code: String, enabled: bool, variables: Variables });

impl TransformationIn {
    /// Without code there is none. New code is off until it is turned on.
    fn apply(self, stored: Option<Transformation>) -> Result<Option<Transformation>> {
        let enabled = not_null("enabled", self.enabled)?;
        let Some(code) = self.code.unwrap_or_else(|| stored.as_ref().map(|it| it.code.clone())) else {
            let needs_code = enabled == Some(true) || self.variables.flatten().is_some_and(|given| !given.is_empty());
            let problem = "is required before a transformation can be enabled or given variables";
            return if needs_code { Err(Error::invalid("code", problem)) } else { Ok(None) };
        };
        let (was_enabled, variables) = stored.map(|it| (it.enabled, it.variables)).unwrap_or_default();
        let variables = self.variables.map_or(variables, Option::unwrap_or_default);
        Ok(Some(Transformation { code, enabled: enabled.unwrap_or(was_enabled), variables }))
    }
}

async fn get_transformation(TheEndpoint(app, id): TheEndpoint<View>) -> Result<Json<Value>> {
    let endpoint = endpoints::get(&app, id).await?;
    Ok(Json(match endpoint.config.secrets.transformation {
        Some(Transformation { code, enabled, variables }) => {
            json!({ "code": code, "enabled": enabled, "variables": variables, "updatedAt": endpoint.updated_at })
        }
        None => json!({ "code": null, "enabled": false, "variables": null, "updatedAt": null }),
    }))
}

async fn update_transformation(
    TheEndpoint(app, id): TheEndpoint<Manage>,
    Input(input): Input<TransformationIn>,
) -> Result<StatusCode> {
    let updated = endpoints::update(&app, id, |config, _| {
        config.secrets.transformation = input.apply(config.secrets.transformation.take())?;
        Ok(())
    });
    updated.await.map(|_| StatusCode::NO_CONTENT)
}
