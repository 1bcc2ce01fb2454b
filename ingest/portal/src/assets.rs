//! The files that pages refer to: those built into the binary, and the operator's logo and colour.

use std::sync::OnceLock;

use axum::routing::get;
use bytes::Bytes;
use hookhaul_shared::settings::Settings;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use sha2::{Digest, Sha256};

use crate::brand;
use crate::routes::Routes;

const SCRIPTS: [(&str, &str); 5] = [
    ("portal.js", include_str!("assets/portal.js")),
    ("dialogs.js", include_str!("assets/dialogs.js")),
    ("editor.js", include_str!("assets/editor.js")),
    ("live.js", include_str!("assets/live.js")),
    ("times.js", include_str!("assets/times.js")),
];

/// The pages of the release before ask for it by its own name.
const ICON: &str = include_str!("assets/icon.svg");

/// A logo may style itself, and runs nothing even if it is opened as a page.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

struct Assets {
    /// Each by its name, with its type.
    files: Vec<(&'static str, &'static str, Bytes)>,
    /// It changes with the files, so that a browser can keep them.
    version: String,
}

fn assets(settings: &Settings) -> &'static Assets {
    static ASSETS: OnceLock<Assets> = OnceLock::new();
    ASSETS.get_or_init(|| {
        let accent = settings.portal_accent.map(brand::stylesheet).unwrap_or_default();
        let mut files = vec![
            ("portal.css", "text/css; charset=utf-8", [include_str!("assets/portal.css"), &accent].concat().into()),
            match &settings.portal_logo {
                Some(logo) => ("logo", logo.media_type, logo.bytes.clone()),
                None => ("logo", "image/svg+xml", ICON.into()),
            },
            ("icon.svg", "image/svg+xml", ICON.into()),
        ];
        files.extend(SCRIPTS.map(|(name, text)| (name, "text/javascript; charset=utf-8", text.into())));
        let hash = files.iter().fold(Sha256::new(), |hash, (.., bytes)| hash.chain_update(bytes));
        Assets { files, version: hex::encode(&hash.finalize()[..6]) }
    })
}

pub fn address(settings: &Settings, name: &str) -> String {
    format!("assets/{name}?v={}", assets(settings).version)
}

pub fn scripts() -> [&'static str; SCRIPTS.len()] {
    SCRIPTS.map(|(name, _)| name)
}

pub fn routes(settings: &Settings) -> Routes {
    assets(settings).files.iter().fold(Routes::new(), |routes, (name, kind, bytes)| {
        let headers =
            [(CONTENT_TYPE, *kind), (CACHE_CONTROL, "public, max-age=86400"), (CONTENT_SECURITY_POLICY, POLICY)];
        routes.route(&format!("/assets/{name}"), get((headers, bytes.clone())))
    })
}
