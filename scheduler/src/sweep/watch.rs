//! The endpoints that the sweep will look at, each from some time on.

use std::collections::{BTreeSet, HashMap};

use hookhaul_shared::model::{EndpointId, Time};

/// About 40 MiB. Past it the one that is held longest makes way, and is left to the round of all endpoints.
const MOST: usize = 400_000;

#[derive(Default)]
pub struct Watch {
    times: HashMap<EndpointId, Time>,
    in_order: BTreeSet<(Time, EndpointId)>,
}

impl Watch {
    pub fn add(&mut self, endpoint: EndpointId, from: Time) {
        self.remove(endpoint);
        self.times.insert(endpoint, from);
        self.in_order.insert((from, endpoint));
        if self.times.len() > MOST
            && let Some((_, last)) = self.in_order.pop_last()
        {
            self.times.remove(&last);
        }
    }

    pub fn add_all(&mut self, endpoints: Vec<EndpointId>, from: Time) {
        endpoints.into_iter().for_each(|endpoint| self.add(endpoint, from));
    }

    pub fn has(&self, endpoint: EndpointId) -> bool {
        self.times.contains_key(&endpoint)
    }

    pub fn remove(&mut self, endpoint: EndpointId) {
        if let Some(from) = self.times.remove(&endpoint) {
            self.in_order.remove(&(from, endpoint));
        }
    }

    /// They stay, so that none is lost if looking at them fails.
    pub fn due(&self, now: Time) -> Vec<EndpointId> {
        self.in_order.range(..=(now, EndpointId::MAX)).map(|(_, endpoint)| *endpoint).collect()
    }
}
