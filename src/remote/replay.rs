//! `replay` and `recover`, which both start a task on the server and watch it.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use hookhaul_shared::model::{EndpointId, ReplayId, ReplayStatus};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::delivery::Choice;
use super::moment;
use crate::client::{App, Client};
use crate::exit::Exit;
use crate::{roles, terminal};

const PAUSE: Duration = Duration::from_millis(250);

#[derive(Args)]
struct Run {
    /// Events accepted from then on: 2h for two hours ago, or a date, which is UTC unless it has an offset
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    since: String,
    /// Deliveries a second [default: 100]
    #[arg(long)]
    rate: Option<u32>,
    /// Start the task and return; otherwise Ctrl-C cancels it
    #[arg(long)]
    detach: bool,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul replay acme --since 2h --status permanently_failed
  hookhaul replay acme --since 2026-01-02 --until 2026-01-03 --event invoice.paid --rate 20")]
pub struct Replay {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    run: Run,
    /// Events accepted until then [default: now]
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    until: Option<String>,
    /// Without it, delivered ones are sent again too; permanently_failed is failed or expired
    #[arg(long, value_parser = ["delivered", "failed", "expired", "permanently_failed"])]
    status: Option<String>,
    /// Also send what endpoints missed while they were disabled
    #[arg(long)]
    include_missed: bool,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul recover acme \"$ENDPOINT\" --since 2d --dry-run
  hookhaul recover acme \"$ENDPOINT\" --since 2d --rate 50")]
pub struct Recover {
    /// The app's slug
    app: App,
    /// The endpoint's id
    endpoint: EndpointId,
    #[command(flatten)]
    run: Run,
    /// Only count what would be sent
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Started {
    /// None for a dry run.
    task_id: Option<ReplayId>,
    total_count: u64,
}

#[derive(Deserialize)]
struct Task {
    status: ReplayStatus,
    total_count: u64,
    replayed_count: u64,
    failed_count: u64,
}

pub async fn replay(options: Replay, client: &Client, json: bool) -> anyhow::Result<()> {
    let Replay { choice, run, until, status, include_missed } = options;
    let request = json!({
        "start_date": run.since,
        "end_date": until,
        "status": status,
        "event_name": choice.event,
        "endpoint_id": choice.endpoint,
        "include_missed": include_missed,
        "rate_per_second": run.rate,
    });
    run.start(client, &choice.app, "/deliveries/replay", &request, json).await
}

pub async fn recover(
    Recover { app, endpoint, run, dry_run }: Recover,
    client: &Client,
    json: bool,
) -> anyhow::Result<()> {
    let request = json!({ "since": run.since, "rate_per_second": run.rate, "dry_run": dry_run });
    run.start(client, &app, &format!("/endpoints/{endpoint}/recover"), &request, json).await
}

impl Run {
    async fn start(&self, client: &Client, app: &App, route: &str, request: &Value, json: bool) -> anyhow::Result<()> {
        let stop = roles::stop_on_signal();
        let answer: Value = client.post(&app.path(route), request).await?;
        let Started { task_id, total_count } = Started::deserialize(&answer)?;
        let show = |answer: &Value, text| if json { terminal::print_json(answer) } else { terminal::print(text) };
        let deliveries = |count| terminal::counted(count, "delivery", "deliveries");
        let Some(id) = task_id else { return show(&answer, format!("Would send {}.", deliveries(total_count))) };
        if self.detach {
            return show(&answer, format!("Started {id}, of {}.", deliveries(total_count)));
        }

        let path = app.path(format!("/deliveries/replay/{id}"));
        let answer = match stop.run_until_cancelled(watch(client, &path, total_count)).await {
            Some(watched) => watched,
            None => cancel(client, &path).await,
        };
        let answer = answer.with_context(|| format!("{id} may still be running on the server"))?;
        let Task { status, total_count, replayed_count, failed_count } = Task::deserialize(&answer)?;
        show(&answer, format!("Queued {replayed_count} of {} again.", deliveries(total_count)))?;
        let cancelled_by = if stop.is_cancelled() { Exit::Interrupted } else { Exit::Undelivered };
        ensure!(status == ReplayStatus::Completed, cancelled_by.because(format!("{id} was cancelled")));
        let skipped = format!("skipped {}: unfinished, erased, or of a deleted endpoint", deliveries(failed_count));
        ensure!(failed_count == 0, Exit::Undelivered.because(skipped));
        Ok(())
    }
}

/// Gives the task once it has ended.
async fn watch(client: &Client, path: &str, total: u64) -> anyhow::Result<Value> {
    let bar = terminal::progress("Replaying", Some(total));
    loop {
        let answer: Value = client.get(path).await?;
        let task = Task::deserialize(&answer)?;
        if matches!(task.status, ReplayStatus::Completed | ReplayStatus::Cancelled) {
            return Ok(answer);
        }
        bar.set_position(task.replayed_count + task.failed_count);
        sleep(PAUSE).await;
    }
}

async fn cancel(client: &Client, path: &str) -> anyhow::Result<Value> {
    match client.post::<Value>(&format!("{path}/cancel"), &json!({})).await {
        // A conflict means that it has just completed.
        Err(error) if Exit::of(&error) != Exit::Conflict => Err(error),
        _ => client.get(path).await,
    }
}
