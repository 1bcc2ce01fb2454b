//! An app's or an endpoint's spec as it is stored. A release adds fields to it freely, since the one before keeps
//! those that it does not know. The version rises only when a field changes its meaning.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio_postgres::types::Json;

use super::failure::{Result, StoreError};

const VERSION: u64 = 1;

/// Stands for an option that is kept among the secrets, so that the document names all that are in use.
fn sealed() -> Value {
    json!({ "sealed": true })
}

#[derive(Debug, Clone)]
pub struct Document(Map<String, Value>);

crate::stored_as!(Document, Json<Map<String, Value>>, |document| Json(&document.0), |json| Document(json.0));

impl Document {
    pub fn of(spec: &impl Serialize, sealed_options: impl IntoIterator<Item = String>) -> Self {
        let mut fields = json!(spec).as_object().cloned().unwrap_or_default();
        fields.extend(sealed_options.into_iter().map(|option| (option, sealed())));
        fields.insert("version".to_owned(), VERSION.into());
        Self(fields)
    }

    /// `owner` is named if that fails.
    pub fn read<T: DeserializeOwned>(mut self, owner: impl Display) -> Result<T> {
        let unreadable = |cause: String| StoreError::Unreadable(format!("the settings of {owner}: {cause}"));
        let version = self.0.remove("version").unwrap_or_default();
        if version != VERSION {
            return Err(unreadable(format!("they are of version {version}, and this release reads {VERSION}")));
        }
        self.0.retain(|_, value| *value != sealed());
        serde_json::from_value(self.0.into()).map_err(|error| unreadable(error.to_string()))
    }
}
