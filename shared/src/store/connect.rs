//! Opens a session on the primary. With several hosts all are tried at once, so a silent one delays nobody.

use std::time::Duration;

use futures_util::future::select_ok;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::DatabaseAddress;
use super::failure::{Result, StoreError, with_causes};

pub(super) const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// Tells our sessions from those of the release before, for `migrate --finish`.
const NAME_SUFFIX: &str = " (format 2)";
const LONGEST_NAME: usize = 63;

pub(super) fn given_application_name(address: &DatabaseAddress) -> &str {
    address.config.get_application_name().unwrap_or("hookhaul")
}

/// The session ends when the client is dropped.
pub(super) async fn connect(address: &DatabaseAddress) -> Result<Client> {
    Ok(connect_with_task(address).await?.0)
}

pub(super) async fn connect_with_task(address: &DatabaseAddress) -> Result<(Client, JoinHandle<()>)> {
    let tls = MakeRustlsConnect::new(address.tls.clone());
    let attempts = one_for_each_host(address).into_iter().map(|config| {
        let tls = tls.clone();
        Box::pin(async move { config.connect(tls).await })
    });
    let first = timeout(CONNECT_DEADLINE, select_ok(attempts)).await.map_err(|_| StoreError::TimedOut)?;
    let ((client, connection), _) = first.map_err(|error| StoreError::Unreachable(with_causes(&error)))?;
    Ok((client, tokio::spawn(async move { drop(connection.await) })))
}

fn one_for_each_host(address: &DatabaseAddress) -> Vec<Config> {
    let (mut all, name) = (address.config.clone(), given_application_name(address));
    all.application_name(name[..name.floor_char_boundary(LONGEST_NAME - NAME_SUFFIX.len())].to_owned() + NAME_SUFFIX);
    if all.get_hosts().len() < 2 {
        return vec![all];
    }
    let (ports, addresses) = (all.get_ports(), all.get_hostaddrs());
    let hosts = all.get_hosts().iter().enumerate().map(|(index, host)| {
        let mut one = without_hosts(&all);
        match host {
            Host::Tcp(name) => one.host(name),
            Host::Unix(path) => one.host_path(path),
        };
        ports.get(index).or(ports.first()).into_iter().fold(&mut one, |one, port| one.port(*port));
        addresses.get(index).into_iter().fold(&mut one, |one, address| one.hostaddr(*address));
        one.target_session_attrs(TargetSessionAttrs::ReadWrite);
        one
    });
    hosts.collect()
}

/// The driver can add a host, but not take one away.
fn without_hosts(all: &Config) -> Config {
    let mut one = Config::new();
    all.get_user().into_iter().fold(&mut one, Config::user);
    all.get_password().into_iter().fold(&mut one, Config::password);
    all.get_dbname().into_iter().fold(&mut one, Config::dbname);
    all.get_options().into_iter().fold(&mut one, Config::options);
    all.get_application_name().into_iter().fold(&mut one, Config::application_name);
    all.get_connect_timeout().copied().into_iter().fold(&mut one, Config::connect_timeout);
    all.get_tcp_user_timeout().copied().into_iter().fold(&mut one, Config::tcp_user_timeout);
    one.ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle());
    one
}
