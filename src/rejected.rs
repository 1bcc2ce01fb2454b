//! The AMQP messages that ingest refused.

use clap::Subcommand;
use hookhaul_shared::broker::{Broker, Link, rejection};
use hookhaul_shared::settings::Settings;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicGetOptions};
use serde_json::json;

use crate::terminal::{self, printable};

#[derive(Subcommand)]
pub enum Command {
    /// Show the oldest messages and why each was refused; they stay in the queue
    List {
        /// How many to show
        #[arg(long, default_value_t = 100)]
        limit: u32,
        /// One JSON object a line, with the body
        #[arg(long)]
        json: bool,
    },
    /// Submit the messages again, oldest first; those still refused come back
    Redrive {
        /// How many to submit [default: all]
        #[arg(long)]
        limit: Option<u32>,
    },
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let broker = Broker::new(settings);
    let (link, queue) = (broker.connect("rejected").await?, &broker.topology.rejected);
    // Counted first, so that a message which is refused again is not taken again.
    let waiting = link.inspect(queue).await?.message_count();
    match command {
        Command::List { limit, json } => list(&link, queue, waiting, limit, json).await?,
        Command::Redrive { limit } => redrive(&broker, &link, waiting.min(limit.unwrap_or(u32::MAX))).await?,
    }
    link.close().await;
    Ok(())
}

async fn take(link: &Link, queue: &str) -> anyhow::Result<Option<Delivery>> {
    Ok(link.channel.basic_get(queue.into(), BasicGetOptions::default()).await?.map(|message| message.delivery))
}

/// Nothing is acknowledged, so closing the channel puts it all back.
async fn list(link: &Link, queue: &str, waiting: u32, limit: u32, as_json: bool) -> anyhow::Result<()> {
    let mut shown = 0;
    while shown < limit
        && let Some(message) = take(link, queue).await?
    {
        let (routing_key, cause) =
            (message.routing_key.as_str(), rejection::cause(&message.properties).unwrap_or_default());
        let id = message.properties.message_id().as_ref().map(|id| id.as_str());
        if as_json {
            let body = String::from_utf8_lossy(&message.data);
            terminal::print_json(
                &json!({ "routing_key": routing_key, "message_id": id, "error": cause, "body": body }),
            )?;
        } else {
            let line =
                format!("{routing_key}  message_id={}  {} bytes  {cause}", id.unwrap_or("-"), message.data.len());
            terminal::print(printable(&line))?;
        }
        shown += 1;
    }
    terminal::note(format!("{shown} of {} rejected messages", waiting.max(shown)));
    Ok(())
}

async fn redrive(broker: &Broker, link: &Link, count: u32) -> anyhow::Result<()> {
    let (topology, publisher) = (&broker.topology, broker.connect("redrive").await?);
    let mut submitted = 0;
    while submitted < count
        && let Some(message) = take(link, &topology.rejected).await?
    {
        publisher
            .publish(
                &topology.ingest,
                message.routing_key.as_str(),
                &message.data,
                rejection::unmark(&message.properties),
            )
            .await?;
        message.ack(BasicAckOptions::default()).await?;
        submitted += 1;
    }
    terminal::print(format!("Submitted {submitted} messages again."))
}
