use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    /// An event's name, `invoice.*` or `*`.
    #[schema(example = "invoice.*")]
    pub event_name: String,
    /// Tested against the payload.
    #[schema(value_type = Option<Object>, example = json!({"amount": {"$gte": 1000}}))]
    pub filter_rules: Option<Box<RawValue>>,
}

impl Subscription {
    /// As they were written.
    pub fn rules(&self) -> &str {
        self.filter_rules.as_deref().map_or("{}", RawValue::get)
    }
}

impl PartialEq for Subscription {
    fn eq(&self, other: &Self) -> bool {
        (&self.event_name, self.rules()) == (&other.event_name, other.rules())
    }
}
