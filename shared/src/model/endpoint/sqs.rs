//! A customer's own queue at Amazon SQS, or at a service that speaks its protocol.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::destination::checked_url;
use crate::error::{Error, Result};
use crate::input::check_text;
use crate::settings::Settings;

/// Each delivery is a message, with the signatures as its attributes.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sqs {
    /// One that ends in `.fifo` gets a group and a deduplication id with each message.
    #[schema(example = "https://sqs.eu-west-1.amazonaws.com/123456789012/webhooks")]
    pub queue_url: String,
    #[schema(example = "eu-west-1")]
    pub region: String,
    /// Of a user who may `sqs:SendMessage` to the queue.
    pub access_key_id: String,
    /// It reads back masked.
    pub secret_access_key: String,
}

impl Sqs {
    /// Returns its address.
    pub(super) fn settle(&mut self, before: Option<&Self>, settings: &Settings) -> Result<String> {
        if before.is_none_or(|before| before.queue_url != self.queue_url) {
            if self.queue_url.trim().starts_with("arn:") {
                return Err(Error::invalid(
                    "queue_url",
                    "is the queue's ARN; give its URL, which starts with https://",
                ));
            }
            let url = checked_url("queue_url", &self.queue_url, settings)?;
            if url.path() == "/" || url.query().is_some() || !url.username().is_empty() || url.password().is_some() {
                return Err(Error::invalid(
                    "queue_url",
                    "must end in the account and the queue's name, with no login or query",
                ));
            }
            url.as_str().trim_end_matches('/').clone_into(&mut self.queue_url);
        }
        for (field, text) in [("region", &mut self.region), ("access_key_id", &mut self.access_key_id)] {
            check_text(field, text, 128)?;
            *text = text.trim().to_owned();
            if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
                return Err(Error::invalid(field, "must be letters, digits, dashes or underscores"));
            }
        }
        check_text("secret_access_key", &self.secret_access_key, 256)?;
        self.secret_access_key = self.secret_access_key.trim().to_owned();
        Ok(self.queue_url.clone())
    }
}
