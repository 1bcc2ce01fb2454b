//! `export`.

use std::time::Duration;

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::value::RawValue;
use tokio::time::sleep;

use crate::client::{App, Client, Page, Server, with_query};
use crate::config;
use crate::exit::Exit;
use crate::remote::moment;
use crate::terminal::{self, counted};

/// An export is long, and should outlast a restart of the server.
const MOST_TRIES: u32 = 5;

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  hookhaul export config > webhooks.yaml
  hookhaul export history acme --since 7d | gzip > acme.jsonl.gz")]
pub enum Command {
    /// Print catalogs, apps and endpoints as a file for `apply`, without their secrets
    Config(config::export::Options),
    /// Print an app's events with their deliveries and attempts, oldest first, as JSON Lines
    History(History),
}

#[derive(Args)]
pub struct History {
    /// The app's slug
    app: App,
    /// Accepted from then on: 2h for two hours ago, or a date, which is UTC unless it has an offset
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    since: Option<String>,
    /// Accepted until then [default: now]
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    until: Option<String>,
    #[command(flatten)]
    server: Server,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Config(options) => config::export::run(options).await,
        Command::History(options) => history(options).await,
    }
}

async fn history(History { app, since, until, server }: History) -> anyhow::Result<()> {
    let (client, spinner) = (server.client()?, terminal::progress("Exporting", None));
    let (mut cursor, mut count) = (None, 0);
    loop {
        let path = with_query(
            &app.path("/history"),
            &[("since", since.clone()), ("until", until.clone()), ("cursor", cursor)],
        );
        let page = page(&client, &path, if count == 0 { 1 } else { MOST_TRIES }).await;
        let page = page.with_context(|| format!("stopped after {}", counted(count, "event", "events")))?;
        // A payload keeps its own spacing. In JSON these three can only stand between tokens.
        let lines =
            page.data.iter().map(|event| terminal::printable(&event.get().replace(['\n', '\r', '\t'], " ")) + "\n");
        spinner.suspend(|| terminal::write(lines.collect::<String>().as_bytes()))?;
        count += page.data.len() as u64;
        spinner.set_message(format!("Exported {}", counted(count, "event", "events")));
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(());
        }
    }
}

async fn page(client: &Client, path: &str, tries: u32) -> anyhow::Result<Page<Box<RawValue>>> {
    for tried in 1..tries {
        match client.get(path).await {
            Err(error) if Exit::of(&error) == Exit::Unavailable => sleep(Duration::from_secs(1 << tried)).await,
            answered => return answered,
        }
    }
    client.get(path).await
}
