//! Makes and registers `hookhaul_*` metrics. Labels come from fixed sets, never from users.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts};

const SECONDS: &[f64] =
    &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

fn registered<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("metric names are valid literals");
    prometheus::register(Box::new(metric.clone())).expect("each metric is made once");
    metric
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("hookhaul")
}

pub fn counter(name: &str, help: &str) -> IntCounter {
    registered(IntCounter::with_opts(options(name, help)))
}

pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    registered(IntCounterVec::new(options(name, help), labels))
}

pub fn gauge(name: &str, help: &str) -> IntGauge {
    registered(IntGauge::with_opts(options(name, help)))
}

pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    registered(IntGaugeVec::new(options(name, help), labels))
}

pub fn seconds(name: &str, help: &str) -> Histogram {
    registered(Histogram::with_opts(HistogramOpts::from(options(name, help)).buckets(SECONDS.into())))
}

/// The metrics of every role.
pub(crate) struct ProcessMetrics {
    pub database_up: IntGauge,
    pub database_format: IntGauge,
    pub database_disk_full: IntGauge,
    pub clock_skew: IntGauge,
    pub standby_up: IntGauge,
    pub standby_lag: IntGauge,
    pub reads_on_primary: IntCounter,
    pub reads_on_standby: IntCounter,
    pub pool_connections: IntGaugeVec,
    pub pool_waiters: IntGauge,
    pub broker_up: IntGaugeVec,
    pub tickets_published: IntCounter,
    pub tickets_dropped: IntCounter,
}

pub(crate) static PROCESS: LazyLock<ProcessMetrics> = LazyLock::new(|| {
    gauges("build_info", "The running release.", &["version"]).with_label_values(&[crate::VERSION]).set(1);
    let reads = counters("database_reads_total", "Queries of lists, searches and analytics.", &["server"]);
    ProcessMetrics {
        database_up: gauge("database_up", "Whether PostgreSQL answered the last check."),
        database_format: gauge("database_format", "The database's format, which rises with `migrate --finish`."),
        database_disk_full: gauge("database_disk_full", "Whether a write has just failed for want of disk space."),
        clock_skew: gauge("clock_skew_seconds", "How far this process's clock is ahead of PostgreSQL's."),
        standby_up: gauge("database_standby_up", "Whether a standby for reading answered the last check."),
        standby_lag: gauge("database_standby_lag_seconds", "How far that standby is behind the primary."),
        reads_on_primary: reads.with_label_values(&["primary"]),
        reads_on_standby: reads.with_label_values(&["standby"]),
        pool_connections: gauges("database_pool_connections", "Open connections to PostgreSQL.", &["state"]),
        pool_waiters: gauge("database_pool_waiters", "Tasks waiting for a connection to PostgreSQL."),
        broker_up: gauges("broker_up", "Whether a connection to RabbitMQ is open and usable.", &["link"]),
        tickets_published: counter("tickets_published_total", "Tickets that RabbitMQ confirmed."),
        tickets_dropped: counter("tickets_dropped_total", "Tickets left to the sweep because the buffer was full."),
    }
});
