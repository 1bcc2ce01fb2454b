//! A page of an app's messages, with their attempts.

use std::collections::{BTreeMap, HashMap, HashSet};

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{check_event_name, parse_json};
use hookhaul_shared::model::endpoint::Destination;
use hookhaul_shared::model::{Attempt, EndpointId, EndpointNumber, EventId, EventOptions, check_uid};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::transitions::{self, PastDelivery, PastEvent, Route};
use hookhaul_shared::svix::records::{AttemptRecord, History, MessageRecord, Report};
use hookhaul_shared::{row, sql};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::access::{Own, Permit};
use crate::change::change;
use crate::svix::apps;

const MOST_ANSWER_BYTES: usize = 4096;

row! {
    struct Numbered {
        id: EndpointId,
        number: EndpointNumber,
    }
}

pub async fn import(permit: &Permit<Own>, History { app, messages }: History, report: &mut Report) -> Result<()> {
    let app = match apps::open(permit, &app).await {
        // It has been reported as left out.
        Err(error) if error.code == Code::NotFound => {
            report.messages.left_out += messages.len() as u64;
            return Ok(());
        }
        opened => opened?,
    };
    let endpoints =
        app.database.query(sql!(Numbered => "SELECT id, number FROM endpoints WHERE app_id = $1"), &[&app.id]).await?;
    let routes = endpoints.into_iter().map(|Numbered { id, number }| (id, Route { endpoint: id, number })).collect();
    let (mut events, mut seen) = (Vec::new(), HashSet::new());
    for message in messages {
        let what = format!("message {}", message.id);
        match past_event(message, &routes, &app.service.settings) {
            Ok(event) => events.extend(seen.insert(event.id).then_some(event)),
            Err(refusal) => {
                report.messages.left_out += 1;
                report.note(what, format!("left out: {refusal}"));
            }
        }
    }
    let change = change(&app).await?;
    let transitions::Imported { made, changed } = transitions::import(&change, app.id, &events).await?;
    if made + changed > 0 {
        change.commit(Entry::new("history.imported").with(&json!({ "events": made + changed }))).await?;
    }
    report.messages.made += made as u64;
    report.messages.changed += changed as u64;
    report.messages.unchanged += (events.len() - made - changed) as u64;
    Ok(())
}

/// Attempts to an endpoint that is not here, as one that Svix has deleted is not, are left out.
fn past_event(message: MessageRecord, routes: &HashMap<EndpointId, Route>, settings: &Settings) -> Result<PastEvent> {
    let MessageRecord { id: imported_id, uid, event_type: name, channels, tags, payload, expires_at, attempts } =
        message;
    let id: EventId = imported_id.parse().map_err(|_| Error::invalid("id", "is not one that Svix makes"))?;
    let is_json = payload.as_ref().is_none_or(|text| parse_json::<IgnoredAny>("payload", text.as_bytes()).is_ok());
    let content_type = (!is_json).then(|| "application/json".to_owned());
    let options = EventOptions { channels, tags, content_type, ..EventOptions::default() };
    check_event_name("event_type", &name)?;
    uid.as_deref().map_or(Ok(()), check_uid)?;
    options.check(payload.as_deref().unwrap_or("{}").as_bytes(), settings.max_payload_bytes)?;

    let mut deliveries = BTreeMap::new();
    for attempt in attempts {
        if let Some(&route) = attempt.endpoint.parse().ok().and_then(|id: EndpointId| routes.get(&id)) {
            let delivery = deliveries.entry(route.number).or_insert(PastDelivery { route, attempts: Vec::new() });
            delivery.attempts.push(past_attempt(attempt));
        }
    }
    let expires_at = expires_at.filter(|at| payload.is_some() && *at < id.time() + settings.retention);
    Ok(PastEvent {
        id,
        imported_id,
        uid,
        name,
        payload,
        expires_at,
        options,
        deliveries: deliveries.into_values().collect(),
    })
}

fn past_attempt(
    AttemptRecord { url, status_code, response, duration_ms, manual, at, .. }: AttemptRecord,
) -> (Attempt, bool) {
    let response = response[..response.floor_char_boundary(MOST_ANSWER_BYTES)].replace('\0', "\u{fffd}");
    let (error, response_body) = if status_code == 0 { (Some(response), None) } else { (None, Some(response)) };
    let mut destination = Destination { url: url.replace('\0', ""), ..Destination::default() };
    destination.drop_login();
    let attempt = Attempt {
        request: None,
        started_at: at,
        url: Some(destination.url),
        response_time_ms: duration_ms.clamp(0, i32::MAX.into()) as i32,
        http_status: (status_code != 0).then_some(status_code.into()),
        error,
        response_headers: None,
        response_body,
    };
    (attempt, manual)
}
