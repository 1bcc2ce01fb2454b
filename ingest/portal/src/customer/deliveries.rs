//! Finding deliveries.

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use super::filters::{FilteredList, read_filter};
use super::status::{Urls, answer, delivery_state, endpoint_link, endpoint_options};
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{badge, empty, table, time};
use crate::visit::AppVisit;
use hookhaul_control::deliveries::{self, Delivery};
use hookhaul_control::endpoints;
use hookhaul_shared::error::Result;

const STATUSES: [(&str, &str); 7] = [
    ("", "Any"),
    ("delivered", "Delivered"),
    ("permanently_failed", "Failed or expired"),
    ("failed", "Failed"),
    ("expired", "Expired"),
    ("pending", "Waiting"),
    ("delivering", "Sending"),
];

pub fn routes() -> Routes {
    Routes::new().route("/deliveries", get(list))
}

async fn list(visit: AppVisit) -> Result<Response> {
    let found = async { deliveries::list(&visit.open, &read_filter(&visit.fields)?, &visit.paging()?).await };
    let (form, page) = Form::with_result(&visit.fields, found.await);
    let urls = endpoints::urls(&visit.open).await?;
    let list = FilteredList {
        title: "Deliveries",
        about: "One for each event and endpoint, newest first.",
        form: &form,
        controls: html! {
            (form.choice("status", "Status", "", STATUSES))
            (form.choice("endpoint_id", "Endpoint", "", endpoint_options(&urls)))
            (form.text_like("event_name", "Event", "", "invoice.*"))
        },
        found: page.filter(|page| page.total > 0).map(|page| {
            html! { (delivery_table(&visit, Some(&urls), &page.data)) (visit.pager(&page, "delivery")) }
        }),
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

/// With a column for the endpoint if there are `urls`.
pub fn delivery_table(visit: &AppVisit, urls: Option<&Urls>, deliveries: &[Delivery]) -> Markup {
    let rows = deliveries.iter().map(|delivery| {
        let (tone, state) = delivery_state(delivery);
        let short_error = delivery.error.as_deref().and_then(|error| error.split(':').next());
        let cells = [
            Some(badge(tone, state)),
            Some(html! { a href=(visit.to(format!("/deliveries/{}", delivery.delivery_id))) { code { (delivery.event_name) } } }),
            urls.map(|urls| endpoint_link(visit, urls, delivery.endpoint_id)),
            Some(html! { (answer(delivery.http_status_code, short_error)) }),
            Some(html! { (delivery.attempt_number) }),
            Some(time(delivery.timestamp)),
        ];
        cells.into_iter().flatten().collect()
    });
    let mut columns = vec!["Status", "Event", "~Endpoint", "~Last answer", "~Attempts", "~Time"];
    columns.retain(|column| urls.is_some() || *column != "~Endpoint");
    table(&columns, rows)
}
