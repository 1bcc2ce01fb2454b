//! What is sealed in an endpoint's row. A credential reads back masked, and a mask that is sent again keeps it,
//! but only for the server that it was given for.

use std::collections::{BTreeMap, HashSet};

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::destination::{Destination, is_same_server};
use crate::error::{Error, Result};
use crate::model::Unknown;
use crate::settings::{RESERVED_HEADERS, Settings};
use crate::signing::{Rotation, Secret};

pub const MASK: &str = "********";

const MOST_HEADERS: usize = 50;
const MOST_HEADER_BYTES: usize = 16 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EndpointSecrets {
    /// Used in place of the app's.
    pub secrets: Option<Rotation<Secret>>,
    pub headers: BTreeMap<String, String>,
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
        self.headers.iter_mut().map(|(name, value)| credential(format!("headers.{name}"), value)).collect()
    }

    pub(super) fn mask(&mut self) {
        self.credentials("").into_iter().for_each(|credential| MASK.clone_into(credential.value));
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
        let stored = stored.credentials(stored_url);
        self.credentials(&destination.url).into_iter().try_for_each(|credential| credential.unmask(&stored))
    }
}

impl Credential<'_> {
    fn unmask(self, stored: &[Credential]) -> Result<()> {
        let invalid = |problem| Err(Error::invalid(&self.field, problem));
        match stored.iter().find(|stored| stored.field.eq_ignore_ascii_case(&self.field)) {
            Some(_) if self.value.len() > MASK.len() && self.value.starts_with(MASK) => {
                invalid("starts with the stars that stand for the stored value; remove them to give a new one")
            }
            _ if self.value != MASK => Ok(()),
            None => invalid("is masked, but there is no stored value to keep"),
            Some(kept) if kept.given_for.iter().zip(&self.given_for).all(|(was, is)| is_same_server(was, is)) => {
                self.value.clone_from(kept.value);
                Ok(())
            }
            Some(_) => invalid("must be given again, or removed, because the host that it was given for has changed"),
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
