//! An endpoint: where an app's events go, and how. Its spec is made of parts, each with its own rules.

mod amqp;
mod combination;
mod destination;
mod limits;
mod oauth2;
mod policy;
mod secrets;
mod shape;
mod sqs;
mod subscription;
mod tls;
mod transformation;

use serde::{Deserialize, Serialize};

pub use self::amqp::Amqp;
pub use self::combination::POLL_TOKEN_PREFIX;
pub(crate) use self::destination::checked_url;
pub use self::destination::{Destination, EndpointType, is_same_server, without_query};
pub use self::limits::{Batch, Limits, OrderBy, RateLimit};
pub use self::oauth2::{ClientAuth, OAuth2};
pub use self::policy::{Policy, RetryOn};
pub use self::secrets::EndpointSecrets;
pub(super) use self::secrets::unmask;
pub use self::shape::{BodyFormat, Shape};
pub use self::sqs::Sqs;
pub use self::subscription::Subscription;
pub use self::tls::Tls;
pub use self::transformation::Transformation;
use super::naming::{Metadata, check_metadata, check_uid};
use super::{EndpointId, EndpointNumber, Time, Unknown, check_channels, is_default};
use crate::error::Result;
use crate::input::check_description;
use crate::settings::Settings;

/// What a credential reads back as.
pub const MASK: &str = "********";
const NOTHING_STORED: &str = "is masked, but there is no stored value to keep";
const HOST_CHANGED: &str = "must be given again, or removed, because the host that it was given for has changed";

#[derive(Clone)]
pub struct Endpoint {
    pub id: EndpointId,
    pub number: EndpointNumber,
    pub config: EndpointConfig,
    pub health: Health,
    pub created_at: Time,
    pub updated_at: Time,
}

crate::row! {
    #[derive(Debug, Clone, Copy)]
    pub struct Health {
        /// Failed attempts since the last success.
        pub failure_count: i32,
        pub failing_since: Option<Time>,
        pub last_failure_at: Option<Time>,
        pub auto_disabled_at: Option<Time>,
    }
}

/// All that can be set on an endpoint.
#[derive(Clone)]
pub struct EndpointConfig {
    pub spec: EndpointSpec,
    /// Stored apart, since they can be large and only intake needs them.
    pub subscriptions: Vec<Subscription>,
    pub secrets: EndpointSecrets,
    pub is_active: bool,
}

/// Stored as one flat document, under the names of the parts' fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct EndpointSpec {
    pub description: Option<String>,
    /// The caller's own name for it, unique in its app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// With any, it gets only the events that share one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<String>,
    /// The one that it had in Svix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported_id: Option<String>,
    /// A number that Svix's API keeps for its callers. It has no effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub svix_version: Option<u16>,
    /// The requests a second that it has from its app. While its rate limit is just that, it follows the app's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_rate: Option<i64>,
    #[serde(flatten)]
    pub destination: Destination,
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(flatten)]
    pub policy: Policy,
    #[serde(flatten)]
    pub limits: Limits,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl EndpointConfig {
    pub fn new(spec: EndpointSpec) -> Self {
        Self { spec, subscriptions: Vec::new(), secrets: EndpointSecrets::default(), is_active: true }
    }

    pub fn url(&self) -> &str {
        &self.spec.destination.url
    }

    /// As it reads back, and as every edit starts.
    pub fn masked(mut self) -> Self {
        self.secrets.mask();
        self
    }

    /// A secret that came from the app's defaults was given for no host, and the endpoint's owner may not know it. So
    /// its mask keeps it wherever the endpoint moves.
    pub fn unmask_inherited(&mut self, before: &Self, blank: &Self) {
        let [stored, inherited] =
            [before, blank].map(|config| config.secrets.custom_signature.as_ref().map(|it| &it.secret));
        if let (Some(signature), Some(secret)) = (&mut self.secrets.custom_signature, inherited)
            && signature.secret == MASK
            && stored == inherited
        {
            signature.secret.clone_from(secret);
        }
    }

    /// Checks an edit of `before`, and gives it the form in which it is stored. What the installation's settings
    /// rule on is checked only if it changed, so that an endpoint can still be edited after they were tightened.
    pub fn settle(&mut self, before: Option<&Self>, settings: &Settings) -> Result<()> {
        self.settle_destination(before, settings)?;
        self.check_combination()?;
        self.secrets.settle(&self.spec.destination, before.map(|it| (&it.secrets, &it.spec.destination)), settings)?;
        check_description("description", self.spec.description.as_deref())?;
        self.spec.uid.as_deref().map_or(Ok(()), check_uid)?;
        check_metadata(&self.spec.metadata)?;
        check_channels("channels", &self.spec.channels)?;
        self.spec.policy.check()?;
        self.spec.limits.check()
    }
}
