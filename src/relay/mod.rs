//! `relay`: moves rows from a table in the publisher's own PostgreSQL to the API.
//!
//! Ids are given out before their transactions commit, so no high-water mark is kept: each round reads what is there,
//! sends it and deletes it. A row carries the same idempotency key however often it is sent, which makes a kill harmless
//! at any point. Relays take turns only so as not to do the same work twice.

mod outbox;
mod publish;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use futures_util::{StreamExt, stream};
use hookhaul_shared::store::DatabaseAddress;
use hookhaul_shared::telemetry;
use tokio::time::{Instant, sleep};

use self::outbox::{Outbox, Row};
use self::publish::{LARGEST_BATCH, Setback, publish};
use self::table::Table;
use crate::client::{Client, Server};
use crate::exit::Exit;
use crate::{roles, terminal};

const LOOK_EVERY: Duration = Duration::from_millis(25);
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);
/// An app's rows that are not sent by then wait for the next round, so that the other apps' do not.
const LONGEST_ROUND: Duration = Duration::from_secs(1);
const APPS_AT_ONCE: usize = 32;

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul relay --print-schema | psql \"$SHOP_DATABASE_URL\"
  hookhaul relay --from-database-url \"$SHOP_DATABASE_URL\"")]
pub struct Options {
    /// The publisher's PostgreSQL; prefer the variable, which other users cannot see
    #[arg(long, env = "OUTBOX_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    #[arg(required_unless_present = "print_schema")]
    from_database_url: Option<String>,
    /// The table, with its schema if it needs one
    #[arg(long, default_value = "webhook_outbox")]
    table: Table,
    /// Print the SQL that makes the table, and exit
    #[arg(long)]
    print_schema: bool,
    /// Exit once no row is left that can be sent
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    server: Server,
}

pub async fn run(Options { from_database_url, table, print_schema, once, server }: Options) -> anyhow::Result<()> {
    let Some(url) = from_database_url.filter(|_| !print_schema) else { return terminal::print(table.schema()) };
    let address: DatabaseAddress =
        url.trim().parse().map_err(|error| Exit::BadInput.because(format!("--from-database-url: {error:#}")))?;
    let mut relay = Relay { client: server.client()?, paces: HashMap::new(), sent: 0, refused: 0 };
    telemetry::start_logging("info", None);
    let relaying = async {
        let mut last_said: Option<(String, Instant)> = None;
        loop {
            let error = match relay.run(&address, &table, once).await {
                Err(error) if !once && matches!(Exit::of(&error), Exit::Failed | Exit::Unavailable) => error,
                ended => return ended,
            };
            let error = format!("{error:#}");
            if last_said.as_ref().is_none_or(|(said, at)| *said != error || at.elapsed() > Duration::from_mins(1)) {
                tracing::warn!(error, "waiting to try again");
                last_said = Some((error, Instant::now()));
            }
            sleep(AFTER_A_FAILURE).await;
        }
    };
    let ended = roles::stop_on_signal().run_until_cancelled(relaying).await;
    tracing::info!(sent = relay.sent, refused = relay.refused, "stopped");
    ended.unwrap_or(Ok(()))
}

struct Relay {
    client: Client,
    /// Of the apps that could not take all their rows when they were last tried.
    paces: HashMap<String, Pace>,
    sent: usize,
    refused: usize,
}

struct Pace {
    not_before: Instant,
    batch: usize,
}

impl Relay {
    async fn run(&mut self, address: &DatabaseAddress, table: &Table, once: bool) -> anyhow::Result<()> {
        let mut outbox = Outbox::open(address, table).await?;
        tracing::info!(%table, "relaying");
        loop {
            let began = Instant::now();
            self.paces.retain(|_, pace| pace.not_before + Duration::from_mins(1) > began);
            let resting = self.paces.iter().filter(|(_, pace)| pace.not_before > began);
            let resting: Vec<String> = resting.map(|(app, _)| app.clone()).collect();
            match outbox.take(&resting).await? {
                Some(rows) if !rows.is_empty() => self.round(&outbox, rows, once).await?,
                Some(_) if once && resting.is_empty() => return outbox.check_empty().await,
                // Rows that wait behind a refused one make each look longer, and must not keep the database busy.
                _ => sleep((began.elapsed() * 4).clamp(LOOK_EVERY, AFTER_A_FAILURE)).await,
            }
        }
    }

    async fn round(&mut self, outbox: &Outbox, rows: Vec<Row>, once: bool) -> anyhow::Result<()> {
        let mut by_app: BTreeMap<String, Vec<Row>> = BTreeMap::new();
        rows.into_iter().for_each(|row| by_app.entry(row.app_slug.clone()).or_default().push(row));
        let until = Instant::now() + LONGEST_ROUND;
        let publishing = stream::iter(by_app).map(async |(app, rows)| {
            let batch = self.paces.get(&app).map_or(LARGEST_BATCH, |pace| pace.batch);
            (publish(&self.client, &app, rows, batch, until).await, app)
        });
        let outcomes: Vec<_> = publishing.buffer_unordered(APPS_AT_ONCE).collect().await;

        let (mut sent, mut refused, mut failure) = (Vec::new(), Vec::new(), None);
        for (outcome, app) in outcomes {
            for (row, error) in &outcome.refused {
                tracing::warn!(row, app, error, "a row was refused");
            }
            sent.extend(outcome.sent);
            refused.extend(outcome.refused);
            let wait = match outcome.setback {
                None => {
                    self.paces.remove(&app);
                    continue;
                }
                Some(Setback::Quota(wait)) => wait,
                Some(Setback::App(error)) if !once => {
                    tracing::warn!(app, error = format!("{error:#}"), "an app's rows must wait");
                    AFTER_A_FAILURE
                }
                Some(Setback::App(error) | Setback::Server(error)) => {
                    failure = Some(error);
                    continue;
                }
            };
            self.paces.insert(app, Pace { not_before: Instant::now() + wait, batch: outcome.batch });
        }
        outbox.settle(&sent, &refused).await.context("cannot delete the rows that were sent")?;
        self.sent += sent.len();
        self.refused += refused.len();
        failure.map_or(Ok(()), Err)
    }
}
