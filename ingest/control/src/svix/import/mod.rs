//! Takes in what `hookhaul import svix` has read. Giving the same again changes nothing, and nothing is ever sent.
//!
//! Of a thing that both sides have, the one that was changed last wins. So an import that is run again catches up with
//! Svix, and undoes nothing that has been done here since.

mod app;
mod endpoint;
mod history;

use chrono::Utc;
use hookhaul_shared::error::Result;
use hookhaul_shared::svix::EventType;
use hookhaul_shared::svix::records::{Import, Report};

use super::event_types::{self, EventTypes, are_same};
use crate::access::{Own, Permit};

const CHANGED_HERE: &str = "it was changed here later than in Svix, and stays as it is";

pub async fn run(permit: &Permit<Own>, Import { dry_run, event_types, apps, history }: Import) -> Result<Report> {
    let mut report = Report { kept_since: Utc::now() - permit.service.settings.retention, ..Report::default() };
    if !event_types.is_empty() {
        import_event_types(permit, event_types, dry_run, &mut report).await?;
    }
    for record in &apps {
        match app::import(permit, record, dry_run).await {
            Ok(of_app) => report.add(of_app),
            Err(error) if error.is_ours() => return Err(error),
            Err(refusal) => {
                report.apps.left_out += 1;
                report.endpoints.left_out += record.endpoints.len() as u64;
                report.note(format!("app {}", record.id), format!("left out with its endpoints: {refusal}"));
            }
        }
    }
    if let Some(history) = history.filter(|_| !dry_run) {
        history::import(permit, history, &mut report).await?;
    }
    Ok(report)
}

async fn import_event_types(
    permit: &Permit<Own>,
    given: Vec<EventType>,
    dry_run: bool,
    report: &mut Report,
) -> Result<()> {
    let checked = event_types::checked(&permit.service, given).await?;
    let merge = |known: &mut EventTypes| {
        for (given, verdict) in checked {
            let what = format!("event type {}", given.name);
            match (known.get(&given.name), verdict) {
                (_, Err(refusal)) => {
                    report.event_types.left_out += 1;
                    report.note(what, format!("left out: {refusal}"));
                }
                (Some(old), _) if are_same(old, &given) => report.event_types.unchanged += 1,
                (Some(old), _) if old.updated_at > given.updated_at => {
                    report.event_types.unchanged += 1;
                    report.note(what, CHANGED_HERE);
                }
                (old, _) => {
                    *if old.is_some() { &mut report.event_types.changed } else { &mut report.event_types.made } += 1;
                    known.insert(given.name.clone(), given);
                }
            }
        }
        Ok(())
    };
    if dry_run {
        return merge(&mut event_types::all(&permit.service, &permit.caller).await?);
    }
    event_types::alter(permit, merge).await.map(drop)
}
