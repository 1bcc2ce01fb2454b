//! The messages of one queue, and their acknowledgements.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::error::Result;
use super::frame::Outgoing;
use super::incoming::Delivery;
use super::method::{self, method};
use super::state::State;

pub struct Consumer {
    state: Arc<State>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
    /// The tags that were handed out and are not yet settled.
    unsettled: BTreeSet<u64>,
}

impl Consumer {
    pub(super) fn new(state: Arc<State>, deliveries: mpsc::UnboundedReceiver<Delivery>) -> Self {
        Self { state, deliveries, unsettled: BTreeSet::new() }
    }

    /// Waits for a message, and gives all that have arrived. Cancelling the wait loses none.
    pub async fn batch(&mut self) -> Result<Vec<Delivery>> {
        let mut batch = Vec::new();
        if self.deliveries.recv_many(&mut batch, usize::MAX).await == 0 {
            return Err(self.state.failure());
        }
        // What came on a connection that has since ended is going to somebody else.
        self.state.with(|_| ())?;
        self.unsettled.extend(batch.iter().map(|delivery| delivery.tag));
        Ok(batch)
    }

    /// Acknowledges just these, in any order. One frame does for all that no unsettled message precedes.
    pub fn ack(&mut self, tags: impl IntoIterator<Item = u64>) -> Result<()> {
        let settled: Vec<u64> = tags.into_iter().filter(|tag| self.unsettled.remove(tag)).collect();
        let oldest = self.unsettled.first().copied().unwrap_or(u64::MAX);
        let together = settled.iter().filter(|tag| **tag < oldest).max().map(|tag| (tag, true));
        let alone = settled.iter().filter(|tag| **tag > oldest).map(|tag| (tag, false));
        together.into_iter().chain(alone).try_for_each(|(tag, multiple)| self.settle(method::ACK, *tag, multiple))
    }

    /// Has the broker move the message to its queue's dead-letter exchange.
    pub fn dead_letter(&mut self, tag: u64) -> Result<()> {
        self.unsettled.remove(&tag);
        self.settle(method::REJECT, tag, false)
    }

    fn settle(&self, how: method::Id, tag: u64, flag: bool) -> Result<()> {
        let outgoing = Outgoing::of(method(how).u64(tag).u8(flag.into()))?;
        self.state.with(|waiting| waiting.send(outgoing))
    }
}
