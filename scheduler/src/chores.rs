//! Runs a recurring task, and shows in the metrics that it is alive.

use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::context::Context;
use tokio::time::{MissedTickBehavior, interval};

use crate::metrics::METRICS;

/// Whether a task stopped to show a sign of life, with work still waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    More,
}

impl Progress {
    pub fn more_if(more: bool) -> Self {
        if more { Self::More } else { Self::Done }
    }
}

pub async fn every<F>(context: &Context, name: &str, period: Duration, mut task: impl FnMut() -> F)
where
    F: Future<Output = anyhow::Result<Progress>>,
{
    let (heartbeat, errors) = (METRICS.heartbeat.with_label_values(&[name]), METRICS.errors.with_label_values(&[name]));
    heartbeat.set(Utc::now().timestamp());
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        context.database.until_up().await;
        match task().await {
            Ok(progress) => {
                heartbeat.set(Utc::now().timestamp());
                if progress == Progress::More {
                    ticks.reset_immediately();
                }
            }
            Err(error) => {
                errors.inc();
                tracing::warn!(task = name, error = format!("{error:#}"), "a scheduled task failed");
                ticks.reset_after(period.max(Duration::from_secs(1)));
            }
        }
    }
}
