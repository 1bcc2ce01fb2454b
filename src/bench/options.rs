//! What to measure.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use hookhaul_shared::input::parse_duration;
use hookhaul_shared::signing::Scheme;
use serde::Serialize;
use url::Url;

use crate::client::{Server, web_url};

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul bench --events 100000 --endpoints 10 --schemes standard
  hookhaul bench --events 3000 --rate 100 --json
  hookhaul bench --apps 1000 --endpoints 10 --via amqp
  hookhaul bench --listen 0.0.0.0:9100 --receiver-url http://10.0.0.5:9100 --receiver-delay 200ms

It needs an admin key, and ALLOW_NETWORKS must let the installation reach the receiver.")]
pub struct Options {
    #[command(flatten)]
    pub load: Load,
    #[command(flatten)]
    pub receiver: Receiving,
    /// Count deliveries as lost once nothing has arrived for this long
    #[arg(long, default_value = "90s", value_parser = parse_duration, value_name = "TIME")]
    pub patience: Duration,
    /// The figures as one JSON object
    #[arg(long)]
    pub json: bool,
    /// The broker, for --via amqp
    #[arg(long, env = "HOOKHAUL_AMQP_URL", hide_env_values = true, required_if_eq("via", "amqp"), value_name = "URL")]
    pub amqp_url: Option<String>,
    /// The installation's AMQP_PREFIX
    #[arg(long, env = "HOOKHAUL_AMQP_PREFIX", default_value = "hookhaul", value_name = "PREFIX")]
    pub amqp_prefix: String,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args, Serialize)]
pub struct Load {
    /// How many events to publish
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..100_000_000), value_name = "COUNT")]
    pub events: u32,
    /// How many apps take the events in turn
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000), value_name = "COUNT")]
    pub apps: u32,
    /// The fan-out: how many endpoints each app has
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000), value_name = "COUNT")]
    pub endpoints: u32,
    /// The size of each payload
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(32..=8 << 20), value_name = "BYTES")]
    pub payload_bytes: u32,
    /// How many publish at once, each awaiting its answer or confirm
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=4000), value_name = "COUNT")]
    pub publishers: u32,
    /// Events a second [default: as many as are accepted]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// How to publish
    #[arg(long, value_enum, default_value_t = Via::Http)]
    pub via: Via,
    /// The apps' signature schemes
    #[arg(long, value_delimiter = ',', default_value = "standard,jwt")]
    pub schemes: Vec<Scheme>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Http,
    Amqp,
    /// Svix's API, here or at a Svix, with an idempotency key on each message; ignores --schemes
    Svix,
}

#[derive(Args)]
pub struct Receiving {
    /// Where the receiver listens; port 0 takes any that is free
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// How the installation reaches the receiver [default: from --listen]
    #[arg(long, value_parser = web_url, value_name = "URL")]
    pub receiver_url: Option<Url>,
    /// How long the receiver takes to answer
    #[arg(long, default_value = "0ms", value_parser = delay, value_name = "TIME")]
    pub receiver_delay: Duration,
    /// The share of deliveries whose first attempt gets a 500, as 0.2 or 20%
    #[arg(long, default_value = "0", value_parser = share, value_name = "SHARE")]
    pub failure_share: f64,
    /// Receive over HTTPS, with the certificate chain in this PEM file
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's key, as PEM
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    let below_the_timeout = |delay: &Duration| *delay <= Duration::from_secs(25);
    parse_duration(text).ok().filter(below_the_timeout).ok_or("expected a time such as 200ms, up to 25s")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a share such as 0.2 or 20%")
}
