//! The lanes that wait to claim.

use std::collections::VecDeque;

use hookhaul_shared::model::EndpointId;

/// Lanes with limits are claimed apart from those without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Open,
    Limited,
}

/// Lanes that are getting work alternate with the others, so that a flood of held or new ones does not stop them.
#[derive(Default)]
pub struct Queue {
    flowing: VecDeque<EndpointId>,
    others: VecDeque<EndpointId>,
    flowing_is_next: bool,
}

impl Queue {
    pub fn push(&mut self, endpoint: EndpointId, flowing: bool) {
        if flowing { &mut self.flowing } else { &mut self.others }.push_back(endpoint);
    }

    pub fn pop(&mut self) -> Option<EndpointId> {
        self.flowing_is_next = !self.flowing_is_next;
        if self.flowing_is_next {
            self.flowing.pop_front().or_else(|| self.others.pop_front())
        } else {
            self.others.pop_front().or_else(|| self.flowing.pop_front())
        }
    }
}
