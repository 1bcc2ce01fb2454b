//! Event types from the `webhooks` of an OpenAPI document.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::parse_json;
use hookhaul_shared::svix::EventType;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::wire::check_names;

const SHARED_SCHEMAS: &str = "#/components/schemas/";
/// Each event type gets its own copy of what it refers to, so a small document can stand for a great deal.
const MOST_BYTES: usize = 4 << 20;

pub struct Document(Value);

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid("spec", problem)
}

impl Document {
    pub fn read(parsed: Option<Value>, text: Option<String>) -> Result<Self> {
        let text = text.as_deref().map(|text| text.trim_start_matches('\u{feff}'));
        match (parsed, text) {
            (Some(document), None) => Ok(Self(document)),
            (None, Some(text)) if text.trim_start().starts_with('{') => {
                parse_json("specRaw", text.as_bytes()).map(Self)
            }
            (None, Some(text)) => serde_saphyr::from_str(text)
                .map(Self)
                .map_err(|error| Error::invalid("specRaw", format!("is neither JSON nor YAML: {error}"))),
            _ => Err(invalid("give either `spec` or `specRaw`")),
        }
    }

    pub fn event_types(&self) -> Result<Vec<EventType>> {
        let webhooks = ["webhooks", "x-webhooks"].iter().find_map(|key| self.0[key].as_object());
        let (mut all, mut bytes) = (Vec::new(), 0);
        for (key, item) in webhooks.ok_or_else(|| invalid("has neither `webhooks` nor `x-webhooks`"))? {
            let event_type = self.event_type(key, &self.follow(item)["post"])?;
            bytes += event_type.schemas.values().map(|schema| schema.get().len()).sum::<usize>();
            if bytes > MOST_BYTES {
                return Err(invalid(format!("has more than {MOST_BYTES} bytes of schemas")));
            }
            all.push(event_type);
        }
        Ok(all)
    }

    fn follow<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().and_then(|target| self.0.pointer(target.strip_prefix('#')?)).unwrap_or(value)
    }

    fn event_type(&self, key: &str, operation: &Value) -> Result<EventType> {
        if !operation.is_object() {
            return Err(invalid(format!("the webhook `{key}` has no `post`")));
        }
        let text = |field: &str| operation[field].as_str().map(str::to_owned);
        let mut names = [key.to_owned()].into_iter().chain(text("operationId"));
        let name = names.find(|name| check_names("name", [name], b"").is_ok());
        let content = &self.follow(&operation["requestBody"])["content"]["application/json"];
        let schema = self.schema(content)?.map(|schema| to_raw_value(&schema)).transpose().map_err(Error::internal)?;
        let flags = operation["x-svix-feature-flags"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&operation["x-svix-feature-flag"]]);
        Ok(EventType {
            name: name
                .ok_or_else(|| invalid(format!("`{key}` cannot name an event type, and nor can its `operationId`")))?,
            description: text("description").or_else(|| text("summary")).unwrap_or_default(),
            group: text("x-svix-group-name"),
            deprecated: operation["deprecated"] == true,
            schemas: schema.map(|schema| ("1".to_owned(), schema)).into_iter().collect(),
            feature_flags: flags.filter_map(Value::as_str).map(str::to_owned).collect(),
            ..EventType::default()
        })
    }

    /// One that stands alone: with its examples, and with the shared schemas that it refers to as its `definitions`.
    fn schema(&self, content: &Value) -> Result<Option<Value>> {
        let mut schema = self.follow(&content["schema"]).clone();
        if !schema.is_object() {
            return Ok(None);
        }
        let (mut wanted, mut definitions) = (Vec::new(), Map::new());
        point_inwards(&mut schema, &mut wanted);
        while let Some(name) = wanted.pop() {
            if !definitions.contains_key(&name) {
                let shared = self.0["components"]["schemas"].get(&name).cloned();
                let mut shared =
                    shared.ok_or_else(|| invalid(format!("refers to the schema `{name}`, which it lacks")))?;
                point_inwards(&mut shared, &mut wanted);
                definitions.insert(name, shared);
            }
        }
        if !definitions.is_empty() {
            definitions.extend(schema["definitions"].as_object().cloned().unwrap_or_default());
            schema["definitions"] = definitions.into();
        }
        let named =
            content["examples"].as_object().into_iter().flat_map(Map::values).map(|it| &self.follow(it)["value"]);
        let examples: Vec<&Value> = named.chain([&content["example"]]).filter(|example| !example.is_null()).collect();
        if !examples.is_empty() {
            schema["examples"] = json!(examples);
        }
        Ok(Some(schema))
    }
}

fn point_inwards(value: &mut Value, wanted: &mut Vec<String>) {
    if let Some(Value::String(target)) = value.get_mut("$ref")
        && let Some(rest) = target.strip_prefix(SHARED_SCHEMAS)
    {
        wanted.extend(rest.split('/').next().map(str::to_owned));
        *target = format!("#/definitions/{rest}");
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|inner| point_inwards(inner, wanted)),
        Value::Array(items) => items.iter_mut().for_each(|inner| point_inwards(inner, wanted)),
        _ => {}
    }
}
