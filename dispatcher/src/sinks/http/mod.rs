//! The HTTP client for requests to receivers: one deadline, no redirects, and a bounded answer.
//!
//! It sends plainly and reads leniently. A status line settles the attempt whatever follows it, and anything
//! odd about an answer costs only its connection, which is then not used again.

mod answer;
mod body;
mod capture;
mod connection;
mod destination;
mod dialer;
mod exchange;
mod failure;
mod head;
mod http2;
mod pool;
mod proxy;
mod race;
mod resolver;
mod retry_after;
mod tls_failure;

use std::time::Duration;

use hookhaul_shared::settings::Settings;
use http::Uri;
use tokio::time::{Instant, sleep};

use self::connection::{Connection, Stream};
pub use self::destination::{Destination, Options};
use self::dialer::Dialer;
use self::exchange::Exchange;
use self::failure::{Deadline, Failure, Unanswered};
use self::http2::{Links, Way};
use self::pool::Pool;
use super::message::Message;
use super::receipt::Receipt;

const PROXY_LOGIN_REQUIRED: u16 = 407;
/// How often a request is sent again that an HTTP/2 receiver did not read.
const MOST_RESENDS: usize = 8;

pub struct Client {
    dialer: Dialer,
    pool: Pool,
    links: Links,
}

impl Client {
    pub fn new(settings: &Settings, most_idle: usize) -> anyhow::Result<Self> {
        Ok(Self { dialer: Dialer::new(settings)?, pool: Pool::new(most_idle), links: Links::new(most_idle) })
    }

    pub async fn close_idle_connections(&self) {
        let warnings = async {
            loop {
                self.dialer.warn_of_expiry();
                sleep(Duration::from_hours(24)).await;
            }
        };
        tokio::join!(self.pool.close_idle_connections(), self.links.close_idle_connections(), warnings);
    }

    /// A connection for another protocol, through the same guard, proxy and TLS.
    pub async fn dial(&self, to: &Destination, timeout: Duration) -> Result<Box<dyn Stream>, Receipt> {
        if let Some(blocked) = &to.blocked {
            return Err(Failure::blocked(blocked).into());
        }
        Ok(self.dialer.connect(to, Deadline::after(timeout), false).await?.stream)
    }

    pub async fn request(&self, to: &Destination, message: &Message, timeout: Duration) -> Receipt {
        if let Some(blocked) = &to.blocked {
            return Failure::blocked(blocked).into();
        }
        let deadline = Deadline::after(timeout);
        let outcome = match &to.http2_uri {
            // Boxed so that the many attempts without it stay small.
            Some(uri) => Box::pin(self.post_offering_http2(to, uri, message, deadline)).await,
            None => self.post_in_http1(to, message, deadline).await,
        };
        outcome.unwrap_or_else(Receipt::from)
    }

    async fn post_offering_http2(
        &self,
        to: &Destination,
        uri: &Uri,
        message: &Message,
        deadline: Deadline,
    ) -> Result<Receipt, Failure> {
        let mut resends = 0;
        loop {
            let (outcome, reused) = match self.links.way_to(to, &self.dialer, deadline).await? {
                Way::Http2 { link, reused } => (http2::post(&link, uri, message, deadline).await, reused),
                Way::Http1(Some(fresh)) => (self.post_on(fresh, to, message, deadline).await, false),
                Way::Http1(None) => return self.post_in_http1(to, message, deadline).await,
            };
            match outcome {
                Err(Unanswered { unread: true, .. }) if reused && resends < MOST_RESENDS => resends += 1,
                outcome => return outcome.map_err(|unanswered| unanswered.failure),
            }
        }
    }

    async fn post_in_http1(&self, to: &Destination, message: &Message, deadline: Deadline) -> Result<Receipt, Failure> {
        let mut kept = self.pool.take(&to.pool_key);
        loop {
            let reused = kept.is_some();
            let connection = match kept.take() {
                Some(connection) => connection,
                // Boxed because a handshake's state is large, and most attempts never make one.
                None => Box::pin(self.dialer.connect(to, deadline, false)).await?,
            };
            match self.post_on(connection, to, message, deadline).await {
                // A receiver may close an idle connection at any moment. That is no failure of the attempt.
                Err(Unanswered { unread: true, .. }) if reused => {}
                outcome => return outcome.map_err(|unanswered| unanswered.failure),
            }
        }
    }

    async fn post_on(
        &self,
        mut connection: Connection,
        to: &Destination,
        message: &Message,
        deadline: Deadline,
    ) -> Result<Receipt, Unanswered> {
        let (request, unread_before) = (to.request_head(message), Instant::now() + connection.time_to_hear_of_close());
        let mut exchange = Exchange::new(&mut connection.stream, &request, &message.body);
        let head = match head::read(&mut exchange, deadline).await {
            Ok(head) => head,
            Err(failure) => {
                let unread = exchange.broke_in_silence() && (!exchange.is_sent() || Instant::now() < unread_before);
                return Err(Unanswered { failure, unread });
            }
        };
        if head.status == PROXY_LOGIN_REQUIRED && to.is_read_by_proxy() {
            return Err(Unanswered { failure: proxy::refusal(head.status), unread: false });
        }
        let receipt = answer::read(&mut exchange, &head, to.needs_body, deadline).await;
        if head.keep_alive && exchange.ended_cleanly() {
            self.pool.put(&to.pool_key, connection);
        }
        Ok(receipt)
    }
}
