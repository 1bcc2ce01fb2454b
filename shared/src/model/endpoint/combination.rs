//! What each type of endpoint needs, and which options have no sense together.

use super::{BodyFormat, EndpointConfig, EndpointType, Tls};
use crate::error::{Error, Result};
use crate::input::required;
use crate::sealing::random_bytes;
use crate::settings::Settings;

pub const POLL_TOKEN_PREFIX: &str = "hhp_";
const POLLED: &str = "Polling endpoint";
/// SQS allows ten, and the signatures and the content type take five.
const MOST_OWN_ATTRIBUTES: usize = 5;

impl EndpointConfig {
    /// Leaves the destination with the URL that is requested, or else with what the endpoint is called.
    pub(super) fn settle_destination(&mut self, before: Option<&Self>, settings: &Settings) -> Result<()> {
        let (kind, secrets) = (self.spec.destination.kind, &mut self.secrets);
        let before_url = before.map(|before| (before.spec.destination.kind, before.url()));
        let url = &self.spec.destination.url;
        let is_given = !url.is_empty() && before_url.is_none_or(|(_, before)| before != url);
        for (of, is_set) in [(EndpointType::Amqp, secrets.amqp.is_some()), (EndpointType::Sqs, secrets.sqs.is_some())] {
            if is_set && kind != of {
                return Err(Error::invalid(of, format!("goes only with the type `{of}`; set that, or remove this")));
            }
        }
        secrets.poll_token.take_if(|_| kind != EndpointType::Poll);
        self.spec.destination.url = match kind {
            EndpointType::Http if is_given => {
                let authorization = self.spec.destination.settle(settings)?;
                authorization.into_iter().for_each(|value| secrets.set_authorization(value));
                return Ok(());
            }
            EndpointType::Http => return required("url", before_url.filter(|before| *before == (kind, url))).map(drop),
            _ if is_given => {
                return Err(Error::invalid("url", format!("must be left out, since the type `{kind}` has none")));
            }
            EndpointType::Poll => {
                secrets
                    .poll_token
                    .get_or_insert_with(|| format!("{POLL_TOKEN_PREFIX}{}", hex::encode(random_bytes::<24>())));
                POLLED.to_owned()
            }
            EndpointType::Amqp => required("amqp", secrets.amqp.as_mut())?
                .settle(before.and_then(|before| before.secrets.amqp.as_ref()), settings)
                .map_err(|error| error.of_field("amqp"))?,
            EndpointType::Sqs => required("sqs", secrets.sqs.as_mut())?
                .settle(before.and_then(|before| before.secrets.sqs.as_ref()), settings)
                .map_err(|error| error.of_field("sqs"))?,
        };
        Ok(())
    }

    pub(super) fn check_combination(&self) -> Result<()> {
        let (spec, secrets, kind) = (&self.spec, &self.secrets, self.spec.destination.kind);
        let (is_http, is_polled) = (kind == EndpointType::Http, kind == EndpointType::Poll);
        let is_transformed = secrets.transformation.as_ref().is_some_and(|it| it.enabled);
        let has_tls = secrets.tls.as_ref().is_some_and(|tls| *tls != Tls::default());
        let signature_headers = secrets.custom_signature.as_ref().map_or(0, |it| it.headers.len());
        let clashes = [
            ("batch", is_polled && spec.limits.batch.is_some(), "a poll says itself how many events it wants"),
            ("batch", !is_http && spec.limits.batch.is_some(), "a queue's consumer takes each event by itself"),
            ("oauth2", !is_http && secrets.oauth2.is_some(), "no request is made that could carry its token"),
            ("http2", !is_http && spec.destination.http2, "it is for requests to a URL of your own"),
            ("headers", is_polled && !secrets.headers.is_empty(), "no request is made that could carry them"),
            ("tls", is_polled && has_tls, "the poller makes the connection"),
            ("transformation", is_polled && is_transformed, "a poll answers with the payloads as they are"),
            (
                "headers",
                kind == EndpointType::Sqs && secrets.headers.len() + signature_headers > MOST_OWN_ATTRIBUTES,
                "SQS has room for five of your own, those of a custom signature included",
            ),
        ];
        if let Some((field, _, why)) = clashes.into_iter().find(|(_, clashes, _)| *clashes) {
            return Err(Error::invalid(field, format!("does not go with the type `{kind}`: {why}")));
        }
        if is_transformed && spec.shape.body_format == BodyFormat::Cloudevents {
            let problem = "does not go with the body format `cloudevents`: what the script returns is the whole body";
            return Err(Error::invalid("transformation", problem));
        }
        Ok(())
    }
}
