use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::json::misfit;
use crate::error::{Error, Result};

/// A query string or a form. An empty value is no value, as a form sends it.
pub fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()).collect();
    if let Some((name, _)) = pairs.iter().find(|(_, value)| value.contains('\0')) {
        return Err(Error::invalid(name, "must not contain a NUL character"));
    }
    let cleaned = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(cleaned.as_bytes())).map_err(|error| {
        misfit(Some(error.path().to_string()).filter(|path| path != "."), "query", &error.inner().to_string())
    })
}
