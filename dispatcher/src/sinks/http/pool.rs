//! Idle connections, bounded across all hosts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::model::AppId;
use hookhaul_shared::tls::Identity;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::connection::Connection;

/// Shorter than the minute after which load balancers commonly forget a connection.
pub const KEEP_FOR: Duration = Duration::from_secs(30);

/// A connection that was made under one identity must never serve another, nor another app that has the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PoolKey {
    origin: Arc<str>,
    identity: Option<(AppId, [u8; 32])>,
}

impl PoolKey {
    pub fn new(origin: &str, app: AppId, identity: Option<&Identity>) -> Self {
        Self { origin: origin.into(), identity: identity.map(|identity| (app, identity.fingerprint())) }
    }
}

pub struct Pool {
    idle: Mutex<Idle>,
    most: usize,
}

#[derive(Default)]
struct Idle {
    /// The most recently used last.
    by_key: HashMap<PoolKey, Vec<(Instant, Connection)>>,
    count: usize,
}

impl Pool {
    pub fn new(most: usize) -> Self {
        Self { idle: Mutex::default(), most }
    }

    pub fn take(&self, key: &PoolKey) -> Option<Connection> {
        std::iter::from_fn(|| self.take_latest(key)).find_map(|mut kept| kept.is_quiet().then_some(kept))
    }

    fn take_latest(&self, key: &PoolKey) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let (_, connection) = idle.by_key.get_mut(key)?.pop()?;
        idle.count -= 1;
        Some(connection)
    }

    pub fn put(&self, key: &PoolKey, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.count < self.most {
            idle.by_key.entry(key.clone()).or_default().push((Instant::now(), connection));
            idle.count += 1;
        }
    }

    pub async fn close_idle_connections(&self) {
        loop {
            sleep(KEEP_FOR / 6).await;
            let mut idle = self.idle.lock();
            idle.by_key.retain(|_, connections| {
                connections.retain(|(since, _)| since.elapsed() < KEEP_FOR);
                !connections.is_empty()
            });
            idle.count = idle.by_key.values().map(Vec::len).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_serves_only_the_identity_that_made_it() {
        let key = |identity: Option<_>| PoolKey {
            origin: "https://hooks.test".into(),
            identity: identity.map(|it| (AppId::MIN, it)),
        };
        let (pool, (ours, _theirs)) = (Pool::new(1), tokio::io::duplex(1));
        pool.put(
            &key(Some([1; 32])),
            Connection { stream: Box::new(ours), round_trip: Duration::ZERO, is_http2: false },
        );
        let found = [None, Some([2; 32]), Some([1; 32])].map(|identity| pool.take(&key(identity)).is_some());
        assert_eq!(found, [false, false, true]);
    }
}
