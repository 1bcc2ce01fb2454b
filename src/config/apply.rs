//! `apply`.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::Value;

use super::file::{File, Problems, documents, text};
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
    let read = match name.as_str() {
        "-" => text(std::io::stdin(), &mut problems),
        _ => fs::File::open(&path).and_then(|file| text(file, &mut problems)),
    };
    let text = read.map_err(unreadable)?;
    let documents = documents(&text, &mut problems);
    problems.report(&name)?;
    let mut file = File::of(&text, documents, &Shapes::of(&client).await?, &mut problems);
    let calls = Planner { client: &client, problems: &mut problems, prune }.calls(&mut file).await?;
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
            _ => difference(&change["from"].to_string(), &change["to"].to_string()),
        };
        terminal::print(printable(&format!("    {field}: {difference}")))
    })
}

/// Long values are shown from a little before where they part.
fn difference(from: &str, to: &str) -> String {
    let same = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
    let start = if same > LONGEST_SHOWN / 2 { from.floor_char_boundary(same - LONGEST_SHOWN / 4) } else { 0 };
    let part = |text: &str| {
        let end = text.floor_char_boundary(start + LONGEST_SHOWN);
        let [before, after] = [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
        format!("{before}{}{after}", &text[start..end])
    };
    format!("{} -> {}", part(from), part(to))
}
