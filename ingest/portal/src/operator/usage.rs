//! What each app used in a period, as a page and as a file for a spreadsheet.

use std::cmp::Reverse;

use axum::response::Response;
use axum::routing::get;
use chrono::{Datelike, Days, NaiveDate, NaiveTime, Utc};
use hookhaul_api::spreadsheet::{self, BYTE_ORDER_MARK};
use hookhaul_control::access::Read;
use hookhaul_control::usage::{self, Usage, UsagePeriod};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::Moment;
use maud::{Markup, html};

use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{PAGE_SIZE, figures, heading, table};
use crate::view::words::{counted, number};
use crate::visit::Visit;

pub fn routes() -> Routes {
    Routes::new().route("/usage", get(show)).route("/usage.csv", get(download))
}

/// Whole days in UTC, as a bill counts them. By default, this month so far.
fn days(typed: &Fields) -> Fields {
    let today = Utc::now().date_naive();
    let defaults = [("first", today.with_day(1).unwrap_or(today)), ("last", today)];
    defaults.into_iter().fold(Fields::default(), |days, (name, default)| {
        days.with(name, Some(if typed.has(name) { typed.text(name).to_owned() } else { default.to_string() }))
    })
}

async fn read(visit: &Visit, days: &Fields) -> Result<Vec<Usage>> {
    let day = |name| days.required(name).map(|Moment(time)| time.date_naive());
    let (first, last) = (day("first")?, day("last")?);
    if last < first {
        return Err(Error::invalid("last", "is before the first day"));
    }
    let midnight = |day: NaiveDate| Some(Moment(day.and_time(NaiveTime::MIN).and_utc()));
    usage::of_all_apps(&visit.permit()?, &UsagePeriod { since: midnight(first), until: midnight(last + Days::new(1)) })
        .await
}

async fn download(visit: Visit) -> Result<Response> {
    visit.permit::<Read>()?;
    spreadsheet::usage(BYTE_ORDER_MARK, &read(&visit, &days(&visit.fields)).await?)
}

async fn show(visit: Visit) -> Result<Response> {
    visit.permit::<Read>()?;
    let days = days(&visit.fields);
    let (form, apps) = Form::with_result(&days, read(&visit, &days).await);
    let download =
        html! { @if apps.is_some() { a.button href={ "usage.csv?" (days.query()) } download { "Download CSV" } } };
    let body = html! {
        (heading("Usage", "Everything counts on the day, in UTC, on which its event was accepted.", download))
        form.inline action="usage" {
            (form.day("first", "First day"))
            (form.day("last", "Last day"))
            button { "Show" }
        }
        (form.rest())
        @if let Some(apps) = apps { (report(apps)) }
    };
    Ok(form.answer(visit.page("Usage", body)))
}

fn report(mut apps: Vec<Usage>) -> Markup {
    apps.sort_by_key(|app| Reverse(app.events));
    let total = |name, of: fn(&Usage) -> i64| (name, Some(number(apps.iter().map(of).sum())), html! {});
    let bytes: i64 = apps.iter().map(|app| app.bytes).sum();
    let row = |app: &Usage| {
        let counts = [app.events, app.deliveries, app.attempts, app.bytes].map(|count| html! { (number(count)) });
        [html! { a href={ "apps/" (app.app_slug) } { (app.name) } }].into_iter().chain(counts).collect()
    };
    html! {
        (figures([
            total("Events", |app| app.events),
            total("Deliveries", |app| app.deliveries),
            total("Attempts", |app| app.attempts),
            ("Payloads", Some(format!("{:.2} GB", bytes as f64 / 1e9)), html! { (counted(bytes, "byte")) }),
        ]))
        (table(&["App", "~Events", "~Deliveries", "~Attempts", "~Bytes"], apps.iter().take(PAGE_SIZE as usize).map(row)))
        @if apps.len() as i64 > PAGE_SIZE {
            p.muted { "These are the busiest " (PAGE_SIZE) " of " (counted(apps.len() as i64, "app")) ". The file has them all." }
        }
    }
}
