use std::sync::LazyLock;

use hookhaul_shared::error::{Code, Error};
use hookhaul_shared::keywords;
use hookhaul_shared::telemetry::metrics::{counter, counters, seconds};
use prometheus::{Histogram, IntCounter, IntCounterVec};

keywords! {
    /// How an event came in.
    Source {
        Http = "http",
        Amqp = "amqp",
        Internal = "internal",
    }
}

pub struct Metrics {
    accepted: Vec<IntCounter>,
    duplicates: Vec<IntCounter>,
    refused: IntCounterVec,
    pub paced: IntCounter,
    pub commit_duration: Histogram,
}

fn refusal_reason(code: Code) -> &'static str {
    match code {
        Code::PayloadTooLarge => "too_large",
        Code::NotFound => "unknown_app",
        Code::Conflict => "conflict",
        Code::QuotaExceeded => "quota",
        Code::Unavailable | Code::Internal => "unavailable",
        _ => "invalid",
    }
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let by_source = |name, help| {
        let counters = counters(name, help, &["source"]);
        Source::ALL.iter().map(|source| counters.with_label_values(&[source.as_str()])).collect()
    };
    let refused =
        counters("events_refused_total", "Triggers and messages that were not accepted.", &["source", "reason"]);
    for source in Source::ALL {
        Code::ALL.iter().for_each(|code| refused.with_label_values(&[source.as_str(), refusal_reason(*code)]).reset());
    }
    Metrics {
        accepted: by_source("events_accepted_total", "Events committed."),
        duplicates: by_source("events_duplicate_total", "Events answered from their idempotency key."),
        refused,
        paced: counter("events_paced_total", "Messages whose deliveries were put off by their app's quota."),
        commit_duration: seconds("commit_duration_seconds", "Time to commit one group of events."),
    }
});

impl Metrics {
    pub fn count_accepted(&self, source: Source, duplicate: bool) {
        (if duplicate { &self.duplicates } else { &self.accepted })[source as usize].inc();
    }

    pub fn count_refused(&self, source: Source, error: &Error) {
        self.refused.with_label_values(&[source.as_str(), refusal_reason(error.code)]).inc();
    }
}
