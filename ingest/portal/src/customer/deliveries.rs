//! Finding deliveries.

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use super::filters::{FilteredList, read_filter};
use super::status::{Names, answer, delivery_state, endpoint_link, endpoint_options};
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{Tone, badge, empty, table, time};
use crate::visit::AppVisit;
use hookhaul_control::deliveries::{self, Delivery};
use hookhaul_control::endpoints;
use hookhaul_control::missed::{self, Missed};
use hookhaul_shared::error::Result;

const MISSED: &str = "missed";
const STATUSES: [(&str, &str); 8] = [
    ("", "Any"),
    ("delivered", "Delivered"),
    ("permanently_failed", "Failed or expired"),
    ("failed", "Failed"),
    ("expired", "Expired"),
    (MISSED, "Missed while disabled"),
    ("pending", "Waiting"),
    ("delivering", "Sending"),
];

pub fn routes() -> Routes {
    Routes::new().route("/deliveries", get(list))
}

async fn list(visit: AppVisit) -> Result<Response> {
    let names = endpoints::names(&visit.open).await?;
    let found =
        if visit.fields.text("status") == MISSED { missed(&visit, &names).await } else { made(&visit, &names).await };
    let (form, found) = Form::with_result(&visit.fields, found);
    let list = FilteredList {
        title: "Deliveries",
        about: "One for each event and endpoint, newest first.",
        form: &form,
        controls: html! {
            (form.choice("status", "Status", "", STATUSES))
            (form.choice("endpoint_id", "Endpoint", "", endpoint_options(&names)))
            (form.text_like("event_name", "Event", "", "invoice.*"))
        },
        found: found.flatten(),
        none_yet: empty(
            "No deliveries yet",
            html! {
                p { "A delivery is made when an event matches one of your endpoints." }
                a.button href=(visit.to("/endpoints")) { "Go to the endpoints" }
            },
        ),
    };
    Ok(list.page(&visit))
}

async fn made(visit: &AppVisit, names: &Names) -> Result<Option<Markup>> {
    let page = deliveries::list(&visit.open, &read_filter(&visit.fields)?, &visit.paging()?).await?;
    Ok((page.total > 0)
        .then(|| html! { (delivery_table(visit, Some(names), &page.data)) (visit.pager(&page, "delivery")) }))
}

async fn missed(visit: &AppVisit, names: &Names) -> Result<Option<Markup>> {
    let page =
        missed::list(&visit.open, &read_filter(&visit.fields.clone().without("status"))?, &visit.paging()?).await?;
    let row = |missed: &Missed| {
        vec![
            badge(Tone::Warning, "Missed"),
            html! { a href=(visit.to(format!("/events/{}", missed.id.event()))) { code { (missed.event_name) } } },
            endpoint_link(visit, names, missed.endpoint_id),
            time(missed.id.time()),
        ]
    };
    Ok((page.total > 0).then(|| {
        html! {
            p.muted { "These came while their endpoint was disabled. Recover, on its page, sends them." }
            (table(&["Status", "Event", "~Endpoint", "~Time"], page.data.iter().map(row)))
            (visit.pager(&page, "missed event"))
        }
    }))
}

/// With a column for the endpoint if there are `names`.
pub fn delivery_table(visit: &AppVisit, names: Option<&Names>, deliveries: &[Delivery]) -> Markup {
    let rows = deliveries.iter().map(|delivery| {
        let (tone, state) = delivery_state(delivery);
        let short_error = delivery.error.as_deref().and_then(|error| error.split(':').next());
        let cells = [
            Some(badge(tone, state)),
            Some(html! { a href=(visit.to(format!("/deliveries/{}", delivery.delivery_id))) { code { (delivery.event_name) } } }),
            names.map(|names| endpoint_link(visit, names, delivery.endpoint_id)),
            Some(html! { @if delivery.last_attempt_at.is_some() || short_error.is_some() { (answer(delivery.http_status_code, short_error)) } }),
            Some(html! { (delivery.attempt_number) }),
            Some(time(delivery.timestamp)),
        ];
        cells.into_iter().flatten().collect()
    });
    let mut columns = vec!["Status", "Event", "~Endpoint", "~Last answer", "~Attempts", "~Time"];
    columns.retain(|column| names.is_some() || *column != "~Endpoint");
    table(&columns, rows)
}
