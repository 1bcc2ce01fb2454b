use hookhaul_control::{Service, catalogs};
use hookhaul_shared::input::present;
use hookhaul_shared::model::{EventDefinition, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Catalog {
    pub deployment_id: String,
    pub slug: String,
    pub name: String,
    pub description: Option<String>,
    pub events: Vec<EventDefinition>,
    /// In the answer to a change: what is allowed, but unlikely to be meant. Left out if there is nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub warnings: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCatalog {
    #[schema(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "billing")]
    pub slug: String,
    #[schema(example = "Billing")]
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub events: Vec<EventDefinition>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "Billing and tax"}))]
pub struct CatalogChanges {
    #[serde(default, deserialize_with = "present")]
    pub name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub description: Option<Option<String>>,
    /// Replaces them all, which is how a schema is changed.
    pub events: Option<Vec<EventDefinition>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreEvents {
    pub events: Vec<EventDefinition>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Archiving {
    #[schema(example = "invoice.paid")]
    pub event_name: String,
    pub is_archived: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AppEvents {
    pub events: Vec<AppEvent>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AppEvent {
    pub deployment_id: String,
    pub app_slug: String,
    pub event_name: String,
    pub description: String,
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Catalog {
    pub fn of(service: &Service) -> impl Fn(catalogs::Catalog) -> Self {
        |catalogs::Catalog { slug, name, description, events, created_at, updated_at }| {
            let (deployment_id, warnings) = (service.deployment_id.clone(), Vec::new());
            Self { deployment_id, slug, name, description, events, warnings, created_at, updated_at }
        }
    }
}
