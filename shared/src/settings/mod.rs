//! Every setting, with its default and its rule.

mod brand;
mod oidc;
mod reader;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use brand::{Colour, Logo};
use http::{HeaderName, HeaderValue};
pub use oidc::{DISCOVERY_PATH, Oidc};
use reader::Reader;
pub use reader::{Pairs, SettingsError};
use secrecy::SecretString;
use url::Url;
use values::{between, list, parsed};

use crate::address_policy::AddressPolicy;
use crate::broker::BrokerNode;
use crate::sealing::Sealer;
use crate::store::DatabaseAddress;
use crate::telemetry::LogFormat;

pub const DEFAULT_JWT_HEADER: &str = "x-wildo-webhook-signature";
pub const DEFAULT_JWT_ISSUER: &str = "wildo-application";
pub const DEFAULT_JWT_AUDIENCE: &str = "WEBHOOK";

/// Headers that sign or frame a request, which neither an endpoint nor `JWT_HEADER` may take.
pub const RESERVED_HEADERS: &[&str] = &[
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "host",
    "content-type",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "upgrade",
    "expect",
    "te",
    "trailer",
    "proxy-authorization",
    "proxy-connection",
];

pub struct Settings {
    pub database: DatabaseAddress,
    pub database_for_reading: Option<DatabaseAddress>,
    pub database_pool_size: usize,
    pub broker_nodes: Vec<BrokerNode>,
    pub amqp_prefix: String,
    pub admin_key: Option<SecretString>,
    pub sealer: Sealer,
    pub listen: SocketAddr,
    pub portal_listen: Option<SocketAddr>,
    pub portal_listen_operators: bool,
    pub metrics_listen: SocketAddr,
    pub public_url: Option<Url>,
    pub operators_url: Option<Url>,
    pub oidc: Option<Oidc>,
    pub cors_origins: Vec<String>,
    pub portal_name: String,
    pub portal_logo: Option<Logo>,
    pub portal_accent: Option<Colour>,
    pub portal_frame_ancestors: Vec<String>,
    pub retry_delays: Vec<Duration>,
    pub address_policy: AddressPolicy,
    pub require_https: bool,
    pub extra_ca_file: Option<PathBuf>,
    /// The certificate and the key, for endpoints that have none of their own.
    pub client_identity_files: Option<(PathBuf, PathBuf)>,
    pub proxy_url: Option<Url>,
    /// Hosts, domains and networks that are reached without the proxy, as curl's `NO_PROXY` lists them.
    pub no_proxy: Vec<String>,
    /// Empty for the system's.
    pub name_servers: Vec<SocketAddr>,
    pub user_agent: HeaderValue,
    pub propagate_traces: bool,
    pub jwt_header: HeaderName,
    pub jwt_issuer: String,
    pub jwt_audience: String,
    pub auto_disable_failures: i32,
    pub auto_disable_after: Duration,
    pub retention: Duration,
    pub audit_retention: Duration,
    pub keep_answers: KeepAnswers,
    pub max_payload_bytes: usize,
    pub max_endpoints_per_app: i64,
    pub dispatch_slots: usize,
    pub shutdown_grace: Duration,
    pub smtp: Option<Smtp>,
    pub log_level: String,
    pub log_format: Option<LogFormat>,
    /// To be logged once there is a log.
    pub warnings: Vec<String>,
}

crate::keywords! {
    /// Of which answers the headers and the body are stored.
    KeepAnswers {
        All = "all",
        Failures = "failures",
    }
}

pub struct Smtp {
    pub url: SecretString,
    pub from: lettre::message::Mailbox,
}

/// Only ingest checks API keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AdminKey {
    Required,
    Optional,
}

impl Settings {
    /// The environment wins over the file.
    pub fn load(file: Option<&Path>, admin_key: AdminKey) -> Result<Self, SettingsError> {
        Self::read(Reader::new(&[], file, &[])?, admin_key)
    }

    /// The file and the environment win over `defaults`, and lose to `overrides`.
    pub fn load_between(defaults: Pairs, file: Option<&Path>, overrides: Pairs) -> Result<Self, SettingsError> {
        Self::read(Reader::new(defaults, file, overrides)?, AdminKey::Required)
    }

