//! Subscriptions name an event, `prefix.*` at any depth, or `*`, and may narrow that by a filter.

use std::collections::{BTreeMap, HashMap};

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{check_event_name, check_json};
use hookhaul_shared::model::{EventDefinition, Subscription};
use serde_json::value::RawValue;

use super::filter::Filter;
use super::schema::first_unknown_path;
use super::value::Encoded;
use crate::workers::Slices;

const MOST_FILTER_BYTES: usize = 8 << 10;

/// Checks it against the app's catalog, and gives it the form in which it is stored.
pub fn settle_subscription(subscription: &mut Subscription, catalog: &[EventDefinition]) -> Result<()> {
    if subscription.event_name != "*" {
        let name = subscription.event_name.strip_suffix(".*").unwrap_or(&subscription.event_name);
        if name.contains('*') {
            let problem = "may have `*` only alone or after its last dot, as in `invoice.*`";
            return Err(Error::invalid("event_name", problem));
        }
        check_event_name("event_name", name)?;
    }
    let rules = RawValue::from_string(subscription.rules().to_owned()).map_err(Error::internal)?;
    check_json("filter_rules", &rules, MOST_FILTER_BYTES)
        .map_err(|error| Error { code: Code::InvalidRequest, ..error })?;
    Filter::parse(rules.get()).map_err(|problem| Error::invalid("filter_rules", problem))?;
    if let Some(path) = first_unknown_path(subscription, catalog) {
        return Err(Error::invalid("filter_rules", format!("`{path}` is not a field in the event's schema")));
    }
    subscription.filter_rules = Some(rules);
    Ok(())
}

/// The subscriptions of all an app's endpoints, by pattern, so that matching costs as much as the
/// matches and no more.
#[derive(Default)]
pub struct Subscriptions {
    by_pattern: HashMap<String, Vec<(usize, Filter)>>,
    /// A rough size in memory.
    pub bytes: usize,
}

impl Subscriptions {
    pub fn add(&mut self, subscriber: usize, subscription: Subscription) -> Result<()> {
        let filter = Filter::parse(subscription.rules()).map_err(Error::internal)?;
        let is_new = !self.by_pattern.contains_key(&subscription.event_name);
        self.bytes += 48 + filter.bytes() + if is_new { 192 + subscription.event_name.len() } else { 0 };
        self.by_pattern.entry(subscription.event_name).or_default().push((subscriber, filter));
        Ok(())
    }

    /// Each subscriber to the event, and whether any of its filters passes. What is not JSON passes none.
    pub fn matching(&self, name: &str, json: Option<&[u8]>, slices: &mut Slices) -> Result<BTreeMap<usize, bool>> {
        let of = |pattern: &str| self.by_pattern.get(pattern);
        let wildcards = name.match_indices('.').filter_map(|(dot, _)| of(&[&name[..=dot], "*"].concat()));
        let (mut matches, mut parsed) = (BTreeMap::new(), None);
        for (subscriber, filter) in wildcards.chain(of(name)).chain(of("*")).flatten() {
            let passes = matches.entry(*subscriber).or_insert(false);
            *passes |= filter.passes_everything();
            if let Some(payload) = json.filter(|_| !*passes) {
                slices.proceed_with(payload.len())?;
                let parse = || Encoded::parse(&String::from_utf8_lossy(payload)).unwrap_or_default();
                *passes = filter.passes(parsed.get_or_insert_with(parse));
            }
        }
        Ok(matches)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn covers(pattern: &str, name: &str) -> bool {
        pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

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
                subscriptions.add(subscriber, Subscription { event_name, filter_rules }).unwrap();
            }
            prop_assert_eq!(subscriptions.matching(&name, Some(br#"{"yes":true}"#), &mut Slices::unhurried()).unwrap(), expected);
        }
    }
}
