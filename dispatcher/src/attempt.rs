//! One request, from the leases of its deliveries to their outcomes. Only a batch has more than one.

use std::cell::LazyCell;
use std::pin::pin;
use std::sync::Arc;

use hookhaul_shared::model::{Ending, OrderBy};
use hookhaul_shared::retry::{RetryPolicy, Step};
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::transitions::{Answer, Delivery, Next, Settlement, Success};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout};

use crate::claiming::Job;
use crate::metrics::METRICS;
use crate::recorder::{Outcome, Part};
use crate::sending::{Parcel, Purpose, Sender, Sent};
use crate::slots::{Feedback, LaneSlot, SLOW};
use crate::spans::Spans;
use crate::target::Target;

pub struct Attempter {
    pub settings: Arc<Settings>,
    pub sender: Arc<Sender>,
    pub outcomes: UnboundedSender<Outcome>,
}

impl Attempter {
    pub async fn run(self: Arc<Self>, target: Arc<Target>, jobs: Vec<Job>, mut slot: LaneSlot) {
        let Some(&Job { start_by, counted_at, .. }) = jobs.first() else { return };
        let is_late = Instant::now() > start_by;
        let sent = if is_late { Vec::new() } else { self.send(&target, &jobs, &mut slot).await };
        let parts = self.settle(&target, jobs, sent);
        if parts.iter().any(|part| part.settlement.is_none()) {
            slot.feedback = Feedback::Late;
        }

        let limits = target.limits;
        if let Some(Part { lease, settlement }) = parts.first().filter(|_| limits.concurrency().is_some()) {
            let goes_one_by_one = limits.ordered && limits.order_by == OrderBy::Endpoint && limits.batch.is_none();
            let delivered = settlement.as_ref().filter(|_| goes_one_by_one).and_then(Success::of).map(Box::new);
            slot.answer = Some(Answer { lease: lease.lease, delivered });
        }
        let disable_after = target.policy.auto_disable_after.unwrap_or(self.settings.auto_disable_after);
        // A batch's outcomes are large, so it keeps its share of the memory until they are recorded.
        let (_slot, _lane_slot) =
            if limits.batch.is_some() { (None, Some(Box::new(slot))) } else { (slot.finish(), None) };
        let _ = self.outcomes.send(Outcome {
            parts,
            counted_at,
            disable_after,
            is_awaited: limits.any(),
            _slot,
            _lane_slot,
        });
    }

    /// Gives one for each job that has something to send.
    async fn send(&self, target: &Target, jobs: &[Job], slot: &mut LaneSlot) -> Vec<Option<Sent>> {
        let (mut parcels, mut spans) = (Vec::with_capacity(jobs.len()), Spans::default());
        for job in jobs.iter().filter(|job| job.unrecorded.is_none()) {
            let Ok(webhook) = job.webhook.as_deref() else { continue };
            spans.start(parcels.len(), &job.delivery, webhook.traceparent.as_deref());
            parcels.push(Parcel::new(webhook, Purpose::Delivery(job.delivery.id)));
        }
        if self.settings.propagate_traces {
            spans.pass_on(&mut parcels);
        }
        let mut sending = pin!(self.sender.send(&target.stages, &parcels, target.policy.timeout()));
        let sent = match timeout(SLOW, &mut sending).await {
            Ok(sent) => sent,
            Err(_) => {
                slot.report_lagging();
                sending.await
            }
        };
        spans.end(&sent);
        // One without a URL got no further than its script.
        if let Some(request) = sent.iter().flatten().find(|sent| sent.attempt.url.is_some()) {
            slot.feedback = Feedback::of(request.verdict, request.took >= target.policy.timeout());
            METRICS.attempt_duration.observe(request.took.as_secs_f64());
        }
        sent
    }

    fn settle(&self, target: &Target, jobs: Vec<Job>, sent: Vec<Option<Sent>>) -> Vec<Part> {
        // One draw for all, so that a batch that failed is due again as a whole.
        let luck = LazyCell::new(|| f64::from(i16::from_le_bytes(random_bytes())) / -f64::from(i16::MIN));
        let mut sent = sent.into_iter();
        let settle = |Job { mut delivery, lease, webhook, unrecorded, .. }| {
            let outcome = match (webhook, unrecorded) {
                (Err(ending), _) => Some((None, Next::End(ending))),
                (Ok(_), Some(attempt)) => {
                    delivery.attempt_number += 1;
                    METRICS.delivered.inc();
                    Some((Some(*attempt), Next::End(Ending::Delivered)))
                }
                (Ok(_), None) => sent.next().map(|sent| {
                    let Some(sent) = sent else { return (None, Next::End(Ending::cancelled())) };
                    delivery.attempt_number += 1;
                    delivery.attempts_spent += 1;
                    let next = decide(&self.settings, target, &delivery, &sent, || *luck);
                    (Some(sent.attempt), next)
                }),
            };
            Part { lease, settlement: outcome.map(|(attempt, next)| Settlement { delivery, attempt, next }) }
        };
        jobs.into_iter().map(settle).collect()
    }
}

fn decide(settings: &Settings, target: &Target, delivery: &Delivery, sent: &Sent, luck: impl FnOnce() -> f64) -> Next {
    let policy = RetryPolicy::new(&target.policy, &settings.retry_delays);
    let reason =
        || sent.failure.map_or_else(|| format!("HTTP {}", sent.attempt.http_status.unwrap_or_default()), str::to_owned);
    let (next, counter) = match policy.next_step(sent.verdict, delivery.attempts_spent, luck) {
        Step::Delivered => (Next::End(Ending::Delivered), &METRICS.delivered),
        Step::RetryIn(wait) => (Next::RetryIn(wait), &METRICS.retried),
        Step::Failed => (Next::End(Ending::Failed(reason())), &METRICS.failed),
        Step::Expired => (Next::End(Ending::Expired(reason())), &METRICS.expired),
    };
    counter.inc();

    let (delivery_id, event_id, endpoint_id) = (delivery.id, delivery.id.event(), delivery.endpoint_id);
    let attempt = delivery.attempt_number;
    if sent.attempt.succeeded() {
        tracing::debug!(%delivery_id, %event_id, %endpoint_id, attempt, "delivered");
    } else {
        let will_retry = matches!(next, Next::RetryIn(_));
        tracing::info!(%delivery_id, %event_id, %endpoint_id, attempt, reason = reason(), will_retry, "attempt failed");
    }
    next
}
