//! `DATABASE_URL`, with the TLS options of libpq that the driver does not read itself.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connect::CONNECT_DEADLINE;
use super::failure::{StoreError, with_causes};
use crate::tls::{self, Check, Trust};

/// A spare session can be idle for hours, and some firewalls forget a connection after four minutes.
const KEEP_ALIVE: &str = "keepalives_idle=60";

#[derive(Clone)]
pub struct DatabaseAddress {
    pub(super) config: Config,
    pub(super) tls: ClientConfig,
}

impl DatabaseAddress {
    /// For a database that is not ours: nothing is set on the session, and it may be a standby.
    pub async fn connect_plainly(&self) -> Result<Client, StoreError> {
        let connecting = self.config.connect(MakeRustlsConnect::new(self.tls.clone()));
        let (client, connection) = timeout(CONNECT_DEADLINE, connecting).await.map_err(|_| StoreError::TimedOut)??;
        tokio::spawn(connection);
        Ok(client)
    }
}

impl FromStr for DatabaseAddress {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
        ensure!(is_url, "expected a URL such as postgres://user:password@host/database");
        // As in libpq, all before the first `@` is the login, be there a `?` or a `#` in it.
        let (login, rest) = url.split_at(url.find('@').unwrap_or(0));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut mode, mut roots, mut others) = (None, None, vec![KEEP_ALIVE]);
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => roots = Some(percent_decode_str(path).decode_utf8_lossy()),
                _ => others.push(option),
            }
        }

        const CURE: &str = "percent-encode special characters in the password: @ is %40, # is %23, / is %2F, ? is %3F";
        // The rest of such a password would be taken for the host, and be logged as one.
        ensure!(!place.split('/').next().is_some_and(|host| host.matches('@').count() > 1 || host.contains('#')), CURE);
        let config = format!("{login}{place}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| anyhow!(with_causes(&error)))?;
        let (ssl_mode, tls) = tls_for(mode, roots.as_deref())?;
        config.ssl_mode(ssl_mode);
        Ok(Self { config, tls })
    }
}

fn tls_for(mode: Option<&str>, roots: Option<&str>) -> anyhow::Result<(SslMode, ClientConfig)> {
    let (ssl_mode, verify) = match mode.unwrap_or("prefer") {
        "disable" => (SslMode::Disable, None),
        "allow" | "prefer" => (SslMode::Prefer, None),
        "require" => (SslMode::Require, None),
        "verify-ca" => (SslMode::Require, Some(Check::Issuer)),
        "verify-full" => (SslMode::Require, Some(Check::IssuerAndAnyName)),
        other => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full, not `{other}`"),
    };
    Ok(match (ssl_mode, roots, verify) {
        (SslMode::Disable, Some("system"), _) => bail!("sslrootcert=system means verify-full, not sslmode=disable"),
        // Anyone can get a certificate from a public authority, so there only the name proves anything.
        (_, Some("system"), _) | (_, None, Some(_)) => (SslMode::Require, tls::client_config(None)?),
        (SslMode::Disable, ..) | (_, None, None) => {
            (ssl_mode, tls::verifying(RootCertStore::empty().into(), Check::Nothing))
        }
        (_, Some(path), _) => {
            let trust = Trust::from_file(Path::new(path)).context("sslrootcert")?;
            (ssl_mode, tls::verifying(trust, verify.unwrap_or(Check::Issuer)))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_connection_is_kept_alive_each_minute_unless_the_url_says_otherwise() {
        let pause = |url: &str| url.parse::<DatabaseAddress>().unwrap().config.get_keepalives_idle().as_secs();
        assert_eq!(["postgres://db/x", "postgres://db/x?keepalives_idle=600"].map(pause), [60, 600]);
    }

    #[test]
    fn a_password_is_taken_whole_or_refused_with_the_cure() {
        for password in ["a#b", "a?b", "a/b"] {
            let address: DatabaseAddress = format!("postgres://u:{password}@db/x?sslmode=verify-ca").parse().unwrap();
            assert_eq!(address.config.get_password(), Some(password.as_bytes()));
            assert_eq!(address.config.get_ssl_mode(), SslMode::Require);
        }
        for url in ["postgres://u:a@hunter2@db/x", "postgres://u:a@#hunter2@db/x"] {
            let error = url.parse::<DatabaseAddress>().err().unwrap().to_string();
            assert!(error.contains("percent-encode") && !error.contains("hunter2"), "{error}");
        }
    }
}
