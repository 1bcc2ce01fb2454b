//! What is sealed in an endpoint's row. A credential reads back masked, and a mask that is sent again keeps it,
//! but only for the server that it was given for.

use std::collections::{BTreeMap, HashMap, HashSet};

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::destination::{Destination, is_same_server};
use super::{Amqp, HOST_CHANGED, MASK, NOTHING_STORED, OAuth2, Sqs, Tls, Transformation};
use crate::error::{Error, Result};
use crate::model::{Time, Unknown};
use crate::settings::{RESERVED_HEADERS, Settings};
use crate::signing::{CustomSignature, Rotation, Secret};

const MOST_HEADERS: usize = 50;
const MOST_HEADER_BYTES: usize = 16 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EndpointSecrets {
    /// Used in place of the app's.
    pub secrets: Option<Rotation<Secret>>,
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_signature: Option<CustomSignature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<OAuth2>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transformation: Option<Transformation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amqp: Option<Amqp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sqs: Option<Sqs>,
    /// An endpoint that is polled and has none gets a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll_token: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

struct Credential<'a> {
    field: String,
    /// The URLs that it is shown to, or that it gives access to.
    given_for: Vec<String>,
    value: &'a mut String,
}

impl EndpointSecrets {
    /// Every value that is never shown again.
    fn credentials(&mut self, url: &str) -> Vec<Credential<'_>> {
        let credential = |field, value| Credential { field, given_for: vec![url.to_owned()], value };
        let headers = self.headers.iter_mut().map(|(name, value)| credential(format!("headers.{name}"), value));
        let options = [
            self.custom_signature.as_mut().map(|it| credential("custom_signature.secret".to_owned(), &mut it.secret)),
            self.oauth2.as_mut().map(|it| Credential {
                given_for: vec![url.to_owned(), it.token_url.clone()],
                ..credential("oauth2.client_secret".to_owned(), &mut it.client_secret)
            }),
            self.tls
                .as_mut()
                .and_then(|it| Some(credential("tls.client_key_pem".to_owned(), it.client_key_pem.as_mut()?))),
            self.sqs.as_mut().map(|it| credential("sqs.secret_access_key".to_owned(), &mut it.secret_access_key)),
        ];
        headers.chain(options.into_iter().flatten()).collect()
    }

    pub fn client_cert_expires_at(&self) -> Option<Time> {
        self.tls.as_ref()?.client_cert_expires_at
    }

    pub(super) fn mask(&mut self) {
        self.credentials("").into_iter().for_each(|credential| MASK.clone_into(credential.value));
        self.amqp.iter_mut().for_each(Amqp::mask);
    }

    /// For a caller who may not see those secrets that are shown again.
    pub fn conceal(&mut self) {
        (self.secrets, self.poll_token) = (None, None);
        if let Some(transformation) = &mut self.transformation {
            transformation.variables.values_mut().for_each(|value| MASK.clone_into(value));
        }
    }

    /// The names of the options that are kept here, beyond the two that every endpoint has.
    pub fn options(&self) -> Vec<String> {
        let fields = json!(self).as_object().cloned().unwrap_or_default();
        fields.into_iter().map(|(name, _)| name).filter(|name| name != "secrets" && name != "headers").collect()
    }

    pub(super) fn set_authorization(&mut self, value: String) {
        self.headers.retain(|name, _| !name.trim().eq_ignore_ascii_case("authorization"));
        self.headers.insert("Authorization".to_owned(), value);
    }

    pub(super) fn settle(
        &mut self,
        destination: &Destination,
        before: Option<(&Self, &Destination)>,
        settings: &Settings,
    ) -> Result<()> {
        let (mut stored, stored_url) = before.map(|(secrets, to)| (secrets.clone(), &to.url[..])).unwrap_or_default();
        self.headers = settled_headers(&self.headers, &stored.headers, settings)?;
        if let Some(oauth2) = &mut self.oauth2 {
            oauth2.settle(stored.oauth2.as_ref(), settings).map_err(|error| error.of_field("oauth2"))?;
        }
        let kept = stored.credentials(stored_url);
        self.credentials(&destination.url).into_iter().try_for_each(|credential| credential.unmask(&kept))?;

        if let Some(signature) = &self.custom_signature
            && self.custom_signature != stored.custom_signature
        {
            signature.check(&settings.jwt_header).map_err(|error| error.of_field("custom_signature"))?;
        }
        self.tls = self.tls.take().map_or(Ok(None), Tls::settled).map_err(|error| error.of_field("tls"))?;
        if let Some(transformation) = &mut self.transformation {
            transformation.settle(stored.transformation.as_ref()).map_err(|error| error.of_field("transformation"))?;
        }
        self.check_no_header_is_set_twice()
    }

    fn check_no_header_is_set_twice(&self) -> Result<()> {
        let of_signature = self.custom_signature.iter().flat_map(|signature| signature.headers.keys());
        let names = (self.oauth2.iter().map(|_| ("oauth2", "Authorization")))
            .chain(of_signature.map(|name| ("custom_signature.headers", name.as_str())))
            .chain(self.headers.keys().map(|name| ("headers", name.as_str())));
        let mut setters = HashMap::new();
        for (option, name) in names {
            if let Some(other) = setters.insert(name.to_ascii_lowercase(), option) {
                return Err(Error::invalid(format!("{option}.{name}"), format!("is also set by {other}; remove one")));
            }
        }
        Ok(())
    }
}

