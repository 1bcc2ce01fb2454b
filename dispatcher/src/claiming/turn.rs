//! What a lane asks of a claim, and what it gets.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::{Attempt, Ending, EndpointId, Time};
use hookhaul_shared::store::transitions::{Answer, Ask, Claim, Claimed, Delivery};
use tokio::time::Instant;

use crate::leases::{HeldLease, Leases};
use crate::sending::Webhook;
use crate::slots::Load;
use crate::target::Target;

/// An attempt must see every edit older than this, so a claim that is older goes back unsent.
pub const FRESH_FOR: Duration = Duration::from_secs(1);

/// A lane's turn to claim: what it may take, and afterwards what it got.
pub struct Turn {
    pub endpoint: EndpointId,
    /// None until it is loaded, and again once it is stale.
    pub target: Option<Arc<Target>>,
    pub grant: Load,
    /// Where the next claim should start. None once nothing more can be claimed.
    pub due_from: Option<Time>,
    /// The lane's attempts that are over, but not yet recorded.
    pub answers: Vec<Answer>,
    pub jobs: Vec<Job>,
    /// The size of a payload that the grant was too small for.
    pub too_big: Option<usize>,
    pub paused_until: Option<Instant>,
}

pub struct Job {
    pub delivery: Delivery,
    pub lease: HeldLease,
    /// Or else why there is nothing to send.
    pub webhook: Result<Arc<Webhook>, Ending>,
    pub start_by: Instant,
    /// Where a rate limit counted it.
    pub counted_at: Option<i64>,
    /// Set if it has been delivered, and only that is left to record.
    pub unrecorded: Option<Box<Attempt>>,
}

impl Turn {
    pub fn new(
        endpoint: EndpointId,
        target: Option<Arc<Target>>,
        grant: Load,
        due_from: Time,
        answers: Vec<Answer>,
    ) -> Self {
        Self {
            endpoint,
            target,
            grant,
            due_from: Some(due_from),
            answers,
            jobs: Vec::new(),
            too_big: None,
            paused_until: None,
        }
    }

    /// A target that is not sendable asks for nothing, but still learns if it has changed.
    pub(super) fn ask(&self) -> Option<Ask> {
        let target = self.target.as_ref()?;
        Some(Ask {
            endpoint: target.id,
            app: target.app,
            config_version: target.config_version,
            due_from: self.due_from?,
            slots: if target.sendable { self.grant.slots as i32 } else { 0 },
            bytes: self.grant.bytes as i64,
        })
    }

    pub(super) fn is_limited(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.has_limits_to_keep())
    }
}

/// Hands each turn its part of a claim, and moves its cursor.
pub fn distribute(leases: &Leases, claim: Claim, turns: &mut [&mut Turn], start_by: impl Fn(&Turn) -> Instant) {
    let Claim { mut claimed, mut contents, stale, too_big, counted_at, mut unrecorded } = claim;
    let mut turns: HashMap<EndpointId, &mut Turn> = turns.iter_mut().map(|turn| (turn.endpoint, &mut **turn)).collect();
    let mut webhooks = HashMap::new();
    let now = Instant::now();
    claimed.sort_unstable_by_key(|claimed| (claimed.due_at, claimed.delivery.id));
    for Claimed { delivery, lease, due_at } in claimed {
        let Some(turn) = turns.get_mut(&delivery.endpoint_id) else { continue };
        let event = delivery.id.event();
        let webhook = webhooks.entry(event).or_insert_with(|| {
            let mut content = contents.remove(&event).unwrap_or_default();
            let payload = content.take_payload(event)?;
            Ok(Arc::new(Webhook::new(event.to_string(), &delivery.event_name, event.time(), &payload, content)))
        });
        let lease = leases.hold(lease, Ticket { endpoint: delivery.endpoint_id, due_at }, now);
        turn.due_from = Some(due_at);
        let (start_by, unrecorded) = (start_by(turn), unrecorded.remove(&delivery.id).map(Box::new));
        let counted_at = counted_at.get(&turn.endpoint).copied();
        turn.jobs.push(Job { delivery, lease, webhook: webhook.clone(), start_by, counted_at, unrecorded });
    }
    for (endpoint, turn) in turns {
        turn.too_big = too_big.get(&endpoint).map(|bytes| *bytes as usize);
        if stale.contains(&endpoint) {
            turn.target = None;
        } else if turn.jobs.len() < turn.grant.slots && turn.too_big.is_none() {
            turn.due_from = None;
        }
    }
}
