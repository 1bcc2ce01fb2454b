//! The one binary: its command line, and the wiring of the roles.

mod bench;
mod client;
mod config;
mod dev;
mod exit;
mod export;
mod import;
mod listen;
mod rejected;
mod relay;
mod remote;
mod roles;
mod terminal;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use hookhaul_shared::settings::{AdminKey, Settings};
use hookhaul_shared::{scripts, telemetry};
use tokio::runtime;

use crate::roles::Roles;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Self-hosted webhook delivery. Settings come from a TOML file and from HOOKHAUL_* variables.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct CommandLine {
    /// A TOML file of settings; the environment wins over it
    #[arg(long, global = true, env = "HOOKHAUL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Try it out: run everything on a private PostgreSQL and RabbitMQ, with a demo app
    Dev(dev::Options),
    /// Run ingest, a dispatcher and a scheduler in one process
    All,
    /// Accept events over HTTP and AMQP, and serve the API and the portal
    Ingest,
    /// Sign and send deliveries
    Dispatcher,
    /// Time retries, and run replays, analytics, retention and email
    Scheduler,
    /// Bring the database's schema up to this release, and exit
    Migrate(upkeep::Migration),
    /// Move stored secrets to the first ENCRYPTION_KEY, so that older keys can be dropped
    Reseal,
    /// Look at, or submit again, the AMQP messages that were refused
    #[command(subcommand)]
    Rejected(rejected::Command),
    #[command(flatten)]
    Remote(remote::Command),
    /// Make catalogs, apps and endpoints match a file
    Apply(config::apply::Options),
    /// Print the configuration, or an app's history
    #[command(subcommand)]
    Export(export::Command),
    /// Publish the rows of an outbox table in your own PostgreSQL
    Relay(relay::Options),
    /// Carry an installation of another sender over
    #[command(subcommand)]
    Import(import::Command),
    /// Receive webhooks on this machine, verify them and print them
    Listen(listen::Options),
    /// Measure an installation's rate and latency
    Bench(bench::Options),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(hookhaul completions bash)")]
    Completions { shell: Shell },
    #[command(name = scripts::COMMAND, hide = true)]
    RunScripts,
}

fn main() -> ExitCode {
    let command_line = CommandLine::parse();
    let mut runtime = match command_line.command {
        Command::RunScripts => return exit::report(scripts::serve()),
        // A client leaves the other cores to the installation, which may be on the same machine.
        Command::Remote(_) | Command::Import(_) | Command::Listen(_) | Command::Bench(_) => {
            runtime::Builder::new_current_thread()
        }
        Command::Apply(_) | Command::Export(_) | Command::Relay(_) => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(anyhow::Error::from);
    exit::report(runtime.and_then(|runtime| runtime.block_on(run(command_line))))
}

async fn run(CommandLine { config, command }: CommandLine) -> anyhow::Result<()> {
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
        Command::Dev(options) => dev::run(options, config.as_deref()).await,
        Command::All => serve(Roles::ALL).await,
        Command::Ingest => serve(Roles { ingest: true, ..Roles::NONE }).await,
        Command::Dispatcher => serve(Roles { dispatcher: true, ..Roles::NONE }).await,
        Command::Scheduler => serve(Roles { scheduler: true, ..Roles::NONE }).await,
        Command::Migrate(migration) => upkeep::migrate(migration, &settings(AdminKey::Optional)?).await,
        Command::Reseal => upkeep::reseal(&settings(AdminKey::Optional)?).await,
        Command::Rejected(command) => rejected::run(command, &settings(AdminKey::Optional)?).await,
        Command::Remote(command) => remote::run(command).await,
        Command::Apply(options) => config::apply::run(options).await,
        Command::Export(command) => export::run(command).await,
        Command::Relay(options) => relay::run(options).await,
        Command::Import(command) => import::run(command).await,
        Command::Listen(options) => listen::run(options).await,
        Command::Bench(options) => bench::run(options).await,
        Command::RunScripts => unreachable!("it runs before there is a runtime"),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "hookhaul", &mut script);
            terminal::write(&script)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        CommandLine::command().debug_assert();
    }
}
