//! What leaves in bulk: usage, and history.

use axum::response::{IntoResponse, Response};
use hookhaul_control::access::{Access, Administer, Permit, Read};
use hookhaul_control::deliveries::history::{self, History, HistoryFilter};
use hookhaul_control::usage::{self, Usage, UsagePeriod};
use hookhaul_shared::error::Result;
use hookhaul_shared::keywords;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::extract::Query;
use crate::spreadsheet;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_usage)).routes(routes!(get_history))
}

keywords! {
    Format {
        Json = "json",
        Csv = "csv",
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Serialize, ToSchema)]
struct UsageOfApps {
    data: Vec<Usage>,
}

/// Read what every app used in a period
#[utoipa::path(
    get, path = "/webhooks/usage", tag = "Analytics", params(UsagePeriod, Wanted),
    responses((status = OK, content((UsageOfApps = "application/json"), (String = "text/csv"))))
)]
async fn get_usage(
    permit: Permit<Read>,
    Query(period): Query<UsagePeriod>,
    Query(wanted): Query<Wanted>,
) -> Result<Response> {
    let data = usage::of_all_apps(&permit, &period).await?;
    match wanted.format {
        Some(Format::Csv) => spreadsheet::usage("", &data),
        _ => Ok(Reply(Ok(UsageOfApps { data })).into_response()),
    }
}

/// Read events with their payloads, deliveries and attempts
///
/// Oldest first, in pages of a few megabytes. The last page is empty.
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/history", tag = "Events",
    params(HistoryFilter), responses((status = OK, body = History))
)]
async fn get_history(app: Access<Administer>, Query(filter): Query<HistoryFilter>) -> Reply<History> {
    Reply(history::page(&app, &filter).await)
}
