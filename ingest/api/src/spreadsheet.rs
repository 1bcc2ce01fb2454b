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

/// An apostrophe keeps a spreadsheet from running users' text as a formula. One that expects another separator than the
/// comma pays no heed to our quotes, and starts a cell after each of these.
fn inert(text: &str) -> String {
    let cells = text.split_inclusive([';', '\t', '\n', '\r']);
    let is_formula = |cell: &str| {
        let start = cell.trim_start_matches(|it: char| it.is_whitespace() || it.is_control() || it == '"');
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    cells.flat_map(|cell| [if is_formula(cell) { "'" } else { "" }, cell]).collect()
}
