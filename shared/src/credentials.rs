//! A user and password written into a URL.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

/// Takes them out of the URL, and returns them as the value of an authorization header.
pub fn take_basic_authorization(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).ok()?;
    url.set_username("").ok()?;
    Some(format!("Basic {}", STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>())))
}
