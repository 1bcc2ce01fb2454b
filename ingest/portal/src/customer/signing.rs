//! The app's secret and public key, and how to check a request with either.

use axum::response::Response;
use axum::routing::{get, post};
use hookhaul_shared::signing::{Schedule, Scheme};
use maud::{Markup, html};

use crate::routes::Routes;
use crate::view::parts::{card, code, heading, secret, time};
use crate::view::words::Done;
use crate::visit::AppVisit;
use hookhaul_control::access::Manage;
use hookhaul_control::reveals;
use hookhaul_control::rotation::{self, Timing};
use hookhaul_shared::error::Result;

const NODE_WITH_SECRET: &str = r#"import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.SIGNING_SECRET);

// Throws unless the request is genuine. `body` is the raw bytes.
export async function verify(body, headers) {
  webhook.verify(body, headers, { jsonParse: false });
}"#;

const PYTHON_WITH_SECRET: &str = r#"import base64, hmac, os, time

KEY = base64.b64decode(os.environ["SIGNING_SECRET"].removeprefix("whsec_"))

def verify(body: bytes, headers) -> None:
    """Raises unless the request is genuine."""
    sent_at = headers["webhook-timestamp"]
    signed = f"{headers['webhook-id']}.{sent_at}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    given = headers["webhook-signature"].encode().split()
    if not any(hmac.compare_digest(one, expected) for one in given):
        raise ValueError("wrong signature")
    if abs(time.time() - int(sent_at)) > 300:
        raise ValueError("too old")"#;

/// Longer than the ten minutes for which JWKS clients keep what they fetched.
const KEY_PUBLISHED_FOR_MINUTES: i64 = 15;

pub fn routes() -> Routes {
    Routes::new()
        .route("/signing", get(show))
        .route("/signing/rotate-secret", post(rotate_secret))
        .route("/signing/rotate-key", post(rotate_key))
}

async fn rotate_secret(visit: AppVisit) -> Result<Response> {
    rotation::rotate_secret(&visit.access()?, &timing(&visit)?).await?;
    Ok(visit.done(Done::Rotated, &visit.to("/signing")))
}

async fn rotate_key(visit: AppVisit) -> Result<Response> {
    let timing = timing(&visit)?;
    let activate_in_seconds = (timing.overlap_seconds != Some(0)).then_some(KEY_PUBLISHED_FOR_MINUTES * 60);
    rotation::rotate_key(&visit.access()?, &Timing { activate_in_seconds, ..timing }).await?;
    Ok(visit.done(Done::Rotated, &visit.to("/signing")))
}

pub fn timing(visit: &AppVisit) -> Result<Timing> {
    Ok(Timing { overlap_seconds: visit.fields.number("overlap_seconds")?, activate_in_seconds: None })
}

pub fn rotation_button(visit: &AppVisit, action: &str, what: &str) -> Markup {
    let overlaps =
        [(86_400, "For 24 hours"), (3600, "For 1 hour"), (604_800, "For 7 days"), (0, "Not at all: it has leaked")];
    let detail = html! {
        @if what == "key" {
            p { "A new key is published now, and signs in " (KEY_PUBLISHED_FOR_MINUTES) " minutes, when receivers have fetched it. After a leak it signs at once." }
        } @else {
            p { "A new secret signs from now on. Give it to your receivers before the old one ends." }
        }
        label.field {
            "Keep the old one valid"
            select name="overlap_seconds" { @for (seconds, words) in overlaps { option value=(seconds) { (words) } } }
        }
    };
    html! { @if visit.may::<Manage>() { (visit.confirm(action, &format!("Rotate {what}"), &format!("Rotate the {what}?"), detail)) } }
}

/// What is yet to come of the last rotation.
pub fn schedule(what: &str, schedule: Schedule) -> Markup {
    html! {
        @if let Some(at) = schedule.takes_over_at { p role="note" { "The new " (what) " starts signing at " (time(at)) "." } }
        @if let Some(at) = schedule.overlap_ends_at { p role="note" { "The old " (what) " is valid until " (time(at)) "." } }
    }
}

pub fn signs_with_secret(visit: &AppVisit) -> bool {
    visit.app.spec.signature_schemes.iter().any(|scheme| matches!(scheme, Scheme::Standard | Scheme::Svix))
}

