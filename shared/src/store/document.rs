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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    use crate::model::{AppSpec, EndpointSpec};

    fn json() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-2..9).prop_map(Value::from),
            r"\PC{0,4}|[0-9]{1,22}[smhd]".prop_map(Value::from),
        ];
        scalar.prop_recursive(2, 8, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map("[a-z]{1,2}", inner, 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn what_a_later_release_added_is_written_back(added in prop::collection::btree_map("later_[a-z]{1,4}", json(), 0..4)) {
            let (mut app, mut endpoint) = (Document::of(&AppSpec::default(), []), Document::of(&EndpointSpec::default(), []));
            app.0.extend(added.clone());
            endpoint.0.extend(added);
            prop_assert_eq!(Document::of(&app.clone().read::<AppSpec>("it").unwrap(), []).0, app.0);
            prop_assert_eq!(Document::of(&endpoint.clone().read::<EndpointSpec>("it").unwrap(), []).0, endpoint.0);
        }

        #[test]
        fn a_damaged_field_names_its_owner_or_reads_the_same_each_time(field: prop::sample::Index, value in json()) {
            let mut document = Document::of(&EndpointSpec::default(), ["retry_delays", "batch", "type", "channels"].map(String::from));
            let field = field.get(&Vec::from_iter(document.0.keys().cloned())).clone();
            document.0.insert(field, value);
            match document.read::<EndpointSpec>("ep_1") {
                Ok(spec) => prop_assert_eq!(json!(Document::of(&spec, []).read::<EndpointSpec>("ep_1").unwrap()), json!(spec)),
                Err(error) => prop_assert!(error.to_string().contains("the settings of ep_1")),
            }
        }
    }
}
