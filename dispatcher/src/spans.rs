//! A span for each attempt, in the trace that its event was accepted in.

use hookhaul_shared::store::transitions::Delivery;
use hookhaul_shared::telemetry::traces::{Span, SpanKind};

use crate::sending::{Parcel, Sent};

/// Of those parcels of a request that are traced, by their places.
#[derive(Default)]
pub struct Spans(Vec<(usize, Span)>);

impl Spans {
    /// An event that has no `traceparent` was not sampled, so its attempts start no trace of their own.
    pub fn start(&mut self, place: usize, delivery: &Delivery, parent: Option<&str>) {
        let Some(mut span) = parent.and_then(|parent| Span::start("attempt", SpanKind::Client, Some(parent))) else {
            return;
        };
        span.note("hookhaul.event_name", delivery.event_name.clone());
        span.note("hookhaul.event_id", delivery.id.event().to_string());
        span.note("hookhaul.endpoint_id", delivery.endpoint_id.to_string());
        span.note("hookhaul.delivery_id", delivery.id.to_string());
        span.note("hookhaul.attempt_number", i64::from(delivery.attempt_number) + 1);
        self.0.push((place, span));
    }

    /// Each parcel will carry its span, or else the one that its event came with.
    pub fn pass_on(&self, parcels: &mut [Parcel]) {
        parcels.iter_mut().for_each(|parcel| parcel.traceparent.clone_from(&parcel.webhook.traceparent));
        self.0.iter().for_each(|(place, span)| parcels[*place].traceparent = Some(span.traceparent()));
    }

    pub fn end(self, outcomes: &[Option<Sent>]) {
        for (place, mut span) in self.0 {
            let Some(Some(Sent { attempt, failure, .. })) = outcomes.get(place) else {
                span.note("hookhaul.cancelled", true);
                continue;
            };
            if let Some(status) = attempt.http_status {
                span.note("http.response.status_code", i64::from(status));
            }
            if !attempt.succeeded() {
                span.fail(failure.map_or_else(|| attempt.http_status.unwrap_or_default().to_string(), str::to_owned));
            }
        }
    }
}
