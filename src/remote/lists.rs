//! `apps`, `endpoints` and `deliveries`.

use clap::Args;
use hookhaul_shared::model::Time;
use serde::Serialize;
use serde_json::Value;

use super::delivery::{Choice, Delivery};
use super::moment;
use crate::client::{App, Client, Page};
use crate::terminal;

#[derive(Args)]
struct Limit {
    /// How many to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul apps --search acme
  hookhaul apps --limit 1000 --json | jq -r .app_slug")]
pub struct Apps {
    /// Only those with this in their slug or name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    most: Limit,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul endpoints acme
  hookhaul endpoints acme --json | jq -r 'select(.auto_disabled).id'")]
pub struct Endpoints {
    /// The app's slug
    app: App,
    #[command(flatten)]
    most: Limit,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul deliveries acme --status permanently_failed --since 2h
  hookhaul deliveries acme --event invoice.paid --json | jq -r .delivery_id")]
pub struct Deliveries {
    #[command(flatten)]
    choice: Choice,
    /// permanently_failed is failed or expired
    #[arg(long, value_parser = ["pending", "delivering", "delivered", "failed", "expired", "permanently_failed"])]
    status: Option<String>,
    /// Accepted from then on: 2h for two hours ago, or a date, which is UTC unless it has an offset
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    since: Option<String>,
    /// Accepted until then
    #[arg(long, value_parser = moment, value_name = "WHEN")]
    until: Option<String>,
    #[command(flatten)]
    most: Limit,
}

pub async fn apps(Apps { search, most }: Apps, client: &Client, json: bool) -> anyhow::Result<()> {
    let query = [("search", search), ("include_inactive", Some("true".to_owned()))];
    let page = client.list("/webhooks/apps", &query, most.limit as usize).await?;
    show(&without_secrets(page), json, "apps", ["SLUG", "NAME", "STATE", "SIGNATURES", "CREATED"], |app| {
        let state = if app["is_active"] == true { "active" } else { "inactive" };
        let schemes = joined(&app["signature_schemes"], text);
        [text(&app["app_slug"]), text(&app["name"]), state.to_owned(), schemes, time(&app["created_at"])]
    })
}

pub async fn endpoints(Endpoints { app, most }: Endpoints, client: &Client, json: bool) -> anyhow::Result<()> {
    let query = [("include_inactive", Some("true".to_owned()))];
    let page = client.list(&app.path("/endpoints"), &query, most.limit as usize).await?;
    show(&without_secrets(page), json, "endpoints", ["ID", "HEALTH", "URL", "EVENTS"], |endpoint| {
        let health = match endpoint["failure_count"].as_u64().unwrap_or(0) {
            _ if endpoint["auto_disabled"] == true => format!("auto-disabled {}", time(&endpoint["auto_disabled_at"])),
            _ if endpoint["is_active"] == false => "disabled".to_owned(),
            0 => "ok".to_owned(),
            failures => format!("failing ({})", terminal::counted(failures, "attempt", "attempts")),
        };
        let events = joined(&endpoint["subscriptions"], |subscription| text(&subscription["event_name"]));
        [text(&endpoint["id"]), health, text(&endpoint["url"]), events]
    })
}

pub async fn deliveries(options: Deliveries, client: &Client, json: bool) -> anyhow::Result<()> {
    let Deliveries { choice, status, since, until, most } = options;
    let query = choice.query(&[("status", status), ("since", since), ("until", until)]);
    let page = client.list(&choice.app.path("/deliveries"), &query, most.limit as usize).await?;
    let header = ["ID", "ACCEPTED", "EVENT", "STATUS", "ATTEMPTS", "OUTCOME"];
    show(&page, json, "deliveries", header, |delivery: &Delivery| {
        let Delivery { delivery_id: id, timestamp, event_name: event, status, attempt_number: attempts, .. } = delivery;
        [id.to_string(), short(*timestamp), event.clone(), status.to_string(), attempts.to_string(), delivery.outcome()]
    })
}

fn show<T: Serialize, const N: usize>(
    page: &Page<T>,
    json: bool,
    what: &str,
    header: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> anyhow::Result<()> {
    if json {
        page.data.iter().try_for_each(terminal::print_json)?;
    } else if page.data.is_empty() {
        terminal::note(format!("No {what}."));
    } else {
        terminal::print_table(&header, page.data.iter().map(|item| row(item).into()))?;
    }
    if page.next_cursor.is_some() {
        terminal::note(format!("There are more {what} than these {}; raise --limit.", page.data.len()));
    }
    Ok(())
}

/// A list ends up in logs and tickets.
fn without_secrets(mut page: Page<Value>) -> Page<Value> {
    for fields in page.data.iter_mut().filter_map(Value::as_object_mut) {
        fields.remove("signing_secret");
    }
    page
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn joined(list: &Value, item: impl Fn(&Value) -> String) -> String {
    list.as_array().into_iter().flatten().map(item).collect::<Vec<_>>().join(", ")
}

fn time(value: &Value) -> String {
    text(value).parse().map(short).unwrap_or_default()
}

fn short(time: Time) -> String {
    time.format("%F %TZ").to_string()
}
