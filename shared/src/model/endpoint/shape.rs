//! What an endpoint's requests look like.

use serde::{Deserialize, Serialize};

use crate::keywords;

keywords! {
    /// Whether the payload is wrapped with its type and time, sent alone, or wrapped as CloudEvents 1.0 prescribes.
    #[derive(Default)]
    BodyFormat {
        #[default]
        Envelope = "envelope",
        Raw = "raw",
        Cloudevents = "cloudevents",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Shape {
    pub body_format: BodyFormat,
}
