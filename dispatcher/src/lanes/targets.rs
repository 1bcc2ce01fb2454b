//! The endpoints that were used last, ready to send to, within a number of bytes.

use std::collections::HashMap;
use std::sync::Arc;

use hookhaul_shared::model::EndpointId;

use crate::target::Target;

const BYTES_PER_GENERATION: usize = 20 << 20;

/// Two generations: what is used joins the young one, and when that is full the old one is dropped.
#[derive(Default)]
pub struct Targets {
    young: HashMap<EndpointId, Arc<Target>>,
    young_bytes: usize,
    old: HashMap<EndpointId, Arc<Target>>,
}

impl Targets {
    /// For a turn, which gives it back unless it is stale.
    pub fn take(&mut self, endpoint: EndpointId) -> Option<Arc<Target>> {
        let young = self.young.remove(&endpoint).inspect(|target| self.young_bytes -= target.bytes);
        young.or_else(|| self.old.remove(&endpoint))
    }

    pub fn keep(&mut self, target: Arc<Target>) {
        if self.young_bytes + target.bytes > BYTES_PER_GENERATION {
            self.age();
        }
        self.young_bytes += target.bytes;
        self.young.insert(target.id, target);
    }

    pub fn age(&mut self) {
        self.old = std::mem::take(&mut self.young);
        self.young_bytes = 0;
    }
}
