//! Takes out of the rejected queue what belongs to deleted apps, and what is past `RETENTION`. The broker
//! expires messages only at the head of a queue, and never those that it moved there itself.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use hookhaul_shared::broker::rejection::{self, Owner, Rejection};
use hookhaul_shared::broker::{Link, RejectedQueue};
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, Time};
use hookhaul_shared::store::{self, Database};
use hookhaul_shared::{row, sql};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::chores::Progress;

/// A walk rests this many times as long as it took, so that a long queue is not walked without end.
const REST: u32 = 4;

static MEMORY: Mutex<Memory> = Mutex::const_new(Memory { link: None, last_walk: None });

struct Memory {
    link: Option<Link>,
    last_walk: Option<Walk>,
}

struct Walk {
    ended: Instant,
    took: Duration,
    kept: u32,
    last_deletion: Option<Time>,
}

/// The apps whose rows the purge has yet to remove, which takes it 90 s at least.
struct Deleted {
    slugs: HashSet<String>,
    last: Option<Time>,
}

pub async fn run(context: &Context) -> anyhow::Result<Progress> {
    let mut memory = MEMORY.lock().await;
    let link = match memory.link.take().filter(Link::is_open) {
        Some(link) => link,
        None => context.broker.connect("retention").await?,
    };
    let waiting = link.inspect(&context.broker.topology.rejected).await?.message_count();
    memory.link = Some(link);
    if waiting == 0 {
        return Ok(Progress::Done);
    }

    let deleted = deleted_apps(&context.database).await?;
    let period = (context.settings.retention / 20).min(Duration::from_hours(1));
    let is_due = memory.last_walk.as_ref().is_none_or(|last| {
        let has_news = deleted.last.is_some() && (deleted.last != last.last_deletion || waiting != last.kept);
        last.ended.elapsed() >= last.took * REST && (has_news || last.ended.elapsed() >= period)
    });
    if is_due && let Some(mut queue) = RejectedQueue::open(&context.broker).await? {
        let began = Instant::now();
        let kept = walk(context, &mut queue, &deleted).await;
        queue.close().await;
        memory.last_walk =
            Some(Walk { ended: Instant::now(), took: began.elapsed(), kept: kept?, last_deletion: deleted.last });
    }
    Ok(Progress::Done)
}

/// Gives how many messages stay.
async fn walk(context: &Context, queue: &mut RejectedQueue, deleted: &Deleted) -> anyhow::Result<u32> {
    let now = context.database.now().await?;
    let mut alive = Alive { database: &context.database, known: HashMap::new() };
    let (mut kept, mut removed) = (0, 0);
    queue.skip_bodies()?;
    while let Some(message) = queue.next().await? {
        let rejection = Rejection::of(&message);
        let age = rejection.at.and_then(|at| (now - at).to_std().ok()).unwrap_or_default();
        let freed_slug = rejection::slug_of(&message.routing_key).filter(|slug| deleted.slugs.contains(*slug));
        let goes = match (rejection.owner, freed_slug) {
            _ if age > context.settings.retention => true,
            (Owner::App(app), _) => !alive.has(app).await?,
            (_, Some(slug)) => !app_called(&context.database, slug).await?.is_some_and(|app| rejection.came_after(app)),
            (_, None) => false,
        };
        if goes {
            queue.remove(&message)?;
            removed += 1;
        } else {
            kept += 1;
        }
    }
    if removed > 0 {
        tracing::info!(removed, kept, "removed rejected messages that were too old or for deleted apps");
    }
    Ok(kept)
}

struct Alive<'a> {
    database: &'a Database,
    known: HashMap<AppId, bool>,
}

impl Alive<'_> {
    const MOST_KNOWN: usize = 10_000;

    async fn has(&mut self, app: AppId) -> store::Result<bool> {
        let if_alive = sql!(AppId => "SELECT id FROM apps WHERE id = $1 AND deleted_at IS NULL");
        if let Some(alive) = self.known.get(&app) {
            return Ok(*alive);
        }
        let alive = self.database.query_opt(if_alive, &[&app]).await?.is_some();
        if self.known.len() < Self::MOST_KNOWN {
            self.known.insert(app, alive);
        }
        Ok(alive)
    }
}

async fn app_called(database: &Database, slug: &str) -> store::Result<Option<AppId>> {
    let app = sql!(AppId => "SELECT id FROM apps WHERE slug = $1 AND deleted_at IS NULL");
    database.query_opt(app, &[&slug]).await
}

async fn deleted_apps(database: &Database) -> store::Result<Deleted> {
    row! {
        struct App {
            slug: String,
            deleted_at: Time,
        }
    }
    let latest = sql!(App => "
        SELECT slug, deleted_at FROM apps WHERE deleted_at IS NOT NULL ORDER BY deleted_at DESC LIMIT 10000");
    let apps = database.query(latest, &[]).await?;
    Ok(Deleted { last: apps.first().map(|app| app.deleted_at), slugs: apps.into_iter().map(|app| app.slug).collect() })
}
