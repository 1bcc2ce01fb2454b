//! Guards through which an attempt reports to its lane. They report when dropped, so not even a
//! panic can leak a slot.

use hookhaul_shared::model::EndpointId;
use tokio::sync::mpsc::UnboundedSender;

use super::Pace;

pub enum Report {
    Lagging(EndpointId),
    Landed { endpoint: EndpointId, bytes: usize, pace: Pace, lagged: bool },
    Recorded(EndpointId),
}

/// An attempt's place in its lane, until the receiver is done with it.
pub struct Flight {
    pub pace: Pace,
    endpoint: EndpointId,
    bytes: usize,
    lagged: bool,
    reports: UnboundedSender<Report>,
    slot: Option<Slot>,
}

/// An attempt's place in the dispatcher, until its outcome is recorded.
pub struct Slot {
    endpoint: EndpointId,
    reports: UnboundedSender<Report>,
}

impl Flight {
    pub(super) fn new(endpoint: EndpointId, bytes: usize, reports: &UnboundedSender<Report>) -> Self {
        let slot = Some(Slot { endpoint, reports: reports.clone() });
        Self { pace: Pace::Unknown, endpoint, bytes, lagged: false, reports: reports.clone(), slot }
    }

    pub fn lag(&mut self) {
        self.lagged = true;
        let _ = self.reports.send(Report::Lagging(self.endpoint));
    }

    pub fn land(mut self) -> Option<Slot> {
        self.slot.take()
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let Self { endpoint, bytes, pace, lagged, .. } = *self;
        let _ = self.reports.send(Report::Landed { endpoint, bytes, pace, lagged });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.reports.send(Report::Recorded(self.endpoint));
    }
}
