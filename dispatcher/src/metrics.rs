use std::sync::LazyLock;

use hookhaul_shared::telemetry::metrics::{counter, counters, gauge, seconds};
use prometheus::{Histogram, IntCounter, IntGauge};

pub struct Metrics {
    pub delivered: IntCounter,
    pub retried: IntCounter,
    pub failed: IntCounter,
    pub expired: IntCounter,
    pub attempt_duration: Histogram,
    pub first_attempt_delay: Histogram,
    pub leases_lost: IntCounter,
    pub slots: IntGauge,
    pub slots_in_use: IntGauge,
    pub in_flight_bytes: IntGauge,
    pub lanes: IntGauge,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let attempts = counters("attempts_total", "Attempts, by what they meant for the delivery.", &["outcome"]);
    Metrics {
        delivered: attempts.with_label_values(&["delivered"]),
        retried: attempts.with_label_values(&["retry"]),
        failed: attempts.with_label_values(&["failed"]),
        expired: attempts.with_label_values(&["expired"]),
        attempt_duration: seconds("attempt_duration_seconds", "Time from the start of an attempt to its answer."),
        first_attempt_delay: seconds(
            "first_attempt_delay_seconds",
            "Time from acceptance to the first attempt, for quick endpoints without limits.",
        ),
        leases_lost: counter("leases_lost_total", "Outcomes dropped because the lease had passed to another claim."),
        slots: gauge("dispatcher_slots", "Attempts that may be under way at once."),
        slots_in_use: gauge("dispatcher_slots_in_use", "Attempts being claimed, sent or recorded."),
        in_flight_bytes: gauge("dispatcher_in_flight_bytes", "Payload bytes being claimed or sent."),
        lanes: gauge("dispatcher_lanes", "Endpoints served in the last few minutes."),
    }
});
