//! The open HTTP/2 connections, by origin and identity. Another is made only when all are full.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::link::Link;
use crate::sinks::http::connection::Connection;
use crate::sinks::http::destination::Destination;
use crate::sinks::http::dialer::Dialer;
use crate::sinks::http::failure::{Deadline, Failure};
use crate::sinks::http::pool::{KEEP_FOR, PoolKey};

pub struct Links {
    origins: Mutex<HashMap<PoolKey, Arc<Origin>>>,
    most_origins: usize,
}

#[derive(Default)]
struct Origin {
    known: Mutex<Known>,
    /// Held while connecting, so that attempts which start together make one connection.
    dialling: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    /// With the time of its last use. Every other holder of a link is a stream.
    links: Vec<(Instant, Arc<Link>)>,
    /// When the receiver last chose HTTP/1.1.
    declined_at: Option<Instant>,
}

pub enum Way {
    Http2 {
        link: Arc<Link>,
        reused: bool,
    },
    /// With the connection on which the receiver has just chosen it, if it has.
    Http1(Option<Connection>),
}

impl Links {
    pub fn new(most_origins: usize) -> Self {
        Self { origins: Mutex::default(), most_origins }
    }

    pub async fn way_to(&self, to: &Destination, dialer: &Dialer, deadline: Deadline) -> Result<Way, Failure> {
        let origin = self.origin(&to.pool_key);
        if let Some(way) = origin.known_way() {
            return Ok(way);
        }
        let _turn = deadline.limit(", while connecting", async { Ok(origin.dialling.lock().await) }).await?;
        if let Some(way) = origin.known_way() {
            return Ok(way);
        }
        let connection = dialer.connect(to, deadline, true).await?;
        if !connection.is_http2 {
            origin.known.lock().declined_at = Some(Instant::now());
            return Ok(Way::Http1(Some(connection)));
        }
        let link = Arc::new(deadline.limit(", during the HTTP/2 handshake", Link::open(connection)).await?);
        origin.known.lock().links.push((Instant::now(), link.clone()));
        Ok(Way::Http2 { link, reused: false })
    }

    /// Past the limit, an origin's connection ends with its attempt.
    fn origin(&self, key: &PoolKey) -> Arc<Origin> {
        let mut origins = self.origins.lock();
        if origins.len() >= self.most_origins && !origins.contains_key(key) {
            return Arc::default();
        }
        origins.entry(key.clone()).or_default().clone()
    }

    pub async fn close_idle_connections(&self) {
        loop {
            sleep(KEEP_FOR / 6).await;
            self.origins.lock().retain(|_, origin| {
                let mut known = origin.known.lock();
                known.links.retain(|(used_at, link)| link.is_usable() && used_at.elapsed() < KEEP_FOR);
                known.declined_at.take_if(|at| at.elapsed() >= KEEP_FOR);
                !known.links.is_empty() || known.declined_at.is_some() || Arc::strong_count(origin) > 1
            });
        }
    }
}

impl Origin {
    fn known_way(&self) -> Option<Way> {
        let Known { links, declined_at } = &mut *self.known.lock();
        links.retain(|(_, link)| link.is_usable());
        match links.iter_mut().find(|(_, link)| Arc::strong_count(link) <= link.most_streams()) {
            Some((used_at, link)) => {
                *used_at = Instant::now();
                Some(Way::Http2 { link: link.clone(), reused: true })
            }
            None => declined_at.map(|_| Way::Http1(None)),
        }
    }
}
