//! `hookhaul listen`: a receiver for development.

mod receiver;
mod verify;

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use hookhaul_shared::settings::{DEFAULT_JWT_AUDIENCE, DEFAULT_JWT_HEADER, DEFAULT_JWT_ISSUER};
use hyper::StatusCode;
use hyper::header::HeaderName;
use jsonwebtoken::DecodingKey;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub use self::receiver::Receiver;
pub use self::verify::{Keys, TokenRules};
use crate::client::{App, Server};
use crate::exit::Exit;
use crate::{roles, terminal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul listen --app acme --subscribe 'invoice.*'
  hookhaul listen --secret \"$SIGNING_SECRET\" --port 3000
  hookhaul listen --app acme --status 503")]
pub struct Options {
    /// Verify with this app's keys, fetched from the server
    #[arg(long, conflicts_with_all = ["secret", "public_key"])]
    app: Option<App>,
    /// Add an endpoint for these events to the app, and delete it on exit
    #[arg(long, requires = "app", value_name = "EVENT", value_delimiter = ',')]
    subscribe: Vec<String>,
    /// Verify Standard Webhooks signatures with this whsec_ secret
    #[arg(long)]
    secret: Option<String>,
    /// Verify tokens with the public key in this PEM file
    #[arg(long, value_name = "FILE")]
    public_key: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// 0 takes any that is free
    #[arg(long, default_value_t = 9000)]
    port: u16,
    /// Answer with this status; a request that fails verification gets 401
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(200..600))]
    status: u16,
    /// One JSON object a request, with its headers
    #[arg(long)]
    json: bool,
    /// The header that holds the token
    #[arg(long, env = "HOOKHAUL_JWT_HEADER", default_value = DEFAULT_JWT_HEADER, value_name = "NAME")]
    jwt_header: HeaderName,
    /// The token's issuer
    #[arg(long, env = "HOOKHAUL_JWT_ISSUER", default_value = DEFAULT_JWT_ISSUER, value_name = "TEXT")]
    jwt_issuer: String,
    /// The token's audience
    #[arg(long, env = "HOOKHAUL_JWT_AUDIENCE", default_value = DEFAULT_JWT_AUDIENCE, value_name = "TEXT")]
    jwt_audience: String,
    #[command(flatten)]
    server: Server,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let stop = roles::stop_on_signal();
    let source = options.app.clone().map(|app| anyhow::Ok((options.server.client()?, app))).transpose()?;
    let keys = match &source {
        Some((client, app)) => Keys::fetch(client, app).await?,
        None => given_keys(&options)?,
    };
    let Options { host, port, subscribe, .. } = options;
    let listener =
        TcpListener::bind((host, port)).await.with_context(|| format!("cannot listen on port {port} of {host}"))?;
    let url = format!("http://{}", listener.local_addr()?);

    let mut added = None;
    if let Some((client, app)) = source.as_ref().filter(|_| !subscribe.is_empty()) {
        let subscriptions: Vec<_> = subscribe.iter().map(|name| json!({ "event_name": name })).collect();
        let endpoint = json!({ "url": url, "subscriptions": subscriptions, "description": "hookhaul listen" });
        let endpoint: Value = client.post(&app.path("/endpoints"), &endpoint).await?;
        added = endpoint["id"].as_str().map(|id| (client.clone(), app.path(format!("/endpoints/{id}"))));
    }
    terminal::note(format!("Listening on {url}"));

    let receiver = Receiver {
        keys: keys.into(),
        source,
        token_rules: TokenRules::new(options.jwt_header, &options.jwt_issuer, &options.jwt_audience),
        status: StatusCode::from_u16(options.status)?,
        json: options.json,
    };
    let served = stop.run_until_cancelled(receiver.serve(listener)).await;
    if let Some((client, path)) = added {
        client.delete(&path).await.with_context(|| format!("cannot delete {path}"))?;
    }
    served.unwrap_or(Ok(()))
}

fn given_keys(Options { secret, public_key, .. }: &Options) -> anyhow::Result<Keys> {
    if secret.is_none() && public_key.is_none() {
        terminal::note("Signatures are not checked without --app, --secret or --public-key.");
    }
    // The secret is read here, since the parser of arguments would repeat a bad one in its error.
    let secrets = secret.iter().map(|secret| secret.parse()).collect::<Result<_, _>>();
    let read = |path: &Path| anyhow::Ok(DecodingKey::from_ec_pem(&std::fs::read(path)?)?);
    let public = public_key.iter().map(|path| read(path)).collect::<Result<_, _>>();
    Ok(Keys {
        secrets: secrets.map_err(|error| Exit::BadInput.because(format!("--secret: {error}")))?,
        public: public
            .map_err(|error| Exit::BadInput.because(format!("--public-key: no P-256 key in PEM: {error}")))?,
    })
}
