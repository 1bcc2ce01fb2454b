//! What it takes to call a route: a key of which scope, and a request to start from.

use hookhaul_api::native::openapi::DOCUMENT;
use serde_json::{Value, json};

use super::{items, members};

fn is_open(operation: &Value) -> bool {
    operation.get("security").is_some()
}

/// The portal's tests try each route with a key of each scope, and fail if this is not what they find.
pub fn scopes(method: &str, path: &str, operation: &Value) -> &'static str {
    let ends_in = |last: &[&str]| last.iter().any(|last| path.ends_with(last));
    match method {
        _ if is_open(operation) => "none",
        _ if path.contains("/trigger") || path.contains("/broadcast") => "publish or admin",
        _ if ends_in(&["/poll"]) => "the endpoint's poll token, or admin",
        "get" if !ends_in(&["/keys", "/history"]) => "read, support or admin",
        "post" if ends_in(&["/test", "/retry", "/replay", "/cancel", "/recover"]) => "support or admin",
        _ => "admin",
    }
}

/// Each part of the path that varies is a variable of the shell.
pub fn curl(method: &str, path: &str, operation: &Value) -> String {
    let variable = |part: &str| match part.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
        Some(name) => format!("${}", name.to_uppercase()),
        None => part.to_owned(),
    };
    let needed = items(&operation["parameters"]).filter(|it| it["in"] == "query" && it["required"] == true);
    let query: Vec<String> =
        needed.filter_map(|it| it["name"].as_str()).map(|name| format!("{name}=${}", name.to_uppercase())).collect();
    let path = path.split('/').map(variable).collect::<Vec<_>>().join("/");
    let address = if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) };
    let body = operation["requestBody"]["content"]["application/json"].get("schema").map(example);
    let lines = [
        Some(format!("curl -X {} \"$HOOKHAUL_URL{address}\"", method.to_uppercase())),
        (!is_open(operation)).then(|| "-H \"authorization: Bearer $HOOKHAUL_API_KEY\"".to_owned()),
        body.map(|body| format!("--json '{}'", body.to_string().replace('\'', r"'\''"))),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join(" \\\n  ")
}

/// The document's own, or else one with the fields that are required or have an example.
fn example(schema: &Value) -> Value {
    let named = schema["$ref"].as_str().and_then(|path| DOCUMENT.pointer(path.strip_prefix('#')?));
    let choice = items(&schema["oneOf"]).find(|choice| choice["type"] != "null");
    if let Some(given) = schema.get("example").or(schema["enum"].get(0)) {
        return given.clone();
    } else if let Some(other) = named.or(choice) {
        return example(other);
    }
    let is_shown = |(name, field): &(&String, &Value)| {
        field.get("example").is_some() || items(&schema["required"]).any(|required| required == *name)
    };
    match schema["type"].as_str() {
        Some("array") => json!([example(&schema["items"])]),
        Some("string") => json!("example"),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        _ => Value::Object(
            members(&schema["properties"])
                .filter(is_shown)
                .map(|(name, field)| (name.clone(), example(field)))
                .collect(),
        ),
    }
}
