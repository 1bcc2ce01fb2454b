//! Wakes the polls that are waiting. One query looks for all of them, so none holds a connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AppId, DeliveryId, EndpointId};
use hookhaul_shared::store::{Database, Statement};
use hookhaul_shared::{row, sql};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const LOOK_EVERY: Duration = Duration::from_millis(40);
/// Work that another poll holds, or a limit, can come free with no change that the query would see.
const RETRY_HELD_AFTER: Duration = Duration::from_secs(1);
const MOST_FOR_AN_ENDPOINT: usize = 32;
/// Half of the connections that the server takes, so that triggers always find one.
const MOST_IN_ALL: usize = 2048;
const MOST_FOR_AN_APP: usize = MOST_IN_ALL / 2;

row! {
    /// The ends of an endpoint's due work.
    #[derive(Clone, Copy, PartialEq)]
    struct Backlog {
        endpoint: EndpointId,
        oldest: DeliveryId,
        newest: DeliveryId,
    }
}

const LOOK: Statement<Backlog> = sql!(Backlog => "
    SELECT endpoint, oldest.id AS oldest,
           (SELECT id FROM work WHERE endpoint_id = endpoint AND due_at <= now() ORDER BY due_at DESC, id DESC LIMIT 1) AS newest
    FROM unnest($1::uuid[]) AS endpoint
    CROSS JOIN LATERAL (SELECT id FROM work WHERE endpoint_id = endpoint AND due_at <= now() ORDER BY due_at, id LIMIT 1) AS oldest");

pub struct Watcher {
    database: Database,
    /// A task looks for as long as this is not empty, and only that task takes anything out.
    watched: Mutex<HashMap<EndpointId, Watched>>,
}

struct Watched {
    app: AppId,
    news: watch::Sender<Option<Backlog>>,
}

pub struct Watch(watch::Receiver<Option<Backlog>>);

impl Watcher {
    pub fn new(database: Database) -> Self {
        Self { database, watched: Mutex::default() }
    }

    pub fn watch(self: &Arc<Self>, app: AppId, endpoint: EndpointId) -> Result<Watch> {
        let mut watched = self.watched.lock();
        let waiting = |it: &Watched| it.news.receiver_count();
        let of_app: usize = watched.values().filter(|it| it.app == app).map(waiting).sum();
        if watched.get(&endpoint).map_or(0, waiting) >= MOST_FOR_AN_ENDPOINT {
            return Err(Error::conflict(format!("{MOST_FOR_AN_ENDPOINT} polls of this endpoint are waiting already")));
        } else if of_app >= MOST_FOR_AN_APP || watched.values().map(waiting).sum::<usize>() >= MOST_IN_ALL {
            return Err(Error::unavailable("too many polls are waiting; poll again, or with no `wait_seconds`"));
        }
        if watched.is_empty() {
            tokio::spawn(self.clone().keep_looking());
        }
        let entry = watched.entry(endpoint).or_insert_with(|| Watched { app, news: watch::Sender::default() });
        Ok(Watch(entry.news.subscribe()))
    }

    async fn keep_looking(self: Arc<Self>) {
        loop {
            sleep(LOOK_EVERY).await;
            let endpoints: Vec<EndpointId> = {
                let mut watched = self.watched.lock();
                watched.retain(|_, it| !it.news.is_closed());
                watched.keys().copied().collect()
            };
            if endpoints.is_empty() {
                return;
            }
            // An outage is logged by the watch on the database, and the polls wait it out.
            let Ok(found) = self.database.query(LOOK, &[&endpoints]).await else { continue };
            let found: HashMap<EndpointId, Backlog> = found.into_iter().map(|it| (it.endpoint, it)).collect();
            for (endpoint, Watched { news, .. }) in self.watched.lock().iter() {
                let now = found.get(endpoint).copied();
                news.send_if_modified(|before| std::mem::replace(before, now) != now && now.is_some());
            }
        }
    }
}

impl Watch {
    /// Until a claim may find something.
    pub async fn until_news(&mut self) {
        while timeout(RETRY_HELD_AFTER, self.0.changed()).await.is_err() && self.0.borrow().is_none() {}
    }
}
