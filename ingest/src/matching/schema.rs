//! What a catalog says of one event, and holding payloads to it.

use jsonschema::{PatternOptions, Validator};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::input::{check_event_name, check_json, optional_text};

const MOST_SCHEMA_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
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

impl EventDefinition {
    pub fn check(&self) -> Result<()> {
        check_event_name("name", &self.name)?;
        optional_text("description", Some(self.description.clone()))?;
        optional_text("group", self.group.clone())?;
        for (field, json) in [("schema", &self.schema), ("example_payload", &self.example_payload)] {
            let Some(json) = json else { continue };
            check_json(field, json, MOST_SCHEMA_BYTES)?;
            if !json.get().starts_with('{') {
                return Err(Error::invalid(field, "must be an object"));
            }
        }
        self.schema.as_deref().map(Schema::compile).transpose().map(drop)
    }

    /// The first of the paths that the schema's nested `properties` do not lead to.
    pub fn first_unknown<'a>(&self, paths: Vec<Vec<&'a str>>) -> Option<Vec<&'a str>> {
        let schema: Value = serde_json::from_str(self.schema.as_ref()?.get()).ok()?;
        paths.into_iter().find(|path| !may_reach(&schema, path))
    }
}

/// A schema that is put together from others gets the benefit of the doubt.
fn may_reach(schema: &Value, path: &[&str]) -> bool {
    let Some((step, rest)) = path.split_first() else { return true };
    match schema["properties"].get(step) {
        Some(inner) => may_reach(inner, rest),
        None => ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some()),
    }
}

pub struct Schema(Validator);

impl Schema {
    /// It never fetches a `$ref`, and its patterns run in linear time.
    pub fn compile(json: &RawValue) -> Result<Self> {
        let invalid = |problem: String| Error::invalid("schema", format!("is not a usable JSON Schema: {problem}"));
        let schema: Value = serde_json::from_str(json.get()).map_err(|error| invalid(error.to_string()))?;
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        options.build(&schema).map(Self).map_err(|error| invalid(error.to_string()))
    }

    /// The error leaves the payload's values out, since it may be logged or put in a header.
    pub fn check(&self, payload: &[u8]) -> Result<()> {
        let payload: Value = serde_json::from_slice(payload)
            .map_err(|error| Error::invalid("payload", format!("cannot be checked against its schema: {error}")))?;
        self.0.validate(&payload).map_err(|error| {
            let pointer = error.instance_path().to_string();
            let problem = format!("does not fit its schema at \"{pointer}\": {}", error.masked());
            Error { pointer: Some(pointer), ..Error::invalid("payload", problem) }
        })
    }
}
