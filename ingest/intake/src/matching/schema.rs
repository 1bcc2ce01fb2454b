//! Holding payloads and filters to what a catalog says of an event.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_description, check_event_name, check_json};
use hookhaul_shared::model::{EventDefinition, Subscription};
use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;
use serde_json::value::RawValue;

use super::filter::Filter;

const MOST_SCHEMA_BYTES: usize = 256 << 10;
/// Only a pattern with a lookaround or a back-reference backtracks. This is some milliseconds of it.
const MOST_BACKTRACKS: usize = 100_000;

pub fn check_definition(event: &EventDefinition) -> Result<()> {
    check_event_name("name", &event.name)?;
    check_description("description", Some(&event.description))?;
    check_description("group", event.group.as_deref())?;
    for (field, json) in [("schema", &event.schema), ("example_payload", &event.example_payload)] {
        let Some(json) = json else { continue };
        check_json(field, json, MOST_SCHEMA_BYTES)?;
        if !json.get().starts_with('{') {
            return Err(Error::invalid(field, "must be an object"));
        }
    }
    event.schema.as_deref().map(Schema::compile).transpose().map(drop)
}

/// The first path in the subscription's filter that its event's schema does not lead to.
pub fn first_unknown_path(subscription: &Subscription, catalog: &[EventDefinition]) -> Option<String> {
    let filter = Filter::parse(subscription.rules()).ok().filter(|filter| !filter.passes_everything())?;
    let event = catalog.iter().find(|event| event.name == subscription.event_name)?;
    let schema: Value = serde_json::from_str(event.schema.as_ref()?.get()).ok()?;
    filter.paths().into_iter().find(|path| !may_reach(&schema, path)).map(str::to_owned)
}

/// A schema that is put together from others, or that says what other fields may be, gets the benefit of the doubt.
fn may_reach(schema: &Value, path: &str) -> bool {
    const OPEN: [&str; 8] =
        ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties", "additionalProperties", "unevaluatedProperties"];
    let (step, rest) = path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
    match schema["properties"].get(step) {
        Some(inner) => rest.is_none_or(|rest| may_reach(inner, rest)),
        None => OPEN.iter().any(|keyword| schema.get(keyword).is_some_and(|given| given != false)),
    }
}

pub struct Schema(Validator);

impl Schema {
    /// It never fetches a `$ref`. One that names no draft, and is not of the newest, is tried as draft 7.
    pub fn compile(json: &RawValue) -> Result<Self> {
        let invalid = |problem: String| Error::invalid("schema", format!("is not a usable JSON Schema: {problem}"));
        let schema: Value = serde_json::from_str(json.get()).map_err(|error| invalid(error.to_string()))?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(MOST_BACKTRACKS);
        let options = jsonschema::options().offline().with_pattern_options(patterns);
        let problem = match options.build(&schema) {
            Ok(validator) => return Ok(Self(validator)),
            Err(error) => error.to_string(),
        };
        let older = schema.get("$schema").is_none().then(|| options.with_draft(Draft::Draft7).build(&schema).ok());
        older.flatten().map(Self).ok_or_else(|| invalid(problem))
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