/// Of the headers that hold the id, the time and the signature.
pub fn header_prefix(visit: &AppVisit) -> &'static str {
    let signs = |scheme| visit.app.spec.signature_schemes.contains(&scheme);
    if signs(Scheme::Svix) && !signs(Scheme::Standard) && !signs(Scheme::Ed25519) { "svix-" } else { "webhook-" }
}

pub fn jwks_url(visit: &AppVisit) -> String {
    format!("{}/webhooks/apps/{}/jwks.json", visit.frame.service.public_url, visit.app.slug)
}

fn node_with_key(visit: &AppVisit, jwks: &str) -> String {
    let settings = &visit.frame.service.settings;
    let [jwks, header, issuer, audience] =
        [jwks, settings.jwt_header.as_str(), &settings.jwt_issuer, &settings.jwt_audience].map(serde_json::Value::from);
    format!(
        r#"import {{ createHash }} from "node:crypto";
import {{ createRemoteJWKSet, jwtVerify }} from "jose";

const keys = createRemoteJWKSet(new URL({jwks}));

// Throws unless the request is genuine. `body` is the raw bytes.
export async function verify(body, headers) {{
  const {{ payload }} = await jwtVerify(headers[{header}], keys, {{
    algorithms: ["ES256"],
    issuer: {issuer},
    audience: {audience},
  }});
  if (payload.bodyHash !== createHash("sha256").update(body).digest("hex")) {{
    throw new Error("wrong body");
  }}
}}"#
    )
}

fn with_ed25519(visit: &AppVisit, jwks: &str) -> Markup {
    html! {
        p {
            "The header " code { "webhook-signature" } " holds a " code { "v1a" } " signature of Standard Webhooks, so you need keep no secret."
        }
        h3 { "The public key" }
        (code(visit.app.ed25519_public_key.as_deref().unwrap_or_default()))
        @if !visit.app.spec.signature_schemes.contains(&Scheme::Jwt) {
            h3 { "All valid keys (JWKS)" }
            (code(jwks))
            (schedule("key", visit.app.key_schedule))
            .actions { (rotation_button(visit, &visit.to("/signing/rotate-key"), "key")) }
        }
    }
}

async fn show(visit: AppVisit) -> Result<Response> {
    reveals::of_app(&visit.open, &visit.app).await?;
    let (app, service) = (&visit.app, &visit.frame.service);
    let jwks = jwks_url(&visit);
    let (prefix, python) = (header_prefix(&visit), PYTHON_WITH_SECRET.replace("webhook-", header_prefix(&visit)));
    let node = match prefix {
        "svix-" => NODE_WITH_SECRET.replace("standardwebhooks", "svix").replace(", { jsonParse: false }", ""),
        _ => NODE_WITH_SECRET.to_owned(),
    };
    let with_secret = html! {
        p {
            "Requests follow Standard Webhooks, which has libraries for most languages. "
            "They are signed with this secret, unless their endpoint has its own."
        }
        (secret("Reveal the secret", app.signing_secret.as_deref()))
        (schedule("secret", app.secret_schedule))
        details open { summary { "Verify in Node.js" } (code(&node)) }
        details { summary { "Verify in Python" } (code(&python)) }
        .actions { (rotation_button(&visit, &visit.to("/signing/rotate-secret"), "secret")) }
    };
    let with_key = html! {
        p { "The header " code { (service.settings.jwt_header) } " holds an ES256 token, so you need keep no secret." }
        h3 { "All valid keys (JWKS)" }
        (code(&jwks))
        h3 { "The key that is signing now" }
        (code(app.public_key_pem.trim()))
        (schedule("key", app.key_schedule))
        details { summary { "Verify in Node.js" } (code(&node_with_key(&visit, &jwks))) }
        .actions { (rotation_button(&visit, &visit.to("/signing/rotate-key"), "key")) }
    };
    let body = html! {
        .narrow {
            (heading("Signing", "Check a signature on every request, before you parse it. One is enough.", html! {}))
            @if signs_with_secret(&visit) { (card("With a shared secret", with_secret)) }
            @if app.spec.signature_schemes.contains(&Scheme::Jwt) { (card("With a public key", with_key)) }
            @if app.spec.signature_schemes.contains(&Scheme::Ed25519) { (card("With an Ed25519 key", with_ed25519(&visit, &jwks))) }
        }
    };
    Ok(visit.page("Signing", body))
}
