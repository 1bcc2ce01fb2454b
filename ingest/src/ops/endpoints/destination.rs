//! An endpoint's URL and headers. No message here repeats either, since both can hold credentials.

use std::collections::{BTreeMap, HashSet};

use hookhaul_shared::credentials::take_basic_authorization;
use hookhaul_shared::settings::{RESERVED_HEADERS, Settings};
use http::{HeaderName, HeaderValue, Uri};
use url::Url;

use crate::error::{Error, Result};
use crate::input::check_text;

type Headers = BTreeMap<String, String>;

/// How a header's value reads back. Sent again, it means "keep".
pub const MASK: &str = "********";

const MOST_URL_BYTES: usize = 4096;
const MOST_HEADERS: usize = 50;
const MOST_HEADER_BYTES: usize = 16 << 10;

/// Returns the URL as it will be requested, and the authorization that was written into it.
pub fn checked_url(given: &str, settings: &Settings) -> Result<(String, Option<String>)> {
    let invalid = |problem: &str| Error::invalid("url", problem);
    let given = given.trim();
    check_text("url", given, MOST_URL_BYTES)?;
    if given.contains(char::is_control) {
        return Err(invalid("must not contain line breaks or other control characters"));
    }
    let mut url = Url::parse(given)
        .map_err(|error| invalid(&format!("is not a URL such as https://example.com/webhooks: {error}")))?;
    match url.scheme() {
        "https" => {}
        "http" if !settings.require_https => {}
        "http" => return Err(invalid("must start with https://, because HOOKHAUL_REQUIRE_HTTPS is on")),
        _ => return Err(invalid("must start with https:// or http://")),
    }
    settings.address_policy.check_literal(&url).map_err(|blocked| invalid(&blocked.to_string()))?;
    url.set_fragment(None);
    let authorization = take_basic_authorization(&mut url);
    url.as_str().parse::<Uri>().map_err(|error| invalid(&format!("cannot be requested: {error}")))?;
    Ok((url.into(), authorization))
}

pub fn set_authorization(headers: &mut Headers, value: String) {
    headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
    headers.insert("Authorization".to_owned(), value);
}

pub fn checked_headers(given: Headers, stored: &Headers, settings: &Settings) -> Result<Headers> {
    if given.len() > MOST_HEADERS
        || given.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MOST_HEADER_BYTES
    {
        return Err(Error::invalid(
            "headers",
            format!("must be {MOST_HEADERS} headers and {MOST_HEADER_BYTES} bytes at most"),
        ));
    }
    let (mut checked, mut seen) = (Headers::new(), HashSet::new());
    for (name, value) in given {
        let name = name.trim();
        let invalid = |problem: &str| Error::invalid(format!("headers.{name}"), problem);
        let parsed = HeaderName::try_from(name).map_err(|_| invalid("is not a header's name"))?;
        if RESERVED_HEADERS.contains(&parsed.as_str()) || parsed == settings.jwt_header {
            return Err(invalid("signs or frames the request, and cannot be set"));
        }
        if !seen.insert(parsed) {
            return Err(invalid("is given twice"));
        }
        HeaderValue::try_from(&value)
            .map_err(|_| invalid("must not contain a line break, a NUL or another control character"))?;
        let value = match value.trim() {
            MASK => {
                let kept = stored.iter().find(|(stored, _)| stored.eq_ignore_ascii_case(name));
                kept.ok_or_else(|| invalid("is masked, but there is no stored value to keep"))?.1
            }
            value => value,
        };
        checked.insert(name.to_owned(), value.to_owned());
    }
    Ok(checked)
}
