//! Publishes to a customer's broker. A message counts only once the broker has routed and confirmed it.
//!
//! Each endpoint has a connection of its own, which lasts for as long as the dispatcher keeps the endpoint loaded.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hookhaul_shared::advice::{
    BROKER_BLOCKED, LOGIN_REFUSED, QUEUE_FAILED, QUEUE_MISSING, TOO_LARGE, UNFIT, UNROUTABLE,
};
use hookhaul_shared::broker::amqp::{Connection, Error, Properties, Property, Table, Uri};
use hookhaul_shared::model::endpoint::Amqp;
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::{Client, Label, Message, Options, Receipt, Sink, http};

/// It also bounds how many connections a dispatcher keeps, through its budget for loaded endpoints.
const BYTES_PER_CONNECTION: usize = 64 << 10;

pub struct Exchange {
    broker: http::Destination,
    login: Uri,
    name: String,
    routing_key: Option<String>,
    /// How the last try to connect went. Its lock is held through a try, so there is one at a time.
    latest: Mutex<Option<Result<Arc<Connection>, Receipt>>>,
}

impl Exchange {
    pub fn new(amqp: &Amqp, options: Options, settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            broker: http::Destination::new(amqp.origin()?.as_str(), options, settings)?.for_another_protocol(),
            login: amqp.uri()?,
            name: amqp.exchange.clone(),
            routing_key: amqp.routing_key.clone(),
            latest: Mutex::default(),
        })
    }

    async fn connection(&self, client: &Client, deadline: Instant) -> Result<Arc<Connection>, Receipt> {
        let asked_at = Instant::now();
        let mut latest = timeout_at(deadline, self.latest.lock()).await.map_err(|_| receipt(Error::Silent))?;
        match &*latest {
            Some(Ok(connection)) if connection.is_open() => Ok(connection.clone()),
            // Those who waited for a try share its failure, or they would try one after another.
            Some(Err(failure)) if asked_at <= failure.settled_at => Err(failure.clone()),
            _ => latest.insert(Box::pin(self.connect(client, deadline)).await).clone(),
        }
    }

    async fn connect(&self, client: &Client, deadline: Instant) -> Result<Arc<Connection>, Receipt> {
        let socket = client.dial(&self.broker, deadline - Instant::now()).await?;
        let opened = timeout_at(deadline, Connection::open_to_publish(socket, &self.login, "webhooks")).await;
        opened.unwrap_or(Err(Error::Silent)).map(Arc::new).map_err(receipt)
    }

    async fn publish(
        &self,
        client: &Client,
        message: &Message,
        label: &Label<'_>,
        deadline: Instant,
    ) -> Result<(), Receipt> {
        let properties = properties(message, label).ok_or_else(|| receipt(Error::LongName))?;
        let routing_key = self.routing_key.as_deref().unwrap_or(label.event_name).as_bytes();
        loop {
            let connection = self.connection(client, deadline).await?;
            // What is published to a broker that does not read would pile up here.
            unless_blocked(&connection)?;
            let publishing = connection.publish(&self.name, routing_key, message.body.clone(), properties.clone());
            match timeout_at(deadline, publishing).await.unwrap_or(Err(Error::Silent)) {
                // Another message was too large, for which the broker closes on all of them.
                Err(error) if size_refused(&error).is_some_and(|size| size != message.body.len()) => {}
                Err(Error::Silent) => {
                    unless_blocked(&connection)?;
                    if let Ok(mut latest) = self.latest.try_lock() {
                        latest.take_if(|latest| latest.as_ref().is_ok_and(|latest| Arc::ptr_eq(latest, &connection)));
                    }
                    return Err(receipt(Error::Silent));
                }
                outcome => return outcome.map_err(receipt),
            }
        }
    }
}

#[async_trait]
impl Sink for Exchange {
    async fn deliver(&self, client: &Client, message: &Message, label: &Label<'_>, timeout: Duration) -> Receipt {
        self.publish(client, message, label, Instant::now() + timeout).await.err().unwrap_or_else(Receipt::accepted)
    }

    fn bytes(&self) -> usize {
        BYTES_PER_CONNECTION
    }
}

/// A broker warns its owner of every connection that ends without a goodbye.
impl Drop for Exchange {
    fn drop(&mut self) {
        if let (Some(Ok(connection)), Ok(runtime)) = (self.latest.get_mut().take(), Handle::try_current()) {
            runtime.spawn(async move { connection.close().await });
        }
    }
}

fn properties(message: &Message, label: &Label) -> Option<Properties> {
    let mut headers = message.headers.for_queue();
    let content_type = headers.extract_if(.., |(name, _)| name == "content-type").last();
    let table = Table::of_texts(headers.iter().map(|(name, value)| (name.as_bytes(), *value)))?;
    let properties = (Properties::default().with_headers(table))
        .with(Property::MessageId, label.event_id.to_owned())
        .with(Property::Type, label.event_name.to_owned());
    Some(content_type.into_iter().fold(properties, |all, (_, value)| all.with(Property::ContentType, value.to_vec())))
}

#[expect(clippy::result_large_err, reason = "a receipt is returned by value either way")]
fn unless_blocked(connection: &Connection) -> Result<(), Receipt> {
    let reason = connection.blocked().borrow().clone();
    reason.map_or(Ok(()), |reason| Err(Receipt::unanswered(Verdict::Unreachable, BROKER_BLOCKED, &reason)))
}

/// From RabbitMQ's `message size 123 is larger than configured max size 100`.
fn size_refused(error: &Error) -> Option<usize> {
    let Error::Closed { text, .. } = error else { return None };
    text.split_once("message size ")?.1.split(' ').next()?.parse().ok()
}

fn receipt(error: Error) -> Receipt {
    let (verdict, kind) = match &error {
        _ if size_refused(&error).is_some() => (Verdict::Forbidden, TOO_LARGE),
        Error::LongName | Error::LongProperties => (Verdict::Forbidden, UNFIT),
        Error::Unroutable => (Verdict::Unreachable, UNROUTABLE),
        Error::Closed { code: 403 | 530, .. } => (Verdict::Unreachable, LOGIN_REFUSED),
        Error::Closed { code: 404, .. } => (Verdict::Unreachable, QUEUE_MISSING),
        _ => (Verdict::Unreachable, QUEUE_FAILED),
    };
    Receipt::unanswered(verdict, kind, &error.to_string())
}
