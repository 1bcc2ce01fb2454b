//! The AMQP messages that ingest refused.

use std::time::Duration;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use hookhaul_shared::broker::amqp::{Delivery, Property};
use hookhaul_shared::broker::rejection::{self, Owner, Rejection};
use hookhaul_shared::broker::{Broker, RejectedQueue};
use hookhaul_shared::model::AppId;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::sql;
use hookhaul_shared::store::Database;
use serde_json::json;
use tokio::time::sleep;

use crate::terminal::{self, printable};

#[derive(Subcommand)]
pub enum Command {
    /// Show the oldest messages and why each was refused; they stay in the queue
    List {
        #[command(flatten)]
        only: Only,
        /// How many to show
        #[arg(long, default_value_t = 100)]
        limit: u32,
        /// One JSON object a line, with the body
        #[arg(long)]
        json: bool,
    },
    /// Submit the messages again, oldest first; those still refused come back
    Redrive {
        #[command(flatten)]
        only: Only,
        /// How many to submit [default: all]
        #[arg(long)]
        limit: Option<u32>,
    },
    /// Remove the messages for good
    Purge {
        #[command(flatten)]
        only: Only,
    },
}

#[derive(Args)]
pub struct Only {
    /// Only the messages that were published to this app's slug
    #[arg(long, value_name = "SLUG")]
    app: Option<String>,
}

impl Only {
    async fn next(&self, queue: &mut RejectedQueue) -> anyhow::Result<Option<Delivery>> {
        while let Some(message) = queue.next().await? {
            if self.app.is_none() || self.app.as_deref() == rejection::slug_of(&message.routing_key) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let broker = Broker::new(settings);
    let mut queue = open(&broker).await?;
    let done = match command {
        Command::List { only, limit, json } => list(&mut queue, &only, limit, json).await,
        Command::Redrive { only, limit } => {
            redrive(&mut queue, &only, limit.unwrap_or(u32::MAX), &broker, settings).await
        }
        Command::Purge { only } => purge(&mut queue, &only).await,
    };
    queue.close().await;
    done
}

async fn open(broker: &Broker) -> anyhow::Result<RejectedQueue> {
    let mut tries = 0_u64;
    loop {
        if let Some(queue) = RejectedQueue::open(broker).await? {
            return Ok(queue);
        }
        tries += 1;
        if tries == 5 {
            terminal::note("Waiting for another command, or the scheduler, to finish with the rejected queue.");
        }
        sleep(Duration::from_millis(300)).await;
    }
}

async fn list(queue: &mut RejectedQueue, only: &Only, limit: u32, as_json: bool) -> anyhow::Result<()> {
    if !as_json {
        queue.skip_bodies()?;
    }
    let mut shown = 0;
    while shown < limit
        && let Some(message) = only.next(queue).await?
    {
        let (routing_key, cause) = (String::from_utf8_lossy(&message.routing_key), Rejection::of(&message).cause);
        let id = message.properties.get(Property::MessageId).map(String::from_utf8_lossy);
        if as_json {
            let body = message.is_whole.then(|| String::from_utf8_lossy(&message.data));
            terminal::print_json(
                &json!({ "routing_key": routing_key, "message_id": id, "error": cause, "body": body }),
            )?;
        } else {
            let id = id.as_deref().unwrap_or("-");
            terminal::print(printable(&format!("{routing_key}  message_id={id}  {} bytes  {cause}", message.size)))?;
        }
        shown += 1;
    }
    terminal::note(format!("{shown} of {} rejected messages", queue.waiting));
    Ok(())
}

async fn purge(queue: &mut RejectedQueue, only: &Only) -> anyhow::Result<()> {
    queue.skip_bodies()?;
    let mut removed = 0;
    while let Some(message) = only.next(queue).await? {
        queue.remove(&message)?;
        removed += 1;
    }
    terminal::print(format!("Removed {removed} messages."))
}

async fn redrive(
    queue: &mut RejectedQueue,
    only: &Only,
    limit: u32,
    broker: &Broker,
    settings: &Settings,
) -> anyhow::Result<()> {
    let (publisher, database) =
        (broker.connect("redrive").await?, Database::new(&settings.database, settings.database_pool_size)?);
    let (mut submitted, mut orphaned, mut doubtful, mut too_large) = (0, 0, 0, 0);
    while submitted < limit
        && let Some(message) = only.next(queue).await?
    {
        let (rejection, app) = (Rejection::of(&message), app_for(&database, &message).await?);
        match rejection.owner {
            Owner::App(owner) if app != Some(owner) => {
                queue.remove(&message)?;
                orphaned += 1;
            }
            _ if !message.is_whole => too_large += 1,
            Owner::Unrecorded if only.app.is_none() && !app.is_some_and(|app| rejection.came_after(app)) => {
                doubtful += 1;
            }
            _ => {
                let properties = rejection::unmark(&message.properties, app, publisher.room_for_properties());
                publisher
                    .publish(&broker.topology.ingest, &message.routing_key, message.data.clone(), properties)
                    .await?;
                queue.remove(&message)?;
                submitted += 1;
            }
        }
    }
    publisher.close().await;
    let remarks = [
        (orphaned, "were for apps that have been deleted, and are removed"),
        (too_large, "are too large ever to be accepted, and stay"),
        (doubtful, "may have been for an earlier app with the same slug, and stay; --app SLUG submits them"),
    ];
    for (count, remark) in remarks.into_iter().filter(|(count, _)| *count > 0) {
        terminal::note(format!("{count} messages {remark}."));
    }
    terminal::print(format!("Submitted {submitted} messages again."))
}

/// The app that has the message's slug now.
async fn app_for(database: &Database, message: &Delivery) -> anyhow::Result<Option<AppId>> {
    let Some(slug) = rejection::slug_of(&message.routing_key) else { return Ok(None) };
    let app = sql!(AppId => "SELECT id FROM apps WHERE slug = $1 AND deleted_at IS NULL");
    database.query_opt(app, &[&slug]).await.context("cannot check whose the messages are")
}
