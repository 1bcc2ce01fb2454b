//! Daily work against a running server.

mod delivery;
mod follow;
mod lines;
mod lists;
mod replay;
mod retry;
mod send;
mod send_file;

use chrono::{SecondsFormat, TimeDelta, Utc};
use clap::{Args, Subcommand};
use hookhaul_shared::input::parse_duration;

pub use self::delivery::Delivery;
pub use self::send_file::blamed;
use crate::client::{Client, Server};

#[derive(Subcommand)]
pub enum Command {
    /// Send one event, or a file of them
    Send(Remote<send::Options>),
    /// List apps
    Apps(Remote<lists::Apps>),
    /// List an app's endpoints, with their health
    Endpoints(Remote<lists::Endpoints>),
    /// List an app's deliveries, newest first
    Deliveries(Remote<lists::Deliveries>),
    /// Show an app's deliveries as they happen
    Follow(Remote<follow::Options>),
    /// Send deliveries again now
    Retry(Remote<retry::Options>),
    /// Send the finished deliveries of a period again, at a steady pace
    Replay(Remote<replay::Replay>),
    /// Reactivate an endpoint, and send it all that it failed to take or missed
    Recover(Remote<replay::Recover>),
}

/// A command's own options, and those that all of them have.
#[derive(Args)]
pub struct Remote<Options: Args> {
    #[command(flatten)]
    own: Options,
    /// One JSON object a line, with the API's fields
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl<Options: Args> Remote<Options> {
    async fn run(self, command: impl AsyncFnOnce(Options, &Client, bool) -> anyhow::Result<()>) -> anyhow::Result<()> {
        command(self.own, &self.server.client()?, self.json).await
    }
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Send(remote) => remote.run(send::run).await,
        Command::Apps(remote) => remote.run(lists::apps).await,
        Command::Endpoints(remote) => remote.run(lists::endpoints).await,
        Command::Deliveries(remote) => remote.run(lists::deliveries).await,
        Command::Follow(remote) => remote.run(follow::run).await,
        Command::Retry(remote) => remote.run(retry::run).await,
        Command::Replay(remote) => remote.run(replay::replay).await,
        Command::Recover(remote) => remote.run(replay::recover).await,
    }
}

/// `2h` means two hours ago. Dates are left for the server to read.
pub fn moment(text: &str) -> Result<String, &'static str> {
    let Ok(ago) = parse_duration(text) else {
        let is_date = text.trim().split_once('-').is_some_and(|(year, _)| year.len() == 4);
        return is_date.then(|| text.to_owned()).ok_or("expected 30m, 2h, 7d, 2026-01-02 or 2026-01-02T03:04:05Z");
    };
    let time = TimeDelta::from_std(ago).ok().and_then(|ago| Utc::now().checked_sub_signed(ago));
    let time = time.filter(|time| time.timestamp() >= 0).ok_or("that is before 1970")?;
    Ok(time.to_rfc3339_opts(SecondsFormat::Millis, true))
}
