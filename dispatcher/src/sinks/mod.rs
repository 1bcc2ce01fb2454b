//! Where messages go. A sink takes a signed message and says what became of it. It knows nothing of
//! leases, retries or signatures.
//!
//! A new kind of sink is a file that implements [`Sink`], and a line in [`open`]. It reaches the network through
//! the [`Client`], which holds the guard, the proxy and the roots.

mod amqp;
pub mod http;
mod message;
mod receipt;
mod sigv4;
#[expect(clippy::result_large_err, reason = "a receipt is returned by value either way")]
mod sqs;

use std::time::Duration;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use hookhaul_shared::model::endpoint::Destination;
use hookhaul_shared::model::{EndpointSecrets, EndpointType};
use hookhaul_shared::settings::Settings;

pub use self::http::{Client, Options};
pub use self::message::{Headers, Label, Message, Name};
pub use self::receipt::Receipt;

#[async_trait]
pub trait Sink: Send + Sync {
    async fn deliver(&self, client: &Client, message: &Message, label: &Label<'_>, timeout: Duration) -> Receipt;

    /// Roughly the memory that it keeps between messages.
    fn bytes(&self) -> usize {
        0
    }
}

pub fn open(
    to: &Destination,
    secrets: &EndpointSecrets,
    options: Options,
    settings: &Settings,
) -> anyhow::Result<Box<dyn Sink>> {
    const MISSING: &str = "the endpoint lacks the settings of its type";
    Ok(match to.kind {
        EndpointType::Http => Box::new(http::Destination::new(&to.url, options, settings)?),
        EndpointType::Amqp => {
            Box::new(amqp::Exchange::new(secrets.amqp.as_ref().context(MISSING)?, options, settings)?)
        }
        EndpointType::Sqs => Box::new(sqs::Queue::new(secrets.sqs.as_ref().context(MISSING)?, options, settings)?),
        EndpointType::Poll => bail!("nothing is sent to an endpoint that is polled"),
    })
}

#[async_trait]
impl Sink for http::Destination {
    async fn deliver(&self, client: &Client, message: &Message, _: &Label<'_>, timeout: Duration) -> Receipt {
        client.request(self, message, timeout).await
    }
}
