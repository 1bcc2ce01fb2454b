//! Subscriptions name an event, `prefix.*` at any depth, or `*`, and may narrow that by a filter.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::EventDefinition;
use super::exact::Exact;
use super::filter::Filter;
use crate::error::{Code, Error, Result};
use crate::input::{check_event_name, check_json};

const MOST_FILTER_BYTES: usize = 8 << 10;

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
    /// Checks it against the app's catalog, and gives it the form in which it is stored.
    pub fn checked(self, catalog: &[EventDefinition]) -> Result<Self> {
        if self.event_name != "*" {
            let name = self.event_name.strip_suffix(".*").unwrap_or(&self.event_name);
            if name.contains('*') {
                return Err(Error::invalid(
                    "event_name",
                    "may have `*` only alone or after its last dot, as in `invoice.*`",
                ));
            }
            check_event_name("event_name", name)?;
        }
        let rules =
            self.filter_rules.map_or_else(|| RawValue::from_string("{}".to_owned()), Ok).map_err(Error::internal)?;
        check_json("filter_rules", &rules, MOST_FILTER_BYTES)
            .map_err(|error| Error { code: Code::InvalidRequest, ..error })?;
        let filter = Filter::parse(rules.get()).map_err(|problem| Error::invalid("filter_rules", problem))?;

        let definition = catalog.iter().find(|definition| definition.name == self.event_name);
        if let Some(path) = definition.and_then(|definition| definition.first_unknown(filter.paths())) {
            return Err(Error::invalid(
                "filter_rules",
                format!("`{}` is not a field in the event's schema", path.join(".")),
            ));
        }
        Ok(Self { filter_rules: Some(rules), ..self })
    }
}

/// The subscriptions of all an app's endpoints, by pattern, so that matching costs as much as the
/// matches and no more.
#[derive(Default)]
pub struct Subscriptions(HashMap<String, Vec<(usize, Filter)>>);

impl Subscriptions {
    pub fn add(&mut self, subscriber: usize, subscription: Subscription) -> Result<()> {
        let filter =
            Filter::parse(subscription.filter_rules.as_deref().map_or("{}", RawValue::get)).map_err(Error::internal)?;
        self.0.entry(subscription.event_name).or_default().push((subscriber, filter));
        Ok(())
    }

    /// Each subscriber to the event, and whether any of its filters passes.
    pub fn matching(&self, name: &str, payload: &[u8]) -> BTreeMap<usize, bool> {
        let parsed = LazyCell::new(|| Exact::parse(&String::from_utf8_lossy(payload)).unwrap_or(Exact::Null));
        let wildcards = name.match_indices('.').filter_map(|(dot, _)| self.0.get(&[&name[..=dot], "*"].concat()));
        let mut matches = BTreeMap::new();
        for (subscriber, filter) in wildcards.chain(self.0.get(name)).chain(self.0.get("*")).flatten() {
            let passes = matches.entry(*subscriber).or_insert(false);
            *passes = *passes || filter.passes_everything() || filter.passes(&parsed);
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn covers(pattern: &str, name: &str) -> bool {
        pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_subscriber_matches_once_if_any_pattern_covers_the_name(
            all in prop::collection::vec((0..4usize, r"\*|[ab]{1,2}(\.[ab]){0,2}(\.\*)?", any::<bool>()), 0..12),
            name in r"[ab]{1,2}(\.[ab]){0,3}",
        ) {
            let (mut subscriptions, mut expected) = (Subscriptions::default(), BTreeMap::new());
            for (subscriber, event_name, passes) in all {
                if covers(&event_name, &name) {
                    *expected.entry(subscriber).or_default() |= passes;
                }
                let filter_rules = RawValue::from_string(format!(r#"{{"yes":{passes}}}"#)).ok();
                subscriptions.add(subscriber, Subscription { event_name, filter_rules }.checked(&[]).unwrap()).unwrap();
            }
            prop_assert_eq!(subscriptions.matching(&name, br#"{"yes":true}"#), expected);
        }
    }
}
