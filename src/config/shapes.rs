//! What the server says of the bodies that it takes.

use serde_json::Value;

use super::node::{Data, Node};
use crate::client::Client;

pub const CATALOG: &str = "NewCatalog";
pub const APP: &str = "AppInput";
pub const ENDPOINT: &str = "EndpointInput";

/// JSON Schemas by name.
pub struct Shapes(Value);

impl Shapes {
    pub async fn of(client: &Client) -> anyhow::Result<Self> {
        let document: Value = client.get("/openapi.json").await?;
        Ok(Self(document["components"]["schemas"].clone()))
    }

    pub fn has_field(&self, shape: &str, field: &str) -> bool {
        self.0[shape]["properties"].get(field).is_some()
    }

    /// YAML guesses a value's type from its looks, and a variable is always text. This gives each the type that is wanted.
    pub fn fit(&self, shape: &str, node: &mut Node, file: &str) {
        self.fit_to(&self.0[shape], node, file);
    }

    fn fit_to(&self, schema: &Value, node: &mut Node, file: &str) {
        let schema = self.resolved(schema);
        match &mut node.data {
            Data::List(items) => items.iter_mut().for_each(|item| self.fit_to(&schema["items"], item, file)),
            Data::Map(entries) => {
                for (key, node) in entries {
                    self.fit_to(schema["properties"].get(&*key).unwrap_or(&schema["additionalProperties"]), node, file);
                }
            }
            Data::Scalar(value) => {
                let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
                let wanted = kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null");
                if let Some(fitted) = wanted.and_then(|kind| fitted(value, file.get(node.span.clone()), kind)) {
                    *value = fitted;
                }
            }
        }
    }

    /// Looks through a reference, and through a choice between something and null.
    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let choices = schema["oneOf"].as_array().into_iter().flatten().filter(|choice| choice["type"] != "null");
        let schema = if let [only] = choices.collect::<Vec<_>>()[..] { only } else { schema };
        schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()).map_or(schema, |name| &self.0[name])
    }
}

fn fitted(value: &Value, written: Option<&str>, kind: &str) -> Option<Value> {
    match (value, kind) {
        // As a number, `1.10` has lost its zero.
        (Value::Number(_) | Value::Bool(_), "string") => written.filter(|text| !text.is_empty()).map(Value::from),
        (Value::Number(number), "integer") if number.is_f64() => {
            number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15).map(|whole| Value::from(whole as i64))
        }
        (Value::String(text), "integer" | "number") => text.trim().parse().ok().map(Value::Number),
        (Value::String(text), "boolean") => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true.into()),
            "false" | "no" | "off" => Some(false.into()),
            _ => None,
        },
        _ => None,
    }
}
