//! What an import has done, and what it could not.

use hookhaul_shared::svix::records::{Changes, Loss, Report};

use crate::exit::Exit;
use crate::terminal::{self, counted, printable};

pub fn progress(report: &Report) -> String {
    let (apps, endpoints) =
        (counted(report.apps.total(), "app", "apps"), counted(report.endpoints.total(), "endpoint", "endpoints"));
    format!("{apps}, {endpoints} and {} so far", counted(report.messages.total(), "message", "messages"))
}

/// What was done before a failure is shown too.
pub fn print(report: &Report, dry_run: bool, outcome: anyhow::Result<()>) -> anyhow::Result<()> {
    let kinds = [
        ("Event types", report.event_types),
        ("Apps", report.apps),
        ("Endpoints", report.endpoints),
        ("Messages", report.messages),
    ];
    if outcome.is_err() && kinds.iter().all(|(_, changes)| changes.total() == 0) {
        return outcome;
    }
    let rows = kinds.map(|(kind, Changes { made, changed, deleted, unchanged, left_out })| {
        [kind.to_owned()]
            .into_iter()
            .chain([made, changed, deleted, unchanged, left_out].map(|count| count.to_string()))
            .collect()
    });
    terminal::print_table(&["", "NEW", "CHANGED", "DELETED", "SAME", "LEFT OUT"], rows)?;
    terminal::print(if report.losses.is_empty() && outcome.is_ok() {
        "\nEverything was carried over."
    } else {
        "\nNot carried over:"
    })?;
    for Loss { what, why } in &report.losses {
        terminal::print(printable(&format!("  {what}: {why}")))?;
    }
    if dry_run {
        terminal::print("This was a dry run, and nothing was written.")?;
    }
    outcome.map_err(|error| error.context("the import stopped; run it again to go on"))?;
    match kinds.iter().map(|(_, changes)| changes.left_out).sum() {
        0 => Ok(()),
        count => Err(Exit::Undelivered.because(format!("{} left out", counted(count, "thing was", "things were")))),
    }
}
