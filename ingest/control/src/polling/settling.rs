//! The outcome of a poll: its events are acknowledged, or their time passes and they return to their place in line.

use std::time::Duration;

use hookhaul_shared::advice::NOT_ACKNOWLEDGED;
use hookhaul_shared::model::{Attempt, Ending};
use hookhaul_shared::store::transitions::{self, Claimed, Next, Polled, Settlement};
use hookhaul_shared::store::{self, Transaction, health, partitions};

use super::poller::Poller;

impl Poller {
    /// Records what `acknowledged` was the claim of, and whatever has lapsed.
    pub(super) async fn settle(&self, acknowledged: Option<i64>) -> store::Result<()> {
        if acknowledged.is_none()
            && !transitions::any_poll_has_lapsed(&self.database.connection().await?, self.endpoint).await?
        {
            return Ok(());
        }
        loop {
            match self.settle_once(acknowledged).await {
                Err(error) if partitions::lift_fences(&self.database, &error).await => {}
                done => return done,
            }
        }
    }

    async fn settle_once(&self, acknowledged: Option<i64>) -> store::Result<()> {
        let (settings, transaction) = (&self.service.settings, self.database.transaction().await?);
        let taken = transitions::take_polled(&transaction, self.endpoint, acknowledged).await?;
        if let Some(now) = taken.first().map(|first| first.now) {
            let settlements: Vec<Settlement> = taken.into_iter().map(|polled| self.settlement(polled)).collect();
            // One poll counts once for the endpoint's health, and an acknowledgement shows that its poller lives.
            let telling = settlements.iter().max_by_key(|it| it.attempt.as_ref().is_some_and(Attempt::succeeded));
            let disable_after = self.spec.policy.auto_disable_after.unwrap_or(settings.auto_disable_after);
            let news: Vec<(&Settlement, Duration)> = telling.map(|it| (it, disable_after)).into_iter().collect();
            health::update(&transaction, settings, &news, now).await?;
            self.write(&transaction, &settlements).await?;
        }
        transaction.commit().await
    }

    fn settlement(&self, Polled { is_acknowledged, due_at, lease_until, now, mut delivery }: Polled) -> Settlement {
        let policy = &self.spec.policy;
        delivery.attempt_number += 1;
        delivery.attempts_spent += 1;
        let started_at = now.min(lease_until - policy.timeout());
        let took = (now.min(lease_until) - started_at).num_milliseconds() as i32;
        let error =
            (!is_acknowledged).then(|| format!("{NOT_ACKNOWLEDGED}: no ack within {} s", policy.timeout_seconds));
        let next = match is_acknowledged {
            true => Next::End(Ending::Delivered),
            false if delivery.attempts_spent < policy.max_retries => Next::Return(due_at),
            false => Next::End(Ending::Expired(NOT_ACKNOWLEDGED.to_owned())),
        };
        Settlement { delivery, attempt: Some(Attempt::unanswered(started_at, took, error)), next }
    }

    /// For a delivery that was claimed, and has no payload to hand out.
    pub(super) async fn end(&self, Claimed { delivery, lease, .. }: Claimed, ending: Ending) -> store::Result<()> {
        let transaction = self.database.transaction().await?;
        if !transitions::take_leased(&transaction, &[lease]).await?.0.is_empty() {
            self.write(&transaction, &[Settlement { delivery, attempt: None, next: Next::End(ending) }]).await?;
        }
        transaction.commit().await
    }

    async fn write(&self, transaction: &Transaction, settlements: &[Settlement]) -> store::Result<()> {
        transitions::settle(transaction, &Vec::from_iter(settlements), self.service.settings.keep_answers).await
    }
}
