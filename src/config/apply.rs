//! `apply`.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::Value;

use super::file::{File, Problems, documents};
use super::plan::{Action, Call, Planner};
use super::shapes::Shapes;
use crate::client::{Client, Server};
use crate::exit::Exit;
use crate::terminal::{self, OutputClosed, counted, printable};

const LONGEST_SHOWN: usize = 300;

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul apply webhooks.yaml --dry-run
  hookhaul apply webhooks.yaml --prune

`hookhaul export config` prints such a file. ${NAME} in it stands for a variable of the environment.")]
pub struct Options {
    /// YAML or JSON; - is standard input
    file: PathBuf,
    /// Print the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete what the file's lists leave out. An app goes with all its history
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    server: Server,
}

pub async fn run(Options { file: path, dry_run, prune, server }: Options) -> anyhow::Result<()> {
    let (client, name, mut problems) = (server.client()?, path.display().to_string(), Problems::default());
    let unreadable = |error| Exit::BadInput.because(format!("cannot read {name}: {error}"));
    let documents = match name.as_str() {
        "-" => documents(std::io::stdin(), &mut problems),
        _ => documents(fs::File::open(&path).map_err(unreadable)?, &mut problems),
    };
    problems.report(&name)?;
    let file = File::of(documents, &Shapes::of(&client).await?, &mut problems);
    let calls = Planner { client: &client, problems: &mut problems, prune }.calls(&file).await?;
    problems.report(&name)?;

    for (made, call) in calls.iter().enumerate() {
        if !dry_run {
            let stopped = || format!("stopped at {}, after {made} of {} changes", printable(&call.what), calls.len());
            make(&client, call).await.with_context(stopped)?;
        }
        // A reader that has gone is no reason to leave the file half applied.
        show(call).or_else(|error| if error.is::<OutputClosed>() { Ok(()) } else { Err(error) })?;
    }
    let changes = counted(calls.len() as u64, "change", "changes");
    terminal::print(match calls.len() {
        0 => "Nothing to change.".to_owned(),
        _ if dry_run => format!("Would make {changes}."),
        _ => format!("Made {changes}."),
    })
}

async fn make(client: &Client, call: &Call) -> anyhow::Result<()> {
    let Some(body) = &call.body else { return client.delete(&call.path).await };
    client.send(call.method.clone(), &call.path, serde_json::to_vec(body)?.into()).await?.check()
}

fn show(Call { action, what, changes, .. }: &Call) -> anyhow::Result<()> {
    let sign = match action {
        Action::Create => '+',
        Action::Delete => '-',
        _ => '~',
    };
    terminal::print(printable(&format!("{sign} {what}")))?;
    changes.iter().try_for_each(|(field, change)| {
        let difference = match change {
            Value::Null => "changed".to_owned(),
            _ => format!("{} -> {}", short(&change["from"]), short(&change["to"])),
        };
        terminal::print(printable(&format!("    {field}: {difference}")))
    })
}

fn short(value: &Value) -> String {
    let text = value.to_string();
    let end = text.floor_char_boundary(LONGEST_SHOWN);
    if end < text.len() { format!("{}…", &text[..end]) } else { text }
}
