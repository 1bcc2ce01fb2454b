//! `hookhaul dev`: everything, on servers of its own, with no settings.

mod demo;
mod folder;
mod ports;
mod postgres;
mod rabbitmq;
mod servers;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::telemetry;
use hyper::{Method, StatusCode};
use secrecy::ExposeSecret;
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::demo::{Demo, quoted};
use self::folder::{Folder, State, write_private};
use self::servers::{Log, Servers};
use crate::client::Client;
use crate::exit::Exit;
use crate::listen::{Keys, Receiver, TokenRules};
use crate::roles::{self, Roles};
use crate::terminal;

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul dev
  hookhaul dev --once --data-dir /tmp/try
  HOOKHAUL_RETRY_DELAYS=2s,5s hookhaul dev")]
pub struct Options {
    /// Send one event, wait until it is delivered and verified, and stop
    #[arg(long)]
    once: bool,
    /// Where the data is kept from one run to the next
    #[arg(long, default_value = ".dev", value_name = "DIR")]
    data_dir: PathBuf,
    /// The folder that holds `initdb` [default: the first on PATH, or Debian's]
    #[arg(long, value_name = "DIR")]
    postgres_bin: Option<PathBuf>,
    /// The folder that holds `rabbitmq-server` [default: the first on PATH, or Debian's]
    #[arg(long, value_name = "DIR")]
    rabbitmq_bin: Option<PathBuf>,
}

pub async fn run(options: Options, config: Option<&Path>) -> anyhow::Result<()> {
    let stop = roles::stop_on_signal();
    let (postgres, rabbitmq) = find_servers(&options)?;
    let cannot_use = || format!("cannot keep data in {}", options.data_dir.display());
    let mut folder = Folder::open(&options.data_dir).with_context(cannot_use)?;
    // Bad settings are better heard of before the servers boot.
    settings(config, &folder.state)?;
    terminal::note(format!("Starting PostgreSQL and RabbitMQ in {}", folder.path().display()));

    let mut servers = Servers::default();
    let boot = async {
        let postgres_log = Log::take_over("PostgreSQL", folder.join("postgres.log")).await?;
        let rabbitmq_log = Log::take_over("RabbitMQ", folder.join("rabbitmq.log")).await?;
        folder.state.ports.make_free()?;
        let broker = rabbitmq::start(&rabbitmq, &folder, &mut servers, rabbitmq_log)?;
        postgres::start(&postgres, &folder, &mut servers, postgres_log).await?;
        broker.finish(&mut servers).await?;
        folder.state.ports.make_own_free()?;
        folder.save()?;
        settings(config, &folder.state)
    };
    let outcome = match stop.run_until_cancelled(boot).await {
        Some(Ok(settings)) => serve(settings, &folder, &mut servers, options.once, &stop).await,
        Some(Err(error)) => Err(error),
        None => Ok(()),
    };
    servers.stop().await;
    outcome?;
    if options.once && stop.is_cancelled() {
        bail!(Exit::Interrupted.because("interrupted"));
    }
    terminal::note("Stopped.");
    Ok(())
}

fn find_servers(options: &Options) -> anyhow::Result<(Vec<PathBuf>, PathBuf)> {
    let postgres = postgres::installations(options.postgres_bin.as_deref());
    match (postgres.is_empty(), rabbitmq::installation(options.rabbitmq_bin.as_deref())) {
        (false, Some(rabbitmq)) => Ok((postgres, rabbitmq)),
        (false, None) => bail!(rabbitmq::HOW_TO_GET),
        (true, Some(_)) => bail!(postgres::HOW_TO_GET),
        (true, None) => bail!("{}\n{}", postgres::HOW_TO_GET, rabbitmq::HOW_TO_GET),
    }
}

/// Whatever the environment says, the roles never reach a database or broker but the private ones.
fn private_settings(state: &State) -> Vec<(&'static str, String)> {
    vec![
        ("DATABASE_URL", postgres::url(state)),
        ("AMQP_URL", rabbitmq::url(state)),
        ("ENCRYPTION_KEY", state.encryption_key.clone()),
    ]
}

fn settings(config: Option<&Path>, state: &State) -> anyhow::Result<Settings> {
    let defaults = [
        ("ADMIN_KEY", state.admin_key.clone()),
        ("LISTEN", format!("127.0.0.1:{}", state.ports.api)),
        ("METRICS_LISTEN", format!("127.0.0.1:{}", state.ports.metrics)),
        ("ALLOW_NETWORKS", "127.0.0.0/8,::1/128".to_owned()),
        ("SHUTDOWN_GRACE", "5s".to_owned()),
        ("LOG_LEVEL", "warn".to_owned()),
        ("LOG_FORMAT", "text".to_owned()),
    ];
    Ok(Settings::load_between(&defaults, config, &private_settings(state))?)
}

/// Runs the roles and the demo until either ends, a server stops, or we are told to stop.
async fn serve(
    settings: Settings,
    folder: &Folder,
    servers: &mut Servers,
    once: bool,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    telemetry::start_logging(&settings.log_level, settings.log_format);
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let key = settings.admin_key.as_ref().map(|key| key.expose_secret().to_owned()).context("ADMIN_KEY is empty")?;
    let client_of = |address: SocketAddr| Client::new(&format!("http://{address}").parse()?, &key);
    let (api, probes) = (client_of(settings.listen)?, client_of(settings.metrics_listen)?);
    let token_rules = TokenRules::new(settings.jwt_header.clone(), &settings.jwt_issuer, &settings.jwt_audience);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, folder.state.ports.receiver)).await?;
    let env_file = write_env_file(folder, &api.url, &key)?;

    let mut demonstration = pin!(async {
        while !probes.send(Method::GET, "/readyz", [].as_slice().into()).await.is_ok_and(|it| it.status.is_success()) {
            sleep(Duration::from_millis(50)).await;
        }
        let demo = Demo::set_up(api, &format!("http://{}", listener.local_addr()?)).await?;
        let keys = Keys::fetch(&demo.client, &demo.app).await?.into();
        let source = Some((demo.client.clone(), demo.app.clone()));
        let receiver = Receiver { keys, source, token_rules, status: StatusCode::OK, json: false };
        demo.introduce(&key, &rabbitmq::url(&folder.state), &env_file).await?;
        let greet = async {
            match demo.send_first_event().await {
                sent if once => return sent,
                Ok(()) => terminal::note("What the demo app receives appears here. Ctrl-C stops everything."),
                Err(error) => terminal::note(format!("warning: {error:#}")),
            }
            std::future::pending().await
        };
        tokio::select! {
            served = receiver.serve(listener) => served,
            greeted = greet => greeted,
        }
    });
    let drain = stop.child_token();
    let mut roles = tokio::spawn(roles::run(settings, Roles::ALL, drain.clone()));
    let outcome = tokio::select! {
        ended = &mut roles => return ended?,
        error = servers.one_ended() => Err(error),
        shown = &mut demonstration => shown,
        () = stop.cancelled() => Ok(()),
    };
    drain.cancel();
    outcome.and(roles.await?)
}

fn write_env_file(folder: &Folder, url: &str, key: &str) -> anyhow::Result<PathBuf> {
    let variables =
        [("URL", url.to_owned()), ("API_KEY", key.to_owned())].into_iter().chain(private_settings(&folder.state));
    let lines: String = variables.map(|(name, value)| format!("export HOOKHAUL_{name}={}\n", quoted(&value))).collect();
    let path = folder.join("env");
    write_private(&path, &lines)?;
    Ok(path)
}
