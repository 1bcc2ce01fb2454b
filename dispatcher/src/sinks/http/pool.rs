//! Idle connections by origin. hyper-util's pool has no bound across hosts, and does not say whether
//! a failed request was on a reused connection; this one does both.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::connection::Connection;

/// Shorter than the minute after which load balancers commonly forget a connection.
const KEEP_FOR: Duration = Duration::from_secs(30);

pub struct Pool {
    idle: Mutex<Idle>,
    most: usize,
}

#[derive(Default)]
struct Idle {
    /// The most recently used last.
    by_origin: HashMap<Arc<str>, Vec<(Instant, Connection)>>,
    count: usize,
}

impl Pool {
    pub fn new(most: usize) -> Self {
        Self { idle: Mutex::default(), most }
    }

    pub fn take(&self, origin: &str) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let (_, connection) = idle.by_origin.get_mut(origin)?.pop()?;
        idle.count -= 1;
        Some(connection)
    }

    pub fn put(&self, origin: &Arc<str>, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.count < self.most {
            idle.by_origin.entry(origin.clone()).or_default().push((Instant::now(), connection));
            idle.count += 1;
        }
    }

    pub async fn close_idle_connections(&self) {
        loop {
            sleep(KEEP_FOR / 6).await;
            let mut idle = self.idle.lock();
            idle.by_origin.retain(|_, connections| {
                connections.retain(|(since, _)| since.elapsed() < KEEP_FOR);
                !connections.is_empty()
            });
            idle.count = idle.by_origin.values().map(Vec::len).sum();
        }
    }
}
