//! Carries an installation of Svix over. The source is only read, and the server decides what is new, so a run that
//! is cut off, or that is long past, is made good by another.

mod from_api;
mod from_database;
mod keys;
mod patience;
mod summary;

use std::time::{Duration, Instant};

use clap::{ArgGroup, Args, Subcommand};
use futures_util::{StreamExt, TryStreamExt, stream};
use hookhaul_shared::input::Moment;
use hookhaul_shared::model::Time;
use hookhaul_shared::svix::EventType;
use hookhaul_shared::svix::records::{AppRecord, History, Import, MessageRecord, Report};
use hyper::{Method, StatusCode};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use url::Url;

use self::from_api::SvixApi;
use self::from_database::SvixDatabase;
use crate::client::{Client, Server, web_url};
use crate::exit::Exit;
use crate::{remote, terminal};

const REQUESTS_AT_ONCE: usize = 4;
/// Of apps and endpoints in one request.
const BATCH: usize = 200;
const TELL_EVERY: Duration = Duration::from_secs(5);

#[derive(Subcommand)]
pub enum Command {
    /// Carry over Svix's apps, endpoints, secrets and event types; run it again to catch up
    Svix(Options),
}

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["from_url", "from_database_url"])))]
pub struct Options {
    /// Svix's API, such as https://api.eu.svix.com
    #[arg(long, value_name = "URL", value_parser = web_url, requires = "from_token")]
    from_url: Option<Url>,
    /// A token for it; prefer the variable, which other users cannot see
    #[arg(long, env = "SVIX_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    from_token: Option<String>,
    /// The PostgreSQL of Svix's open-source server, which also holds what its API hides
    #[arg(long, value_name = "URL")]
    from_database_url: Option<String>,
    /// That server's main secret, if it has one; prefer the variable
    #[arg(long, env = "SVIX_MAIN_SECRET", hide_env_values = true, value_name = "SECRET")]
    main_secret: Option<String>,
    /// Which organization, if the database holds several
    #[arg(long, value_name = "ID", conflicts_with = "from_url")]
    org: Option<String>,
    /// Also the messages and their attempts, as far back as RETENTION goes
    #[arg(long)]
    messages: bool,
    /// Only the messages since then: 2h, 7d or a date
    #[arg(long, value_name = "TIME", value_parser = remote::moment, requires = "messages")]
    since: Option<String>,
    /// Only report what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: Server,
}

/// Some of a list, and where the next page starts, if there is one.
type Page<T> = (Vec<T>, Option<String>);

/// What a source has to say about itself goes in the report.
trait Source {
    async fn event_types(&self) -> anyhow::Result<Vec<EventType>>;
    async fn apps(&self, after: Option<String>, report: &Mutex<Report>) -> anyhow::Result<Page<AppRecord>>;
    async fn operational_app(&self) -> anyhow::Result<Option<AppRecord>>;
    /// Newest first.
    async fn messages(&self, app: &str, since: Time, before: Option<String>) -> anyhow::Result<Page<MessageRecord>>;
}

struct Run {
    target: Client,
    dry_run: bool,
    report: Mutex<Report>,
    bar: ProgressBar,
    last_told: Mutex<Instant>,
}

pub async fn run(Command::Svix(options): Command) -> anyhow::Result<()> {
    let since = options.since.as_deref().map(str::parse::<Moment>).transpose();
    let since = since.map_err(|problem| Exit::BadInput.because(format!("--since: {problem}")))?;
    let history_since = options.messages.then(|| since.map_or(Time::UNIX_EPOCH, |since| since.0));
    let run = Run {
        target: options.server.client()?,
        dry_run: options.dry_run,
        report: Mutex::default(),
        bar: terminal::progress("Reading Svix", None),
        last_told: Mutex::new(Instant::now()),
    };
    let outcome = match (&options.from_url, &options.from_database_url) {
        (Some(url), _) => {
            let source = SvixApi::new(url, options.from_token.as_deref().unwrap_or_default().trim())?;
            run.carry_over(&source, history_since).await
        }
        (None, url) => {
            let url = url.as_deref().unwrap_or_default();
            run.carry_over(&SvixDatabase::open(url, options.main_secret, options.org).await?, history_since).await
        }
    };
    run.bar.finish_and_clear();
    summary::print(&run.report.lock(), options.dry_run, outcome)
}

impl Run {
    async fn carry_over(&self, source: &impl Source, history_since: Option<Time>) -> anyhow::Result<()> {
        let kept_since = self.send(Import { event_types: source.event_types().await?, ..Import::default() }).await?;
        let mut after = None;
        loop {
            let (apps, next) = source.apps(after, &self.report).await?;
            let live: Vec<String> = apps.iter().filter(|app| !app.is_deleted).map(|app| app.id.clone()).collect();
            let sent = stream::iter(batches(apps)).map(|apps| self.send(Import { apps, ..Import::default() }));
            sent.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<Vec<Time>>().await?;
            if let Some(since) = history_since {
                let sent = stream::iter(live).map(|app| self.carry_history(source, app, since.max(kept_since)));
                sent.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
            }
            after = next;
            if after.is_none() {
                break;
            }
        }
        let apps = Vec::from_iter(source.operational_app().await?);
        self.send(Import { apps, ..Import::default() }).await.map(drop)
    }

    async fn carry_history(&self, source: &impl Source, app: String, since: Time) -> anyhow::Result<()> {
        let mut before = None;
        loop {
            let (messages, next) = source.messages(&app, since, before).await?;
            if self.dry_run {
                self.report.lock().messages.made += messages.len() as u64;
                self.show_progress();
            } else if !messages.is_empty() {
                self.send(Import { history: Some(History { app: app.clone(), messages }), ..Import::default() })
                    .await?;
            }
            before = next;
            if before.is_none() {
                return Ok(());
            }
        }
    }

    /// Gives the time from which the server keeps history.
    async fn send(&self, import: Import) -> anyhow::Result<Time> {
        let body = serde_json::to_vec(&Import { dry_run: self.dry_run, ..import })?;
        let answer = patience::send(&self.target, Method::POST, "/api/v1/import", body.into()).await?;
        if answer.status == StatusCode::NOT_FOUND {
            return Err(
                Exit::NotFound.because(format!("{} is not a Hookhaul that can import; check --url", self.target.url))
            );
        }
        let report: Report = answer.read()?;
        let kept_since = report.kept_since;
        self.report.lock().add(report);
        self.show_progress();
        Ok(kept_since)
    }

    /// Where no bar can be drawn, as in a job's log, it is a line now and then.
    fn show_progress(&self) {
        let (progress, mut last_told) = (summary::progress(&self.report.lock()), self.last_told.lock());
        if self.bar.is_hidden() && last_told.elapsed() >= TELL_EVERY {
            *last_told = Instant::now();
            terminal::note(&progress);
        }
        self.bar.set_message(progress);
    }
}

fn batches(apps: Vec<AppRecord>) -> Vec<Vec<AppRecord>> {
    let (mut batches, mut room) = (Vec::<Vec<AppRecord>>::new(), 0);
    for app in apps {
        let size = 1 + app.endpoints.len();
        match batches.last_mut().filter(|_| size <= room) {
            Some(batch) => batch.push(app),
            None => {
                batches.push(vec![app]);
                room = BATCH;
            }
        }
        room = room.saturating_sub(size);
    }
    batches
}
