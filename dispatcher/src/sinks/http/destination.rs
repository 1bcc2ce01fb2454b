//! An endpoint's URL in the forms that a request needs.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use anyhow::Context as _;
use hookhaul_shared::address_policy::Blocked;
use hookhaul_shared::model::AppId;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::tls::{Identity, Trust};
use http::Uri;
use rustls::ClientConfig;
use url::{Host, Position, Url};

use super::pool::PoolKey;
use super::proxy;
use crate::sinks::message::Message;

#[derive(Clone)]
pub struct Options {
    pub app: AppId,
    pub identity: Option<Identity>,
    pub http2: bool,
}

pub struct Destination {
    pub(super) host: Host,
    pub(super) port: u16,
    pub(super) is_https: bool,
    pub(super) is_proxied: bool,
    /// Whether a proxy is to pass its bytes on unread.
    pub(super) is_tunnelled: bool,
    pub(super) pool_key: PoolKey,
    /// A literal address never reaches the resolver, so it is checked here.
    pub(super) blocked: Option<Blocked>,
    /// None unless HTTP/2 is to be offered.
    pub(super) http2_uri: Option<Box<Uri>>,
    pub(super) needs_body: bool,
    /// The request line after its method, and the headers that are the same every time.
    opening: Box<str>,
    own_tls: Option<Box<OwnTls>>,
}

struct OwnTls {
    identity: Identity,
    config: OnceLock<Arc<ClientConfig>>,
}

impl Destination {
    pub fn new(url: &str, Options { app, identity, http2 }: Options, settings: &Settings) -> anyhow::Result<Self> {
        let url = Url::parse(url).context("bad URL")?;
        let host = url.host().context("the URL has no host")?.to_owned();
        let (is_https, authority) = (url.scheme() == "https", &url[Position::BeforeHost..Position::AfterPort]);
        let proxy = settings.proxy_url.as_ref().filter(|_| !proxy::is_bypassed(&host, &settings.no_proxy));
        let path = &url[Position::BeforePath..Position::AfterQuery];
        // The installation's certificate is an identity too, so apps share no connection or session under it.
        let identity = identity.or_else(|| settings.client_identity_files.as_ref().map(|_| Identity::default()));
        let identity = identity.filter(|_| is_https);
        let opening = match proxy.filter(|_| !is_https) {
            Some(proxy) => {
                format!(" http://{authority}{path} HTTP/1.1\r\nHost: {authority}\r\n{}", proxy::login_line(proxy))
            }
            None => format!(" {path} HTTP/1.1\r\nHost: {authority}\r\n"),
        };
        Ok(Self {
            host,
            port: url.port_or_known_default().context("the URL has no port")?,
            is_https,
            is_proxied: proxy.is_some(),
            is_tunnelled: is_https,
            pool_key: PoolKey::new(&url[..Position::AfterPort], app, identity.as_ref()),
            blocked: settings.address_policy.check_literal(&url).err(),
            http2_uri: (http2 && is_https)
                .then(|| format!("https://{authority}{path}").parse().map(Box::new))
                .transpose()?,
            needs_body: false,
            opening: opening.into(),
            own_tls: identity.map(|identity| Box::new(OwnTls { identity, config: OnceLock::new() })),
        })
    }

    /// For a server that is asked for something, so that its answer's body is waited for and kept whole.
    pub fn needing_the_body(self) -> Self {
        Self { needs_body: true, ..self }
    }

    /// For a server that does not speak HTTP, whose origin the URL only stands for.
    pub fn for_another_protocol(self) -> Self {
        Self { is_tunnelled: true, ..self }
    }

    /// A plain request is addressed to the proxy itself; HTTPS passes through it unread.
    pub(super) fn is_read_by_proxy(&self) -> bool {
        self.is_proxied && !self.is_tunnelled
    }

    /// None without an identity.
    pub(super) fn own_tls(&self, usual_roots: &Trust, installation: Option<&Identity>) -> Option<&Arc<ClientConfig>> {
        let own = self.own_tls.as_ref()?;
        Some(own.config.get_or_init(|| Arc::new(own.identity.or(installation).client_config(usual_roots))))
    }

    pub(super) fn request_head(&self, message: &Message) -> Vec<u8> {
        const FOR_THE_REST: usize = 64;
        let of_headers: usize = message.headers.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
        let mut head = Vec::with_capacity(self.opening.len() + of_headers + FOR_THE_REST);
        head.extend_from_slice(message.method.as_str().as_bytes());
        head.extend_from_slice(self.opening.as_bytes());
        for (name, value) in message.headers.iter() {
            [name, b": ", value, b"\r\n"].iter().for_each(|part| head.extend_from_slice(part));
        }
        if !message.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(b"accept")) {
            head.extend_from_slice(b"Accept: */*\r\n");
        }
        write!(head, "Content-Length: {}\r\n\r\n", message.body.len()).expect("a vector takes any write");
        head
    }
}
