use std::sync::LazyLock;

use hookhaul_shared::telemetry::metrics::{counter, counters, gauge, gauges};
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

pub struct Metrics {
    pub waiting: IntGauge,
    pub held: IntGauge,
    pub oldest_due_age: IntGauge,
    pub sweep_found: IntCounter,
    pub disabled_endpoints: IntGauge,
    pub partitions_ahead: IntGauge,
    pub deleted_one_by_one: IntCounter,
    pub retries_scheduled: IntCounter,
    pub emails_sent: IntCounter,
    pub emails_failed: IntCounter,
    pub heartbeat: IntGaugeVec,
    pub errors: IntCounterVec,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let unfinished =
        gauges("unfinished_deliveries", "Deliveries yet to end; held ones wait for reactivation.", &["state"]);
    let emails = counters("emails_total", "Tries at sending a notification email.", &["outcome"]);
    Metrics {
        waiting: unfinished.with_label_values(&["waiting"]),
        held: unfinished.with_label_values(&["held"]),
        oldest_due_age: gauge(
            "oldest_due_age_seconds",
            "How long work that no dispatcher is serving has been due, for healthy endpoints without limits.",
        ),
        sweep_found: counter("sweep_found_total", "Endpoints that the sweep found with due work and nobody on it."),
        disabled_endpoints: gauge("disabled_endpoints", "Endpoints that are disabled, by hand or automatically."),
        partitions_ahead: gauge("partitions_ahead", "Partitions of history that are ready for times to come."),
        deleted_one_by_one: counter(
            "retention_deleted_rows_total",
            "Events and deliveries that did not go with a partition.",
        ),
        retries_scheduled: counter("retries_scheduled_total", "Tickets put in a delay queue."),
        emails_sent: emails.with_label_values(&["sent"]),
        emails_failed: emails.with_label_values(&["failed"]),
        heartbeat: gauges("scheduler_heartbeat_timestamp_seconds", "When a recurring task last succeeded.", &["task"]),
        errors: counters("scheduler_errors_total", "Failed runs of a recurring task.", &["task"]),
    }
});
