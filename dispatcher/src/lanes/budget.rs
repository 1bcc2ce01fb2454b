//! How slots and bytes are shared, so that no set of endpoints can use up what another needs.
//!
//! - A quick lane never holds more than it leaves free.
//! - All other lanes together hold at most half, in equal shares.
//! - Beyond both, an idle lane gets one slot from a reserve; the quicker it is known to be, the deeper
//!   into the reserve it may reach.

use crate::slots::Load;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speed {
    Quick,
    /// Yet to answer.
    New,
    Slow,
}

/// What the budget needs to know of a lane.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    pub speed: Speed,
    pub held: Load,
}

#[derive(Debug)]
pub struct Budget {
    capacity: Load,
    pub used: Load,
    /// What lanes that are not quick hold, and how many of them hold anything.
    used_slowly: Load,
    slow_lanes: usize,
}

impl Budget {
    pub fn new(capacity: Load) -> Self {
        Self { capacity, used: Load::default(), used_slowly: Load::default(), slow_lanes: 0 }
    }

    pub fn add(&mut self, Share { speed, held }: Share) {
        self.used += held;
        if speed != Speed::Quick && held.slots > 0 {
            self.used_slowly += held;
            self.slow_lanes += 1;
        }
    }

    pub fn remove(&mut self, Share { speed, held }: Share) {
        self.used -= held;
        if speed != Speed::Quick && held.slots > 0 {
            self.used_slowly -= held;
            self.slow_lanes -= 1;
        }
    }

    /// How much of `wanted` the lane may take now. A grant has room for at least one payload of `payload_bytes`.
    pub fn grant(&self, lane: Share, wanted: Load, payload_bytes: usize) -> Option<Load> {
        let fair = Load {
            slots: wanted.slots.min(self.fair_share(lane, |load| load.slots)),
            bytes: wanted.bytes.min(self.fair_share(lane, |load| load.bytes)),
        };
        let first = Load { slots: 1, bytes: payload_bytes };
        if fair.slots > 0 && fair.bytes >= payload_bytes {
            Some(fair)
        } else {
            (lane.held.slots == 0 && self.reserve_covers(lane.speed, first)).then_some(first)
        }
    }

    fn fair_share(&self, lane: Share, part: fn(Load) -> usize) -> usize {
        let (capacity, held) = (part(self.capacity), part(lane.held));
        let free = capacity.saturating_sub(part(self.used) + capacity / 8);
        if lane.speed == Speed::Quick {
            return free.saturating_sub(held) / 2;
        }
        let sharers = self.slow_lanes + usize::from(lane.held.slots == 0);
        let left_of_half = (capacity / 2).saturating_sub(part(self.used_slowly));
        free.min(left_of_half).min((capacity / 2 / sharers).saturating_sub(held))
    }

    fn reserve_covers(&self, speed: Speed, first: Load) -> bool {
        let (slots_kept, byte_headroom) = match speed {
            Speed::Quick => (0, 1),
            Speed::New => (self.capacity.slots / 16, 4),
            Speed::Slow => (self.capacity.slots / 4, 16),
        };
        self.used.slots + slots_kept < self.capacity.slots
            && self.used.bytes + first.bytes * byte_headroom <= self.capacity.bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CAPACITY: Load = Load { slots: 256, bytes: 64 << 20 };

    /// Gives a lane all that it can get, and never takes it back.
    fn hang(budget: &mut Budget, speed: Speed, payload_bytes: usize) {
        let mut lane = Share { speed, held: Load::default() };
        while let Some(grant) = budget.grant(lane, Load { slots: 8, bytes: 8 * payload_bytes }, payload_bytes) {
            budget.remove(lane);
            lane.held += grant;
            budget.add(lane);
        }
    }

    fn idle_lane_gets_a_slot(budget: &Budget, speed: Speed) -> bool {
        budget.grant(Share { speed, held: Load::default() }, Load { slots: 8, bytes: 32 << 10 }, 4 << 10).is_some()
    }

    #[test]
    fn one_slow_lane_holds_half_at_most() {
        let mut budget = Budget::new(CAPACITY);
        hang(&mut budget, Speed::Slow, 100);
        assert_eq!(budget.used.slots, CAPACITY.slots / 2);
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn hung_lanes_leave_room_for_better_ones(
            sizes in prop::collection::vec(prop_oneof![4096..8192usize, 4096..=1usize << 20], 1..600),
        ) {
            let mut budget = Budget::new(CAPACITY);
            sizes.iter().for_each(|size| hang(&mut budget, Speed::Slow, *size));
            prop_assert!(idle_lane_gets_a_slot(&budget, Speed::New));
            sizes.iter().for_each(|size| hang(&mut budget, Speed::New, *size));
            prop_assert!(idle_lane_gets_a_slot(&budget, Speed::Quick));
            sizes.iter().for_each(|size| hang(&mut budget, Speed::Quick, *size));
            prop_assert!(budget.used.slots <= CAPACITY.slots && budget.used.bytes <= CAPACITY.bytes);
        }
    }
}
