//! An endpoint's run of failures, and disabling it. Its row is locked only if something changes.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::audit::{self, Actor, Entry};
use super::outages::{FAILING_AT, IS_ANNOUNCED, Outages, Subject};
use super::transitions::Settlement;
use crate::model::endpoint::without_query;
use crate::model::{AppId, Attempt, EndpointId, Time};
use crate::retry::GONE;
use crate::settings::Settings;
use crate::store::{self, NoColumns, Statement, Transaction, column, outbox};
use crate::svix::news::{self, News as SvixNews};
use crate::{row, sql};

/// What a batch says of one endpoint.
#[derive(Debug, Default, Clone, Copy)]
struct News {
    succeeded: bool,
    failed: bool,
    failures_since_success: i32,
    gone: bool,
    disable_after: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Streak {
    failures: i32,
    since: Option<Time>,
}

impl News {
    fn note(&mut self, attempt: &Attempt, disable_after: Duration) {
        self.disable_after = disable_after;
        let succeeded = attempt.succeeded();
        self.succeeded |= succeeded;
        self.failed |= !succeeded;
        self.failures_since_success = if succeeded { 0 } else { self.failures_since_success + 1 };
        self.gone |= attempt.http_status == Some(GONE.into());
    }
}

impl Streak {
    fn after(self, news: News, now: Time) -> Self {
        let before = if news.succeeded { Self { failures: 0, since: None } } else { self };
        let failures = before.failures.saturating_add(news.failures_since_success);
        Self { failures, since: before.since.or((failures > 0).then_some(now)) }
    }

