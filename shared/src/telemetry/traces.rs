//! Spans. An event keeps the `traceparent` of the span that accepted it, so each attempt joins the publisher's trace,
//! however much later it is made and by whichever process.

use std::sync::OnceLock;
use std::time::Duration;

pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{
    Span as _, SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceId, TraceState, Tracer, TracerProvider,
};
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use super::collector;

pub const HEADER: &str = "traceparent";

static TRACING: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

/// These variables are often set for a whole cluster, so one that we cannot follow does not keep us from starting.
pub fn start() {
    match collector::provider() {
        Ok(None) => {}
        Ok(Some(provider)) => {
            TRACING.get_or_init(|| (provider.clone(), provider.tracer("hookhaul")));
            tracing::info!("sending traces");
        }
        Err(error) => tracing::warn!(error = format!("{error:#}"), "traces are off"),
    }
}

/// Sends the spans that are waiting.
pub async fn finish(within: Duration) {
    if let Some((provider, _)) = TRACING.get() {
        let _ = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(within)).await;
    }
}

/// A `traceparent` as we would write it. One that is malformed is ignored, as W3C Trace Context asks.
pub fn checked(traceparent: &str) -> Option<String> {
    read(traceparent).as_ref().map(write)
}

fn read(traceparent: &str) -> Option<SpanContext> {
    let mut parts = traceparent.trim().split('-');
    let mut hex = |digits| {
        let is_hex =
            |part: &&str| part.len() == digits && part.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let flags = TraceFlags::new(flags as u8) & TraceFlags::SAMPLED;
    let context = SpanContext::new(TraceId::from(trace), SpanId::from(span as u64), flags, true, TraceState::default());
    // A later version may have more parts.
    (context.is_valid() && version < 255 && (version > 0 || parts.next().is_none())).then_some(context)
}

fn write(span: &SpanContext) -> String {
    format!("00-{}-{}-{:02x}", span.trace_id(), span.span_id(), u8::from(span.is_sampled()))
}

/// It ends when it is dropped.
pub struct Span(Box<opentelemetry_sdk::trace::Span>);

impl Span {
    /// None while traces are off, or if this one is not sampled. Without a parent it starts a trace.
    pub fn start(name: &'static str, kind: SpanKind, parent: Option<&str>) -> Option<Self> {
        let (_, tracer) = TRACING.get()?;
        let parent = parent.and_then(read).map_or_else(Context::new, |it| Context::new().with_remote_span_context(it));
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &parent);
        span.is_recording().then(|| Self(Box::new(span)))
    }

    pub fn traceparent(&self) -> String {
        write(self.0.span_context())
    }

    /// Never a payload or a secret.
    pub fn note(&mut self, name: &'static str, value: impl Into<Value>) {
        self.0.set_attribute(KeyValue::new(name, value));
    }

    /// `kind` is one of a few, so that it can be counted by.
    pub fn fail(&mut self, kind: String) {
        self.note("error.type", kind.clone());
        self.0.set_status(Status::error(kind));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn what_is_kept_of_any_text_is_well_formed(text in r"\PC{0,60}|[0f+]{2}-[01aé]{31,33}-[01A]{15,17}-0[0-9](-.)?") {
            if let Some(kept) = checked(&text) {
                prop_assert_eq!((kept.len(), &kept[2..52]), (55, &text.trim()[2..52]));
                prop_assert_eq!(checked(&kept), Some(kept));
            }
        }
    }
}
