//! Sends to a customer's queue at Amazon SQS, by `SendMessage` in its JSON protocol.

use std::time::Duration;

use ::http::Method;
use async_trait::async_trait;
use chrono::Utc;
use hookhaul_shared::advice::{LOGIN_REFUSED, QUEUE_FAILED, QUEUE_MISSING, THROTTLED, TOO_LARGE, UNFIT};
use hookhaul_shared::model::endpoint::Sqs;
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::telemetry::traces;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::sigv4::{self, Credentials};
use super::{Client, Headers, Label, Message, Name, Options, Receipt, Sink, http};

/// Of the body and the attributes together. A queue may be set to less.
const MOST_BYTES: usize = 1 << 20;
const MOST_ATTRIBUTES: usize = 10;
const MOST_GROUP_BYTES: usize = 128;

pub struct Queue {
    service: http::Destination,
    host: String,
    url: String,
    credentials: Credentials,
}

impl Queue {
    pub fn new(sqs: &Sqs, options: Options, settings: &Settings) -> anyhow::Result<Self> {
        let Sqs { queue_url, region, access_key_id, secret_access_key } = sqs.clone();
        let url = Url::parse(&queue_url)?;
        Ok(Self {
            service: http::Destination::new(&url[..Position::AfterPort], options, settings)?.needing_the_body(),
            host: url[Position::BeforeHost..Position::AfterPort].to_owned(),
            url: queue_url,
            credentials: Credentials { access_key_id, secret_access_key, region, service: "sqs" },
        })
    }

    fn parameters(&self, message: &Message, label: &Label) -> Result<Value, Receipt> {
        let unfit = |kind, detail: &str| Receipt::unanswered(Verdict::Forbidden, kind, detail);
        let body = str::from_utf8(&message.body).ok().filter(|body| !body.is_empty() && body.chars().all(is_allowed));
        let body =
            body.ok_or_else(|| unfit(UNFIT, "SQS takes only text that is not empty and has no control characters"))?;
        let headers = message.headers.for_queue();
        let bytes =
            body.len() + headers.iter().map(|(name, value)| name.len() + "String".len() + value.len()).sum::<usize>();
        if bytes > MOST_BYTES {
            return Err(unfit(
                TOO_LARGE,
                &format!("it has {bytes} bytes with its attributes, and SQS takes {MOST_BYTES}"),
            ));
        }
        let mut attributes: Map<String, Value> = (headers.into_iter().filter(|(_, value)| !value.is_empty()))
            .map(|(name, value)| (name, json!({ "DataType": "String", "StringValue": String::from_utf8_lossy(value) })))
            .collect();
        // A trace is not worth a message.
        if attributes.len() > MOST_ATTRIBUTES {
            attributes.remove(traces::HEADER);
        }
        if attributes.len() > MOST_ATTRIBUTES {
            return Err(unfit(UNFIT, &format!("it has {} headers, and SQS takes {MOST_ATTRIBUTES}", attributes.len())));
        }
        let mut parameters = json!({ "QueueUrl": self.url, "MessageBody": body, "MessageAttributes": attributes });
        if self.url.ends_with(".fifo") {
            parameters["MessageGroupId"] = label.ordering_key.map_or_else(|| label.endpoint.to_string(), group).into();
            parameters["MessageDeduplicationId"] =
                label.delivery.map_or_else(|| label.event_id.to_owned(), |id| id.to_string()).into();
        }
        Ok(parameters)
    }

    fn request(&self, parameters: &Value) -> anyhow::Result<Message> {
        let (now, body, mut headers) = (Utc::now(), serde_json::to_vec(parameters)?, Headers::new());
        let date = sigv4::date(now);
        let signed = [
            ("content-type", "application/x-amz-json-1.0"),
            ("host", &self.host),
            ("x-amz-date", &date),
            ("x-amz-target", "AmazonSQS.SendMessage"),
        ];
        for (name, value) in signed.into_iter().filter(|(name, _)| *name != "host") {
            headers.set(Name::ours(name), value.try_into()?);
        }
        headers.set(Name::ours("authorization"), self.credentials.authorization(&signed, &body, now).try_into()?);
        Ok(Message { method: Method::POST, headers, body: body.into() })
    }
}

#[async_trait]
impl Sink for Queue {
    async fn deliver(&self, client: &Client, message: &Message, label: &Label<'_>, timeout: Duration) -> Receipt {
        let unsigned =
            |error: anyhow::Error| Receipt::unanswered(Verdict::Unreachable, "signing failed", &error.to_string());
        match self.parameters(message, label).and_then(|parameters| self.request(&parameters).map_err(unsigned)) {
            Ok(request) => judge(client.request(&self.service, &request, timeout).await),
            Err(unsent) => unsent,
        }
    }
}

/// The characters of XML.
fn is_allowed(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// A key that SQS would refuse as a group is replaced by its hash.
fn group(key: &str) -> String {
    let fits = key.len() <= MOST_GROUP_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic());
    if fits { key.to_owned() } else { hex::encode(Sha256::digest(key)) }
}

/// SQS answers 400 to much that passes, such as throttling, so its status is not what decides on a retry.
fn judge(answer: Receipt) -> Receipt {
    let Verdict::Answered { status, .. } = answer.verdict else { return answer };
    let said: Value = serde_json::from_str(answer.body.as_deref().unwrap_or_default()).unwrap_or_default();
    if status == 200 && said["MessageId"].is_string() {
        return Receipt { verdict: Verdict::Accepted, ..answer };
    }
    let code = said["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or("no message's id");
    let message = said["message"].as_str().or(said["Message"].as_str()).unwrap_or_default();
    let is = |words: &[&str]| words.iter().any(|word| code.contains(word));
    let (verdict, kind) = match status {
        _ if is(&["Throttl", "RequestLimitExceeded"]) => (Verdict::Unreachable, THROTTLED),
        _ if is(&["QueueDoesNotExist", "NonExistentQueue"]) => (Verdict::Unreachable, QUEUE_MISSING),
        _ if is(&["InvalidParameterValue"]) && message.contains("must be shorter than") => {
            (Verdict::Forbidden, TOO_LARGE)
        }
        _ if is(&["InvalidParameterValue", "InvalidMessageContents"]) => (Verdict::Forbidden, UNFIT),
        _ if is(&["AccessDenied", "Signature", "InvalidClientTokenId", "UnrecognizedClient"]) => {
            (Verdict::Unreachable, LOGIN_REFUSED)
        }
        401 | 403 => (Verdict::Unreachable, LOGIN_REFUSED),
        413 => (Verdict::Forbidden, TOO_LARGE),
        429 => (Verdict::Unreachable, THROTTLED),
        _ => (Verdict::Unreachable, QUEUE_FAILED),
    };
    let failure =
        Receipt::unanswered(verdict, kind, format!("SQS answered {status} with {code}. {message}").trim_end());
    Receipt { headers: answer.headers, body: answer.body, ..failure }
}