    fn reached(self, failures: i32, length: Duration, now: Time) -> bool {
        self.failures >= failures && self.since.is_some_and(|since| since + length <= now)
    }
}

row! {
    struct Locked {
        id: EndpointId,
        app_id: AppId,
        is_active: bool,
        failure_count: i32,
        failing_since: Option<Time>,
        url: Option<String>,
        /// To Svix, and so to the receivers of an app that signs as it does, a 410 is a failure like any other.
        heeds_gone: bool,
        is_announced: bool,
    }
}

/// Each settlement comes with how long its endpoint may fail.
pub async fn update(
    transaction: &Transaction,
    settings: &Settings,
    settlements: &[(&Settlement, Duration)],
    now: Time,
) -> store::Result<()> {
    const LOCK_CHANGING: Statement<Locked> = sql!(Locked => "
        SELECT id, app_id, is_active AND deleted_at IS NULL AS is_active, failure_count, failing_since,
               (SELECT spec ->> 'url' FROM endpoint_specs WHERE endpoint_id = id) AS url,
               (SELECT NOT spec -> 'signature_schemes' ? 'svix' FROM app_specs WHERE app_id = endpoints.app_id) AS heeds_gone,
               ", IS_ANNOUNCED, " AS is_announced
        FROM endpoints
        WHERE id = ANY($1) AND (failure_count > 0 OR id = ANY($2) OR ", IS_ANNOUNCED, ") ORDER BY id FOR NO KEY UPDATE");
    const WRITE: Statement<NoColumns> = sql!("
        UPDATE endpoints SET failure_count = new.failures, failing_since = new.since,
            last_failure_at = CASE WHEN new.failed THEN now() ELSE last_failure_at END
        FROM unnest($1::uuid[], $2::integer[], $3::timestamptz[], $4::boolean[]) AS new (endpoint, failures, since, failed)
        WHERE id = new.endpoint");

    let mut news: HashMap<EndpointId, News> = HashMap::new();
    for (Settlement { delivery, attempt, .. }, disable_after) in settlements {
        attempt.iter().for_each(|attempt| news.entry(delivery.endpoint_id).or_default().note(attempt, *disable_after));
    }
    let failing: Vec<&EndpointId> = news.iter().filter(|(_, news)| news.failed).map(|(id, _)| id).collect();
    let rows = transaction.query(LOCK_CHANGING, &[&news.keys().collect::<Vec<_>>(), &failing]).await?;
    if rows.is_empty() {
        return Ok(());
    }

    let (mut changes, mut disabled, mut announcements) = (Vec::new(), Vec::new(), Vec::new());
    let mut outages = Outages::default();
    for Locked { id, app_id, is_active, failure_count, failing_since, url, heeds_gone, is_announced } in rows {
        let news = news.get(&id).copied().unwrap_or_default();
        let news = News { gone: news.gone && heeds_gone, ..news };
        let streak = Streak { failures: failure_count, since: failing_since }.after(news, now);
        let about =
            |failures| Subject { id, app: app_id, url: url.as_deref().map(without_query).map(str::to_owned), failures };
        // What was read of the announcement can be older than the lock, but the count is not.
        if news.succeeded && (is_announced || failure_count >= FAILING_AT) {
            outages.ended.push(about(failure_count));
        }
        if is_active && streak.failures >= FAILING_AT && (!is_announced || news.succeeded || failure_count < FAILING_AT)
        {
            outages.begun.push(about(streak.failures));
        }
        let hopeless = streak.reached(settings.auto_disable_failures, news.disable_after, now);
        if is_active && (news.gone || hopeless) {
            let reason = if news.gone { "gone" } else { "failing" };
            tracing::info!(endpoint_id = %id, reason, "disabling an endpoint");
            let url = url.as_deref().map(without_query);
            let payload = json!({ "endpoint_id": id, "url": url, "reason": reason, "failure_count": streak.failures });
            announcements.push((app_id, payload));
            disabled.push(id);
        }
        changes.push((id, streak, news.failed));
    }
    transaction
        .execute(
            WRITE,
            &[
                &column(&changes, |(id, ..)| id),
                &column(&changes, |(_, streak, _)| streak.failures),
                &column(&changes, |(_, streak, _)| streak.since),
                &column(&changes, |(.., failed)| failed),
            ],
        )
        .await?;
    outages.announce(transaction).await?;
    if !disabled.is_empty() {
        disable(transaction, &disabled, &announcements).await?;
    }
    Ok(())
}

async fn disable(
    transaction: &Transaction,
    endpoints: &[EndpointId],
    announcements: &[(AppId, Value)],
) -> store::Result<()> {
    let disable =
        sql!("UPDATE endpoints SET is_active = false, auto_disabled_at = now(), updated_at = now() WHERE id = ANY($1)");
    let entries = std::iter::zip(endpoints, announcements).map(|(endpoint, (app, _))| {
        let entry = Entry::new("endpoint.disabled").of(endpoint).in_app(Some(*app)).altering([*app]);
        entry.between(&json!({ "is_active": true }), &json!({ "is_active": false }))
    });
    transaction.execute(disable, &[&endpoints]).await?;
    audit::record(transaction, &Actor::SYSTEM, &entries.collect::<Vec<_>>()).await?;
    outbox::notify_disabled(transaction, endpoints).await?;
    let for_svix =
        std::iter::zip(endpoints, announcements).map(|(id, (app, _))| SvixNews::of_disabling(*app, *id, "automatic"));
    news::raise(transaction, &for_svix.collect::<Vec<_>>()).await?;
    outbox::raise(transaction, "endpoint.disabled", announcements).await
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_hours(24);
    const LONG_AGO: Time = Time::UNIX_EPOCH;

    #[test]
    fn a_success_starts_the_count_and_the_clock_again() {
        let news = News { succeeded: true, failed: true, failures_since_success: 2, ..News::default() };
        let streak = Streak { failures: 9, since: Some(LONG_AGO) }.after(news, LONG_AGO + DAY);
        assert_eq!(streak, Streak { failures: 2, since: Some(LONG_AGO + DAY) });
    }

    #[test]
    fn both_thresholds_must_be_reached() {
        let streak = Streak { failures: 10, since: Some(LONG_AGO) };
        assert!(streak.reached(10, DAY, LONG_AGO + DAY));
        assert!(!streak.reached(11, DAY, LONG_AGO + DAY));
        assert!(!streak.reached(10, DAY, LONG_AGO + DAY / 2));
    }
}
