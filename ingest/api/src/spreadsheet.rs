//! Answers as CSV.

use axum::response::{IntoResponse, Response};
use hookhaul_control::usage::Usage;
use hookhaul_shared::error::{Error, Result};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

/// Excel needs it to read UTF-8, and programs trip over it.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn usage(start: &str, apps: &[Usage]) -> Result<Response> {
    let mut sheet = csv::Writer::from_writer(Vec::from(start));
    sheet.write_record(["app_slug", "name", "events", "deliveries", "attempts", "bytes"]).map_err(Error::internal)?;
    for Usage { app_slug, name, events, deliveries, attempts, bytes } in apps {
        sheet
            .serialize((inert(app_slug), inert(name), events, deliveries, attempts, bytes))
            .map_err(Error::internal)?;
    }
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=usage.csv")];
    Ok((headers, sheet.into_inner().map_err(Error::internal)?).into_response())
}

/// An apostrophe keeps a spreadsheet from running users' text as a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || text.starts_with(char::is_control) { format!("'{text}") } else { text.to_owned() }
}
