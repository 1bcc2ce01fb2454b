//! Opens a session. With several hosts all are tried at once, so a silent one delays nobody.

use std::convert::Infallible;
use std::future::poll_fn;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use tokio::time::{sleep, timeout};
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres::error::{DbError, Severity};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::address::DatabaseAddress;
use super::failure::{Result, StoreError, with_causes};
use super::tenure::{Lineage, Tenure};

pub(super) const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const LOOKOUT_INTERVAL: Duration = Duration::from_millis(200);

/// Tells our sessions from those of the release before, for `migrate --finish`.
const NAME_SUFFIX: &str = " (format 2)";
const LONGEST_NAME: usize = 63;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Server {
    Primary,
    Standby,
}

pub(super) fn given_application_name(address: &DatabaseAddress) -> &str {
    address.config.get_application_name().unwrap_or("hookhaul")
}

/// The client's connection. Dropping this closes it, even in the middle of a call.
pub(super) struct Link {
    /// Cancelled once it is closed, for whatever reason.
    pub closed: CancellationToken,
    guard: DropGuard,
}

/// A session on the primary, which ends when the client is dropped.
pub async fn connect(address: &DatabaseAddress) -> Result<Client> {
    let (client, link) = connect_to(address, Server::Primary, &Tenure::default()).await?;
    link.guard.disarm();
    Ok(client)
}

/// The session lasts no longer than the tenure in which it was opened.
pub(super) async fn connect_to(address: &DatabaseAddress, server: Server, tenure: &Tenure) -> Result<(Client, Link)> {
    let hosts = one_for_each_host(address);
    let has_choice = hosts.len() > 1;
    let attempts = hosts.into_iter().map(|mut host| {
        Box::pin(async move {
            if has_choice {
                host.target_session_attrs(match server {
                    Server::Primary => TargetSessionAttrs::ReadWrite,
                    Server::Standby => TargetSessionAttrs::ReadOnly,
                });
            }
            let (client, link) = open(address, &host, tenure.current().child_token()).await?;
            if has_choice && let Some(lineage) = Lineage::of(&client).await? {
                tenure.admit(lineage)?;
            }
            Ok((client, link))
        })
    });
    let first = timeout(CONNECT_DEADLINE, select_ok(attempts)).await.map_err(|_| StoreError::TimedOut)?;
    first.map(|(winner, _)| winner)
}

/// Keeps asking each of several hosts whether it has been promoted, since the old primary may never say that it is gone.
pub(super) async fn look_out_for_promotions(address: &DatabaseAddress, tenure: &Tenure) {
    let hosts = one_for_each_host(address);
    if hosts.len() > 1 {
        join_all(hosts.iter().map(async |host| {
            loop {
                let _ = follow(address, host, tenure).await;
                sleep(LOOKOUT_INTERVAL).await;
            }
        }))
        .await;
    }
}

/// Returns once the host stops answering.
async fn follow(address: &DatabaseAddress, host: &Config, tenure: &Tenure) -> Option<Infallible> {
    let (client, _link) = timeout(CONNECT_DEADLINE, open(address, host, CancellationToken::new())).await.ok()?.ok()?;
    loop {
        if let Some(lineage) = timeout(CONNECT_DEADLINE, Lineage::of(&client)).await.ok()?.ok()? {
            let _ = tenure.admit(lineage);
        }
        sleep(LOOKOUT_INTERVAL).await;
    }
}

async fn open(address: &DatabaseAddress, host: &Config, closed: CancellationToken) -> Result<(Client, Link)> {
    let opened = host.connect(MakeRustlsConnect::new(address.tls.clone())).await;
    let (client, mut connection) = opened.map_err(|error| StoreError::Unreachable(with_causes(&error)))?;
    let link = Link { closed: closed.clone(), guard: closed.clone().drop_guard() };
    let drive = async move {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if matches!(&message, AsyncMessage::Notice(notice) if gave_up_on_standby(notice)) {
                tracing::warn!("a commit was cancelled before the synchronous standby had it");
                return;
            }
        }
    };
    tokio::spawn(async move {
        closed.run_until_cancelled(drive).await;
        closed.cancel();
    });
    Ok((client, link))
}

/// A commit that is cancelled while it waits for a synchronous standby reports success, after a warning that has no code
/// of its own and may be in any language. Closing the connection there leaves the caller with the truth: it cannot know.
fn gave_up_on_standby(notice: &DbError) -> bool {
    notice.parsed_severity() == Some(Severity::Warning) && notice.file().is_some_and(|file| file.ends_with("syncrep.c"))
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
