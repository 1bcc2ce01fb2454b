//! The one binary: its command line, and the wiring of the roles.

mod rejected;
mod roles;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use hookhaul_shared::settings::{AdminKey, Settings};
use hookhaul_shared::telemetry;

use crate::roles::Roles;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Self-hosted webhook delivery. Settings come from a TOML file and from HOOKHAUL_* variables.
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    /// A TOML file of settings; the environment wins over it
    #[arg(long, global = true, env = "HOOKHAUL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run ingest, a dispatcher and a scheduler in one process
    All,
    /// Accept events over HTTP and AMQP, and serve the API and the portal
    Ingest,
    /// Sign and send deliveries
    Dispatcher,
    /// Time retries, and run replays, analytics, retention and email
    Scheduler,
    /// Bring the database's schema up to this release, and exit
    Migrate,
    /// Move stored secrets to the first ENCRYPTION_KEY, so that older keys can be dropped
    Reseal,
    /// Look at, or submit again, the AMQP messages that were refused
    #[command(subcommand)]
    Rejected(rejected::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    run(CommandLine::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn run(CommandLine { config, command }: CommandLine) -> anyhow::Result<ExitCode> {
    let settings = |admin_key| {
        let settings = Settings::load(config.as_deref(), admin_key)?;
        telemetry::start_logging(&settings.log_level, settings.log_format);
        settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        anyhow::Ok(settings)
    };
    let serve = async |roles: Roles| {
        let admin_key = if roles.ingest { AdminKey::Required } else { AdminKey::Optional };
        roles::run(settings(admin_key)?, roles, roles::stop_on_signal()).await
    };
    match command {
        Command::All => serve(Roles::ALL).await?,
        Command::Ingest => serve(Roles { ingest: true, ..Roles::NONE }).await?,
        Command::Dispatcher => serve(Roles { dispatcher: true, ..Roles::NONE }).await?,
        Command::Scheduler => serve(Roles { scheduler: true, ..Roles::NONE }).await?,
        Command::Migrate => upkeep::migrate(&settings(AdminKey::Optional)?).await?,
        Command::Reseal => upkeep::reseal(&settings(AdminKey::Optional)?).await?,
        Command::Rejected(command) => rejected::run(command, &settings(AdminKey::Optional)?).await?,
    }
    Ok(ExitCode::SUCCESS)
}
