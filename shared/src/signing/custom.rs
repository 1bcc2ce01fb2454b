//! An HMAC of the sender's own design, for receivers that were written for another sender.

use std::collections::{BTreeMap, HashSet};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::template::{Template, Variable};
use crate::error::{Error, Result};
use crate::input::check_text;
use crate::keywords;
use crate::settings::RESERVED_HEADERS;

const MOST_HEADERS: usize = 10;
const MOST_NAME_BYTES: usize = 256;
const MOST_SECRET_BYTES: usize = 4096;
const SIGNED: &[Variable] = &[Variable::Body, Variable::Id, Variable::Timestamp, Variable::EventName];

keywords! {
    #[derive(Default)]
    HmacAlgorithm {
        #[default]
        Sha256 = "sha256",
        Sha1 = "sha1",
        Sha512 = "sha512",
    }
}

keywords! {
    #[derive(Default)]
    HmacEncoding {
        #[default]
        Hex = "hex",
        Base64 = "base64",
    }
}

/// An HMAC of your own design, sent beside the app's signatures.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomSignature {
    /// Any text, used as it is. It reads back masked.
    pub secret: String,
    #[serde(default)]
    pub algorithm: HmacAlgorithm,
    #[serde(default)]
    pub encoding: HmacEncoding,
    /// What is signed: a template over `{body}`, `{id}`, `{timestamp}` and `{event_name}`.
    #[serde(default = "body_alone")]
    #[schema(example = "{timestamp}.{body}")]
    pub content: String,
    /// Up to 10. Each value is a template over the same names and `{signature}`.
    #[schema(example = json!({"Stripe-Signature": "t={timestamp},v1={signature}"}))]
    pub headers: BTreeMap<String, String>,
}

fn body_alone() -> String {
    "{body}".to_owned()
}

impl Default for CustomSignature {
    fn default() -> Self {
        let (algorithm, encoding) = Default::default();
        Self { secret: String::new(), algorithm, encoding, content: body_alone(), headers: BTreeMap::new() }
    }
}

impl CustomSignature {
    pub(crate) fn check(&self, jwt_header: &HeaderName) -> Result<()> {
        check_text("secret", &self.secret, MOST_SECRET_BYTES)?;
        if self.headers.len() > MOST_HEADERS {
            return Err(Error::invalid("headers", format!("must be {MOST_HEADERS} at most")));
        }
        let mut seen = HashSet::new();
        for (name, value) in &self.headers {
            let invalid = |problem: &str| Error::invalid(format!("headers.{name}"), problem);
            let parsed = HeaderName::try_from(name).ok().filter(|_| name.len() <= MOST_NAME_BYTES);
            let parsed = parsed.ok_or_else(|| invalid("is not a header's name"))?;
            if RESERVED_HEADERS.contains(&parsed.as_str()) || parsed == jwt_header {
                return Err(invalid("signs or frames the request already, and cannot be set"));
            }
            if !seen.insert(parsed) {
                return Err(invalid("is given twice"));
            }
            HeaderValue::try_from(value).map_err(|_| invalid("must not contain a control character"))?;
        }
        let signer = self.signer()?;
        if signer.content.names().next().is_none() {
            return Err(Error::invalid("content", "must name something to sign, such as {body}"));
        }
        if !signer.headers.iter().flat_map(Template::names).any(|name| name == Variable::Signature) {
            return Err(Error::invalid("headers", "must have a value with {signature} in it"));
        }
        Ok(())
    }

    pub fn signer(&self) -> Result<CustomSigner> {
        let algorithm = match self.algorithm {
            HmacAlgorithm::Sha256 => hmac::HMAC_SHA256,
            HmacAlgorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            HmacAlgorithm::Sha512 => hmac::HMAC_SHA512,
        };
        let header = |(name, value): (&String, &String)| {
            Template::parse(value, Variable::ALL).map_err(|problem| Error::invalid(format!("headers.{name}"), problem))
        };
        Ok(CustomSigner {
            key: hmac::Key::new(algorithm, self.secret.as_bytes()),
            encoding: self.encoding,
            content: Template::parse(&self.content, SIGNED).map_err(|problem| Error::invalid("content", problem))?,
            headers: self.headers.iter().map(header).collect::<Result<_>>()?,
        })
    }
}

/// What the templates' names stand for.
pub struct Signed<'a> {
    pub body: &'a [u8],
    pub id: &'a str,
    pub timestamp: &'a str,
    pub event_name: &'a str,
}

impl Signed<'_> {
    fn value_of<'a>(&'a self, name: Variable, signature: &'a str) -> &'a [u8] {
        match name {
            Variable::Body => self.body,
            Variable::Id => self.id.as_bytes(),
            Variable::Timestamp => self.timestamp.as_bytes(),
            Variable::EventName => self.event_name.as_bytes(),
            Variable::Signature => signature.as_bytes(),
        }
    }
}

pub struct CustomSigner {
    key: hmac::Key,
    encoding: HmacEncoding,
    content: Template,
    headers: Vec<Template>,
}

impl CustomSigner {
    /// The values of the headers, in the order of their names.
    pub fn sign(&self, signed: &Signed) -> Vec<Vec<u8>> {
        let mut mac = hmac::Context::with_key(&self.key);
        self.content.fill(|name| signed.value_of(name, "")).for_each(|piece| mac.update(piece));
        let signature = match self.encoding {
            HmacEncoding::Hex => hex::encode(mac.sign()),
            HmacEncoding::Base64 => STANDARD.encode(mac.sign()),
        };
        let value =
            |header: &Template| header.fill(|name| signed.value_of(name, &signature)).flatten().copied().collect();
        self.headers.iter().map(value).collect()
    }
}
