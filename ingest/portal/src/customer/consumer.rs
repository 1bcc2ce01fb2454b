//! How to take the events of an endpoint that has no URL: a program that is ready to run, and a poller's token.

use axum::response::Response;
use axum::routing::post;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::rotation;
use hookhaul_shared::error::Result;
use hookhaul_shared::model::endpoint::Amqp;
use hookhaul_shared::model::{Endpoint, EndpointId, EndpointType};
use hookhaul_shared::signing::Scheme;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::endpoint::address;
use super::signing::{header_prefix, jwks_url, signs_with_secret};
use crate::routes::Routes;
use crate::view::parts::{card, code, secret};
use crate::view::words::Done;
use crate::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/{id}/rotate-poll-token", post(rotate_token))
}

async fn rotate_token(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    rotation::rotate_poll_token(&visit.access()?, id).await?;
    Ok(visit.done(Done::TokenReplaced, &address(&visit, id, "")))
}

struct Program {
    source: String,
    packages: Vec<&'static str>,
    /// Each variable that it reads, and what that holds.
    environment: Vec<(&'static str, &'static str)>,
}

/// Puts each value, as JavaScript, where the sample has `"{{name}}"`. No value is searched for further names.
fn filled(sample: &str, values: &Value) -> String {
    let mut parts = sample.split("\"{{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts
        .filter_map(|part| part.split_once("}}\""))
        .fold(start, |all, (name, rest)| format!("{all}{}{rest}", values[name]))
}

fn poll_url(visit: &AppVisit, id: EndpointId) -> String {
    format!("{}/webhooks/apps/{}/endpoints/{id}/poll", visit.frame.service.public_url, visit.app.slug)
}

/// A queue's consumer, which checks the first signature that the app makes. `values` fill in `sample`.
fn verifying(visit: &AppVisit, sample: &str, mut values: Value) -> Program {
    let (verify, packages, environment) = if signs_with_secret(visit) {
        let secret = ("SIGNING_SECRET", "the signing secret on this page");
        (include_str!("../samples/queued-with-secret.js"), vec!["standardwebhooks"], vec![secret])
    } else if visit.app.spec.signature_schemes.contains(&Scheme::Jwt) {
        (include_str!("../samples/queued-with-jwt.js"), vec!["jose"], vec![])
    } else {
        (include_str!("../samples/queued-with-ed25519.js"), vec![], vec![])
    };
    for name in ["id", "timestamp", "signature"] {
        values[name] = format!("{}{name}", header_prefix(visit)).into();
    }
    values["jwks"] = jwks_url(visit).into();
    values["header"] = visit.frame.service.settings.jwt_header.as_str().into();
    Program { source: filled(&sample.replace("// verify", verify), &values), packages, environment }
}

impl Program {
    fn needing(mut self, package: &'static str, environment: &[(&'static str, &'static str)]) -> Self {
        self.packages.insert(0, package);
        self.environment.splice(..0, environment.iter().copied());
        self
    }
}

/// `events` are the names that the endpoint is known to get.
fn amqp_program(visit: &AppVisit, Amqp { exchange, routing_key, .. }: &Amqp, events: &[&str]) -> Program {
    let own_queue = format!("webhooks.{exchange}");
    let queues = match (exchange.as_str(), routing_key) {
        ("", Some(queue)) => vec![queue.as_str()],
        ("", None) if events.is_empty() => vec!["the name of each event"],
        ("", None) => events.to_vec(),
        _ => vec![own_queue.as_str()],
    };
    let values = json!({ "exchange": exchange, "binding": routing_key.as_deref().unwrap_or("#"), "queues": queues });
    verifying(visit, include_str!("../samples/amqp.js"), values)
        .needing("amqplib", &[("AMQP_URL", "the broker's URL, with a login that may read")])
}

fn program(visit: &AppVisit, endpoint: &Endpoint, events: &[&str]) -> Option<Program> {
    let secrets = &endpoint.config.secrets;
    Some(match endpoint.config.spec.destination.kind {
        EndpointType::Http => return None,
        EndpointType::Poll => Program {
            source: filled(include_str!("../samples/poll.js"), &json!({ "url": poll_url(visit, endpoint.id) })),
            packages: Vec::new(),
            environment: vec![("POLL_TOKEN", "the poll token on this page")],
        },
        EndpointType::Amqp => amqp_program(visit, secrets.amqp.as_ref()?, events),
        EndpointType::Sqs => {
            let values = secrets.sqs.as_ref().map(|sqs| json!({ "url": sqs.queue_url, "region": sqs.region }))?;
            let login = [
                ("AWS_ACCESS_KEY_ID", "the key of a user who may receive and delete the queue's messages"),
                ("AWS_SECRET_ACCESS_KEY", "its secret"),
            ];
            verifying(visit, include_str!("../samples/sqs.js"), values).needing("@aws-sdk/client-sqs", &login)
        }
    })
}

/// Nothing for an endpoint with a URL. It is folded away once events have arrived.
pub fn consumer_card(visit: &AppVisit, endpoint: &Endpoint, events: &[&str], is_working: bool) -> Markup {
    let Some(Program { source, packages, environment }) = program(visit, endpoint, events) else { return html! {} };
    let amqp = endpoint.config.secrets.amqp.as_ref();
    card(
        "Receive its events",
        html! {
            details open[!is_working] {
                summary { "A consumer in Node.js" }
                ol.steps {
                    li { "Save it as " code { "consumer.mjs" } "." }
                    @if !packages.is_empty() { li { "Run " code { "npm install " (packages.join(" ")) } "." } }
                    @for (name, holds) in environment { li { "Set " code { (name) } " to " (holds) "." } }
                    li { "Run " code { "node consumer.mjs" } "." }
                }
                @if amqp.is_some_and(|it| !it.exchange.is_empty()) {
                    p.hint { "It makes a queue and binds it to your exchange, which must exist. The binding “#” suits a topic or fanout exchange." }
                }
                (code(source.trim_end()))
            }
        },
    )
}

pub fn token_card(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    card(
        "Polling",
        html! {
            p.muted { "Post to this address, with the token as a bearer. The token can do nothing else." }
            (code(&poll_url(visit, endpoint.id)))
            (secret("Reveal the poll token", endpoint.config.secrets.poll_token.as_deref()))
            @if visit.may::<Manage>() {
                .actions {
                    (visit.confirm(&address(visit, endpoint.id, "/rotate-poll-token"), "Replace token", "Replace the poll token?", html! {
                        p { "The old one stops working at once. Events wait until a poller has the new one." }
                    }))
                }
            }
        },
    )
}
