use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// What a catalog says of one event.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventDefinition {
    #[schema(example = "invoice.paid")]
    pub name: String,
    #[schema(example = "An invoice was paid in full.")]
    pub description: String,
    pub group: Option<String>,
    /// JSON Schema for the payload. A `$ref` may point only inside it.
    #[schema(value_type = Option<Object>, example = json!({"type": "object", "required": ["amount"]}))]
    pub schema: Option<Box<RawValue>>,
    #[schema(value_type = Option<Object>, example = json!({"amount": 4200}))]
    pub example_payload: Option<Box<RawValue>>,
    #[serde(default)]
    pub is_archived: bool,
}
