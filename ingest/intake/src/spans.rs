//! A span for accepting each event.

use hookhaul_shared::error::Result;
use hookhaul_shared::store::transitions::NewEvent;
use hookhaul_shared::telemetry::traces::{Span, SpanKind};

use crate::intake::Address;
use crate::metrics::Source;
use crate::offer::{Offer, Receipt};

/// Of those offers that are traced, by their places.
pub struct Spans(Vec<(usize, Span)>);

impl Spans {
    pub fn start(to: Address, offers: &[Offer]) -> Self {
        let spans = offers.iter().enumerate().filter_map(|(place, offer)| {
            let kind = match to.source {
                Source::Http => SpanKind::Server,
                Source::Amqp => SpanKind::Consumer,
                Source::Internal => SpanKind::Internal,
            };
            let mut span = Span::start("accept", kind, offer.options.traceparent.as_deref())?;
            span.note("hookhaul.app_slug", to.slug.to_owned());
            span.note("hookhaul.event_name", offer.name.clone());
            Some((place, span))
        });
        Self(spans.collect())
    }

    /// Makes each the parent of its event's attempts.
    pub fn adopt(&self, events: &mut [NewEvent]) {
        self.0.iter().for_each(|(place, span)| events[*place].options.traceparent = Some(span.traceparent()));
    }

    pub fn end(self, accepted: &Result<Vec<Receipt>>) {
        for (place, mut span) in self.0 {
            match accepted.as_ref().map(|receipts| &receipts[place]) {
                Ok(receipt) => {
                    span.note("hookhaul.event_id", receipt.event_id.to_string());
                    span.note("hookhaul.deliveries", receipt.delivered_count as i64);
                    span.note("hookhaul.duplicate", receipt.duplicate);
                }
                Err(error) => span.fail(error.code.to_string()),
            }
        }
    }
}