/// The same rules for a secret that was given for no host.
pub(in crate::model) fn unmask(field: &str, value: &mut String, mut stored: Option<String>) -> Result<()> {
    let credential = |value| Credential { field: field.to_owned(), given_for: Vec::new(), value };
    credential(value).unmask(stored.as_mut().map(credential).as_slice())
}

impl Credential<'_> {
    fn unmask(self, stored: &[Credential]) -> Result<()> {
        let invalid = |problem| Err(Error::invalid(&self.field, problem));
        match stored.iter().find(|stored| stored.field.eq_ignore_ascii_case(&self.field)) {
            Some(_) if self.value.len() > MASK.len() && self.value.starts_with(MASK) => {
                invalid("starts with the stars that stand for the stored value; remove them to give a new one")
            }
            Some(_) if self.value.len() > MASK.len() && self.value.ends_with(MASK) => {
                invalid("ends with the stars that stand for the stored value; remove them to give a new one")
            }
            _ if self.value != MASK => Ok(()),
            None => invalid(NOTHING_STORED),
            Some(kept) if kept.given_for.iter().zip(&self.given_for).all(|(was, is)| is_same_server(was, is)) => {
                self.value.clone_from(kept.value);
                Ok(())
            }
            Some(_) => invalid(HOST_CHANGED),
        }
    }
}

fn settled_headers(
    given: &BTreeMap<String, String>,
    stored: &BTreeMap<String, String>,
    settings: &Settings,
) -> Result<BTreeMap<String, String>> {
    let bytes: usize = given.iter().map(|(name, value)| name.len() + value.len()).sum();
    let adds_any = given.iter().any(|(name, value)| value != MASK || !stored.contains_key(name));
    if adds_any && (given.len() > MOST_HEADERS || bytes > MOST_HEADER_BYTES) {
        let problem = format!("must be {MOST_HEADERS} headers and {MOST_HEADER_BYTES} bytes at most");
        return Err(Error::invalid("headers", problem));
    }
    let (mut settled, mut seen) = (BTreeMap::new(), HashSet::new());
    for (name, value) in given {
        let name = name.trim();
        let invalid = |problem: &str| Error::invalid(format!("headers.{name}"), problem);
        let parsed = HeaderName::try_from(name).map_err(|_| invalid("is not a header's name"))?;
        if !stored.contains_key(name) && (RESERVED_HEADERS.contains(&parsed.as_str()) || parsed == settings.jwt_header)
        {
            return Err(invalid("signs or frames the request, and cannot be set"));
        }
        if !seen.insert(parsed) {
            return Err(invalid("is given twice"));
        }
        HeaderValue::try_from(value)
            .map_err(|_| invalid("must not contain a line break, a NUL or another control character"))?;
        settled.insert(name.to_owned(), value.trim().to_owned());
    }
    Ok(settled)
}
