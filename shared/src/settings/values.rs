//! The rule for each kind of setting. A message repeats a value only where it cannot be a secret.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use http::HeaderName;
use ipnet::IpNet;
use lettre::{AsyncSmtpTransport, Tokio1Executor};
use secrecy::SecretString;
use tracing_subscriber::filter::LevelFilter;
use url::Url;

use super::RESERVED_HEADERS;
use crate::input::parse_duration;

type Parsed<T> = Result<T, String>;

fn require<T>(value: T, holds: bool, problem: &str) -> Parsed<T> {
    if holds { Ok(value) } else { Err(problem.to_owned()) }
}

pub fn parsed<T: FromStr<Err: Display>>(text: &str) -> Parsed<T> {
    text.parse().map_err(|error| format!("{error:#}"))
}

pub fn list<T>(parse: impl Fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Vec<T>> {
    move |text| {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<T> = items.map(&parse).collect::<Parsed<_>>()?;
        let any = !items.is_empty();
        require(items, any, "expected at least one item")
    }
}

pub fn between<T: FromStr + PartialOrd + Display>(least: T, most: T) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let number = text.parse().ok().filter(|number| least <= *number && *number <= most);
        number.ok_or_else(|| format!("expected a whole number from {least} to {most}, not `{text}`"))
    }
}

pub fn boolean(text: &str) -> Parsed<bool> {
    config::Value::from(text).into_bool().map_err(|_| format!("expected true or false, not `{text}`"))
}

pub fn duration(text: &str) -> Parsed<Duration> {
    let duration = parse_duration(text)
        .map_err(|_| format!("expected a duration such as 500ms, 30s, 5m, 2h or 30d, not `{text}`"))?;
    require(duration, duration <= Duration::from_hours(24 * 3650), "must be 3650d at most")
}

pub fn retention(text: &str) -> Parsed<Duration> {
    let retention = duration(text)?;
    require(retention, retention >= Duration::from_secs(1), "must be 1s at least")
}

pub fn retry_delay(text: &str) -> Parsed<Duration> {
    let delay = Duration::from_millis(duration(text)?.as_millis() as u64);
    require(delay, !delay.is_zero() && delay <= Duration::from_hours(24 * 30), "each delay must be from 1ms to 30d")
}

pub fn address(text: &str) -> Parsed<SocketAddr> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| format!("expected an address and a port, such as 0.0.0.0:8080, not `{text}`"))
}

pub fn name_server(text: &str) -> Parsed<SocketAddr> {
    let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)));
    address.map_err(|_| format!("expected an address such as 10.0.0.2 or 10.0.0.2:5353, not `{text}`"))
}

pub fn network(text: &str) -> Parsed<IpNet> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("expected a CIDR range such as 10.0.0.0/8, not `{text}`"))
}

pub fn web_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
}

/// A bare `#` in a password ends the URL there, which can leave one that parses.
fn with_password_encoded(text: &str) -> Parsed<()> {
    let (before_host, _) = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).unwrap_or_default();
    require((), !before_host.contains(['#', '/', '?']), "percent-encode the password: # is %23, / is %2F, ? is %3F")
}

pub fn proxy_url(text: &str) -> Parsed<Url> {
    with_password_encoded(text)?;
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "http");
    url.ok_or_else(|| "expected a URL that starts with http://".to_owned())
}

pub fn smtp_url(text: &str) -> Parsed<SecretString> {
    with_password_encoded(text)?;
    let valid = AsyncSmtpTransport::<Tokio1Executor>::from_url(text).is_ok();
    require(text.into(), valid, "expected a URL such as smtps://user:password@host or smtp://host:587?tls=required")
}

pub fn admin_key(text: &str) -> Parsed<SecretString> {
    require((), text.len() >= 24, "must be 24 characters at least")?;
    require(text.into(), text.bytes().all(|byte| byte.is_ascii_graphic()), "must be ASCII without spaces")
}

pub fn amqp_prefix(text: &str) -> Parsed<String> {
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    require(
        (),
        text != "amq" && !text.starts_with("amq."),
        "the broker keeps names that start with `amq.` for itself",
    )?;
    require(
        text.to_owned(),
        plain && text.len() <= 128,
        "expected up to 128 letters, digits, dots, dashes or underscores",
    )
}

pub fn header_name(text: &str) -> Parsed<HeaderName> {
    let name: HeaderName = parsed(text)?;
    let free = !RESERVED_HEADERS.contains(&name.as_str());
    require(name, free, "names a header that already signs or frames the request")
}

pub fn frame_ancestor(text: &str) -> Parsed<String> {
    let one_source = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b';');
    require(text.to_owned(), one_source, "expected origins such as https://app.example.com, separated by commas")
}

/// As a browser writes it in `Origin`.
pub fn origin(text: &str) -> Parsed<String> {
    let url = web_url(text).ok().filter(|url| url.path() == "/" && url.query().is_none() && !text.contains(['*', '@']));
    let origin = url.map(|url| url.origin().ascii_serialization()).or((text == "*").then(|| text.to_owned()));
    origin
        .ok_or_else(|| format!("expected `*`, or origins with no path, such as https://app.example.com, not `{text}`"))
}

pub fn ca_file(text: &str) -> Parsed<PathBuf> {
    crate::tls::read_roots(text.as_ref()).map(|_| text.into()).map_err(|error| format!("{error:#}"))
}

pub fn log_level(text: &str) -> Parsed<String> {
    let level = text.parse::<LevelFilter>();
    level
        .map(|level| level.to_string())
        .map_err(|_| format!("expected error, warn, info, debug or trace, not `{text}`"))
}