    /// Where customers reach the portal, with no slash at its end.
    pub fn public_base(&self, listening: SocketAddr) -> String {
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if listening.ip().is_unspecified() => format!("http://localhost:{}", listening.port()),
            None => format!("http://{listening}"),
        }
    }

    fn read(mut reader: Reader, admin_key: AdminKey) -> Result<Self, SettingsError> {
        let database = reader.required("DATABASE_URL", parsed);
        let broker_nodes = reader.required("AMQP_URL", list(parsed));
        let sealer = reader.required("ENCRYPTION_KEY", list(parsed)).and_then(Sealer::new);
        let admin_key = match admin_key {
            AdminKey::Required => reader.required("ADMIN_KEY", values::admin_key),
            AdminKey::Optional => reader.optional("ADMIN_KEY", values::admin_key),
        };
        let smtp_url = reader.optional("SMTP_URL", values::smtp_url);
        let smtp_from = match smtp_url {
            Some(_) => reader.required("SMTP_FROM", parsed),
            None => reader.optional("SMTP_FROM", parsed),
        };
        let database_for_reading = reader.optional("DATABASE_READ_URL", parsed);
        let database_pool_size = reader.or("DATABASE_POOL_SIZE", "8", between(2, 1000));
        let amqp_prefix = reader.or("AMQP_PREFIX", "hookhaul", values::amqp_prefix);
        let listen = reader.or("LISTEN", "127.0.0.1:8080", values::address);
        let portal_listen = reader.optional("PORTAL_LISTEN", values::address);
        let portal_listen_operators = reader.or("PORTAL_LISTEN_OPERATORS", "true", values::boolean);
        let metrics_listen = reader.or("METRICS_LISTEN", "127.0.0.1:9464", values::address);
        let public_url = reader.optional("PUBLIC_URL", values::web_url);
        let operators_url = reader.optional("OPERATORS_URL", values::web_url);
        let oidc = Oidc::read(&mut reader);
        let cors_origins = reader.optional("CORS_ORIGINS", list(values::origin));
        let portal_name = reader.or("PORTAL_NAME", "Hookhaul", parsed);
        let portal_logo = reader.optional("PORTAL_LOGO_FILE", Logo::read);
        let portal_accent = reader.optional("PORTAL_ACCENT", parsed);
        let frame_ancestors = reader.optional("PORTAL_FRAME_ANCESTORS", list(values::frame_ancestor));
        let retry_delays = reader.or("RETRY_DELAYS", "1m,5m,30m,2h", list(values::retry_delay));
        let allowed_networks = reader.optional("ALLOW_NETWORKS", list(values::network));
        let require_https = reader.or("REQUIRE_HTTPS", "false", values::boolean);
        let extra_ca_file = reader.optional("EXTRA_CA_FILE", values::ca_file);
        let client_cert_file = reader.optional("CLIENT_CERT_FILE", parsed);
        let client_key_file = match client_cert_file {
            Some(_) => reader.required("CLIENT_KEY_FILE", parsed),
            None => reader.optional("CLIENT_KEY_FILE", |_| Err("needs HOOKHAUL_CLIENT_CERT_FILE too".to_owned())),
        };
        let proxy_url = reader.optional("PROXY_URL", values::proxy_url);
        let no_proxy = reader.optional("NO_PROXY", list(parsed));
        let name_servers = reader.optional("NAME_SERVERS", list(values::name_server));
        let user_agent = reader.or("USER_AGENT", concat!("Hookhaul/", env!("CARGO_PKG_VERSION")), parsed);
        let propagate_traces = reader.or("PROPAGATE_TRACES", "false", values::boolean);
        let jwt_header = reader.or("JWT_HEADER", DEFAULT_JWT_HEADER, values::header_name);
        let jwt_issuer = reader.or("JWT_ISSUER", DEFAULT_JWT_ISSUER, parsed);
        let jwt_audience = reader.or("JWT_AUDIENCE", DEFAULT_JWT_AUDIENCE, parsed);
        let auto_disable_failures = reader.or("AUTO_DISABLE_FAILURES", "10", between(1, i32::MAX));
        let auto_disable_after = reader.or("AUTO_DISABLE_AFTER", "24h", values::duration);
        let retention = reader.or("RETENTION", "30d", values::retention);
        let audit_retention = reader.or("AUDIT_RETENTION", "400d", values::retention);
        let keep_answers = reader.or("KEEP_ANSWERS", "all", parsed);
        let max_payload_bytes = reader.or("MAX_PAYLOAD_BYTES", "1048576", between(2, 8 << 20));
        let max_endpoints_per_app = reader.or("MAX_ENDPOINTS_PER_APP", "1000", between(1, 100_000));
        let dispatch_slots = reader.or("DISPATCH_SLOTS", "2048", between(16, 100_000));
        let shutdown_grace = reader.or("SHUTDOWN_GRACE", "70s", values::duration);
        let log_level = reader.or("LOG_LEVEL", "info", values::log_level);
        let log_format = reader.optional("LOG_FORMAT", parsed);

        reader.finish(|warnings| {
            Some(Self {
                database: database?,
                database_for_reading,
                database_pool_size: database_pool_size?,
                broker_nodes: broker_nodes?,
                amqp_prefix: amqp_prefix?,
                admin_key,
                sealer: sealer?,
                listen: listen?,
                portal_listen,
                portal_listen_operators: portal_listen_operators?,
                metrics_listen: metrics_listen?,
                public_url,
                operators_url,
                oidc,
                cors_origins: cors_origins.unwrap_or_default(),
                portal_name: portal_name?,
                portal_logo,
                portal_accent,
                portal_frame_ancestors: frame_ancestors.unwrap_or_default(),
                retry_delays: retry_delays?,
                address_policy: AddressPolicy::allowing(allowed_networks.unwrap_or_default()),
                require_https: require_https?,
                extra_ca_file,
                client_identity_files: client_cert_file.zip(client_key_file),
                proxy_url,
                no_proxy: no_proxy.unwrap_or_default(),
                name_servers: name_servers.unwrap_or_default(),
                user_agent: user_agent?,
                propagate_traces: propagate_traces?,
                jwt_header: jwt_header?,
                jwt_issuer: jwt_issuer?,
                jwt_audience: jwt_audience?,
                auto_disable_failures: auto_disable_failures?,
                auto_disable_after: auto_disable_after?,
                retention: retention?,
                audit_retention: audit_retention?,
                keep_answers: keep_answers?,
                max_payload_bytes: max_payload_bytes?,
                max_endpoints_per_app: max_endpoints_per_app?,
                dispatch_slots: dispatch_slots?,
                shutdown_grace: shutdown_grace?,
                smtp: smtp_url.zip(smtp_from).map(|(url, from)| Smtp { url, from }),
                log_level: log_level?,
                log_format,
                warnings,
            })
        })
    }
}
