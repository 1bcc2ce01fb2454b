//! The figures of a run.

use std::time::Duration;

use indicatif::HumanCount;
use serde::Serialize;

use super::options::Load;
use super::tally::Tally;
use crate::terminal::{self, counted};

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    load: &'a Load,
    /// From the first event's publishing to the last delivery's arrival.
    seconds: f64,
    deliveries_per_second: u64,
    events_per_second: u64,
    p50_ms: Option<f64>,
    p90_ms: Option<f64>,
    p99_ms: Option<f64>,
    max_ms: Option<f64>,
    accepted: u64,
    pub refused: u64,
    delivered: u64,
    pub lost: u64,
    repeated: u64,
    failed_attempts: u64,
}

impl<'a> Report<'a> {
    pub fn new(load: &'a Load, tally: &Tally) -> Self {
        let latencies = tally.latencies();
        let percentile = |percent: usize| {
            let rank = (latencies.len() * percent).div_ceil(100);
            Some(f64::from(*latencies.get(rank.checked_sub(1)?)?) / 1000.0)
        };
        let rate = |count: u64, time: Duration| (count as f64 / time.as_secs_f64()).round() as u64;
        let taken = tally.last_arrived - tally.began;
        Self {
            load,
            seconds: taken.as_millis() as f64 / 1000.0,
            deliveries_per_second: rate(tally.arrived, taken),
            events_per_second: rate(tally.accepted, tally.last_accepted - tally.began),
            p50_ms: percentile(50),
            p90_ms: percentile(90),
            p99_ms: percentile(99),
            max_ms: percentile(100),
            accepted: tally.accepted,
            refused: tally.refused,
            delivered: tally.arrived,
            lost: tally.awaited,
            repeated: tally.repeated,
            failed_attempts: tally.failed_attempts,
        }
    }

    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        if json {
            return terminal::print_json(self);
        }
        let [p50, p90, p99, max] = [self.p50_ms, self.p90_ms, self.p99_ms, self.max_ms]
            .map(|ms| ms.map_or("-".to_owned(), |ms| format!("{ms:.1} ms")));
        let [delivery_rate, event_rate, refused, lost, repeated, failed] = [
            self.deliveries_per_second,
            self.events_per_second,
            self.refused,
            self.lost,
            self.repeated,
            self.failed_attempts,
        ]
        .map(HumanCount);
        let (deliveries, events) =
            (counted(self.delivered, "delivery", "deliveries"), counted(self.accepted, "event", "events"));
        terminal::print(format!(
            "Delivered  {delivery_rate} a second: {deliveries} in {seconds:.2} s\n\
             Accepted   {event_rate} a second: {events}, {refused} refused\n\
             Latency    p50 {p50}, p90 {p90}, p99 {p99}, max {max}\n\
             Lost       {lost}\n\
             Repeated   {repeated}\n\
             Failed     {failed} first attempts, on purpose",
            seconds = self.seconds,
        ))
    }
}
