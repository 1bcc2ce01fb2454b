//! The files that pages refer to, built into the binary.

use std::sync::LazyLock;

use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use sha2::{Digest, Sha256};

use crate::routes::Routes;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 6] = [
    ("portal.css", "text/css; charset=utf-8", include_str!("assets/portal.css")),
    ("portal.js", SCRIPT, include_str!("assets/portal.js")),
    ("dialogs.js", SCRIPT, include_str!("assets/dialogs.js")),
    ("live.js", SCRIPT, include_str!("assets/live.js")),
    ("times.js", SCRIPT, include_str!("assets/times.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn scripts() -> impl Iterator<Item = String> {
    FILES.into_iter().filter(|(_, kind, _)| *kind == SCRIPT).map(|(name, ..)| address(name))
}

/// It changes with the files, so that a browser can keep them.
pub fn address(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| hex::encode(&Sha256::digest(FILES.map(|(_, _, text)| text).concat())[..6]));
    format!("assets/{name}?v={}", *VERSION)
}

pub fn routes() -> Routes {
    FILES.into_iter().fold(Routes::new(), |routes, (name, kind, text)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=86400")];
        routes.route(&format!("/assets/{name}"), get((headers, text)))
    })
}
