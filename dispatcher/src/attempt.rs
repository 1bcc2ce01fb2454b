//! One claimed delivery, from its lease to its outcome.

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
use crate::recorder::Outcome;
use crate::sending::{Purpose, Sender, Sent, Webhook};
use crate::slots::{Feedback, LaneSlot, SLOW};
use crate::target::Target;

pub struct Attempter {
    pub settings: Arc<Settings>,
    pub sender: Arc<Sender>,
    pub outcomes: UnboundedSender<Outcome>,
}

impl Attempter {
    pub async fn run(self: Arc<Self>, target: Arc<Target>, job: Job, mut slot: LaneSlot) {
        let Job { mut delivery, lease, webhook, start_by, counted_at, unrecorded } = job;
        let settlement = match webhook {
            Err(ending) => Some(Settlement { delivery, attempt: None, next: Next::End(ending) }),
            Ok(_) if unrecorded.is_some() => {
                delivery.attempt_number += 1;
                METRICS.delivered.inc();
                Some(Settlement {
                    delivery,
                    attempt: unrecorded.map(|attempt| *attempt),
                    next: Next::End(Ending::Delivered),
                })
            }
            Ok(_) if Instant::now() > start_by => {
                slot.feedback = Feedback::Late;
                None
            }
            Ok(webhook) => {
                let sent = self.send(&target, &webhook, &delivery, &mut slot).await;
                delivery.attempt_number += 1;
                delivery.attempts_spent += 1;
                let next = decide(&self.settings, &target, &delivery, &sent);
                Some(Settlement { delivery, attempt: Some(sent.attempt), next })
            }
        };
        if target.limits.concurrency().is_some() {
            let delivered = settlement
                .as_ref()
                .filter(|_| target.limits.ordered && target.limits.order_by == OrderBy::Endpoint)
                .and_then(Success::of)
                .map(Box::new);
            slot.answer = Some(Answer { lease: lease.lease, delivered });
        }
        let disable_after = target.policy.auto_disable_after.unwrap_or(self.settings.auto_disable_after);
        let _ = self.outcomes.send(Outcome { lease, settlement, counted_at, disable_after, _slot: slot.finish() });
    }

    async fn send(&self, target: &Target, webhook: &Webhook, delivery: &Delivery, slot: &mut LaneSlot) -> Sent {
        let mut sending =
            pin!(self.sender.send(&target.stages, webhook, Purpose::Delivery(delivery.id), target.policy.timeout()));
        let sent = match timeout(SLOW, &mut sending).await {
            Ok(sent) => sent,
            Err(_) => {
                slot.report_lagging();
                sending.await
            }
        };
        slot.feedback = Feedback::of(sent.verdict, sent.took >= target.policy.timeout());
        METRICS.attempt_duration.observe(sent.took.as_secs_f64());
        sent
    }
}

fn decide(settings: &Settings, target: &Target, delivery: &Delivery, sent: &Sent) -> Next {
    let policy = RetryPolicy::new(&target.policy, &settings.retry_delays);
    let luck = || f64::from(i16::from_le_bytes(random_bytes())) / -f64::from(i16::MIN);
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
