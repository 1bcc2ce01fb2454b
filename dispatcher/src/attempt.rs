//! One claimed delivery, from its lease to its outcome.

use std::pin::pin;
use std::sync::Arc;

use hookhaul_shared::model::Ending;
use hookhaul_shared::retry::{RetryPolicy, Step};
use hookhaul_shared::store::transitions::{Delivery, Next, Settlement};
use tokio::time::{Instant, timeout};

use crate::Dispatcher;
use crate::claiming::Job;
use crate::lanes::{Flight, Pace, SLOW};
use crate::metrics::METRICS;
use crate::recorder::Outcome;
use crate::sender::{Occasion, Sent, Webhook};
use crate::target::Target;

pub async fn run(dispatcher: Arc<Dispatcher>, target: Arc<Target>, job: Job, mut flight: Flight) {
    let Job { mut delivery, lease, webhook, start_by } = job;
    let settlement = match webhook {
        None => Some(Settlement { delivery, attempt: None, next: Next::End(Ending::event_erased()) }),
        Some(_) if Instant::now() > start_by => {
            flight.pace = Pace::Late;
            None
        }
        Some(webhook) => {
            let sent = send(&dispatcher, &target, &webhook, &delivery, &mut flight).await;
            delivery.attempt_number += 1;
            delivery.attempts_spent += 1;
            let next = decide(&dispatcher, &target, &delivery, &sent);
            Some(Settlement { delivery, attempt: Some(sent.attempt), next })
        }
    };
    let _ = dispatcher.outcomes.send(Outcome { lease, settlement, _slot: flight.land() });
}

async fn send(
    dispatcher: &Dispatcher,
    target: &Target,
    webhook: &Webhook,
    delivery: &Delivery,
    flight: &mut Flight,
) -> Sent {
    let mut sending = pin!(dispatcher.sender.send(target, webhook, Occasion::Delivery(delivery.id), target.timeout));
    let sent = match timeout(SLOW, &mut sending).await {
        Ok(sent) => sent,
        Err(_) => {
            flight.lag();
            sending.await
        }
    };
    flight.pace = Pace::of(sent.verdict, sent.took >= target.timeout);
    METRICS.attempt_duration.observe(sent.took.as_secs_f64());
    sent
}

fn decide(dispatcher: &Dispatcher, target: &Target, delivery: &Delivery, sent: &Sent) -> Next {
    let delays = &dispatcher.context.settings.retry_delays;
    let policy = RetryPolicy { delays, retry_on: target.retry_on, max_attempts: target.max_attempts };
    let reason =
        || sent.failure.map_or_else(|| format!("HTTP {}", sent.attempt.http_status.unwrap_or_default()), str::to_owned);
    let (next, counter) = match policy.next_step(sent.verdict, delivery.attempts_spent) {
        Step::Delivered => (Next::End(Ending::Delivered), &METRICS.delivered),
        Step::RetryIn(wait) => (Next::RetryIn(wait), &METRICS.retried),
        Step::Failed => (Next::End(Ending::Failed(reason())), &METRICS.failed),
        Step::Expired => (Next::End(Ending::Expired(reason())), &METRICS.expired),
    };
    counter.inc();

    let (delivery_id, event_id, endpoint_id) = (delivery.id, delivery.id.event(), delivery.endpoint);
    let attempt = delivery.attempt_number;
    if sent.attempt.succeeded() {
        tracing::debug!(%delivery_id, %event_id, %endpoint_id, attempt, "delivered");
    } else {
        let will_retry = matches!(next, Next::RetryIn(_));
        tracing::info!(%delivery_id, %event_id, %endpoint_id, attempt, reason = reason(), will_retry, "attempt failed");
    }
    next
}
