//! Where messages go. A sink takes a signed message and says what became of it. It knows nothing of
//! leases, retries or signatures.
//!
//! A new kind of sink is a module beside `http`, a variant of [`Destination`] and a field of [`Sinks`].

pub mod http;
mod message;
mod receipt;

use std::time::Duration;

use hookhaul_shared::settings::Settings;

pub use self::message::{Headers, Message, Name};
pub use self::receipt::Receipt;

/// An endpoint's address, in the form that its sink needs.
pub enum Destination {
    Http(http::Destination),
}

pub struct Sinks {
    http: http::Client,
}

impl Sinks {
    pub fn new(settings: &Settings, most_idle: usize) -> anyhow::Result<Self> {
        Ok(Self { http: http::Client::new(settings, most_idle)? })
    }

    pub async fn deliver(&self, to: &Destination, message: &Message, timeout: Duration) -> Receipt {
        match to {
            Destination::Http(to) => self.http.post(to, message, timeout).await.unwrap_or_else(Receipt::from),
        }
    }

    /// Never returns.
    pub async fn close_idle_connections(&self) {
        self.http.close_idle_connections().await;
    }
}
