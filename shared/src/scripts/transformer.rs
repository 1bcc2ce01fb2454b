//! An endpoint's transformation, and the rules for what it returns. A delivery and a preview both come through here.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use serde_json::json;

use super::frames::{Call, Program, Returned};
use super::pool::{Fault, Scripts};
use crate::credentials::take_basic_authorization;
use crate::model::endpoint::{MASK, Transformation, checked_url};
use crate::model::{AppId, EndpointId, EndpointSpec, EndpointType, SentRequest};
use crate::settings::{RESERVED_HEADERS, Settings};

const JSON: &str = "application/json";
/// A body may be this many times its event's payload, and a little more. Dispatchers budget their memory by payloads.
const GROWTH: usize = 4;
const BODY_KEPT: usize = 16 << 10;
/// A shorter variable is no secret, and masking it would garble what it happens to be part of.
const SHORTEST_SECRET: usize = 8;

/// What a script may change beside the payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Freedom {
    Request,
    /// A queue has no URL or method.
    Headers,
    /// The request is shared with the batch's other events.
    None,
}

pub struct Transformer {
    app: AppId,
    program: Arc<Program>,
    freedom: Freedom,
    secrets: Vec<String>,
}

pub struct Event<'a> {
    pub name: &'a str,
    pub payload: Bytes,
    /// Set if the payload is not JSON.
    pub content_type: Option<&'a str>,
}

pub struct Reshaped {
    pub method: Method,
    /// Set if it was changed.
    pub url: Option<String>,
    /// All are valid, and the content type is not among them.
    pub headers: BTreeMap<String, String>,
    pub content_type: String,
    pub body: Bytes,
    pub is_json: bool,
}

impl Transformer {
    pub fn new(app: AppId, endpoint: EndpointId, spec: &EndpointSpec, transformation: &Transformation) -> Self {
        let Transformation { code, variables, .. } = transformation;
        let url = spec.destination.url.clone();
        Self {
            app,
            program: Arc::new(Program {
                owner: endpoint,
                code: code.clone(),
                variables: json!(variables).to_string(),
                url,
            }),
            freedom: match (spec.limits.batch, spec.destination.kind) {
                (Some(_), _) => Freedom::None,
                (None, EndpointType::Http) => Freedom::Request,
                (None, _) => Freedom::Headers,
            },
            secrets: variables.values().filter(|value| value.len() >= SHORTEST_SECRET).cloned().collect(),
        }
    }

    /// That it compiles, and declares its handler.
    pub async fn check(&self, scripts: &Scripts) -> Result<(), Fault> {
        match scripts.run(self.app, &self.program, Call::Check, Bytes::new()).await?.0 {
            Returned::Failed(problem) | Returned::Overran(problem) => Err(self.fault(&problem)),
            _ => Ok(()),
        }
    }

    /// None if it cancels the event.
    pub async fn apply(
        &self,
        scripts: &Scripts,
        event: Event<'_>,
        settings: &Settings,
    ) -> Result<Option<Reshaped>, Fault> {
        let most_bytes = GROWTH * event.payload.len() + if self.freedom == Freedom::None { 2 << 10 } else { 64 << 10 };
        let call = Call::Event { name: event.name.to_owned(), is_json: event.content_type.is_none(), most_bytes };
        let (returned, body) = scripts.run(self.app, &self.program, call, event.payload).await?;
        let (method, url, mut headers, is_string) = match returned {
            Returned::Nothing => return Ok(None),
            Returned::Failed(problem) | Returned::Overran(problem) => return Err(self.fault(&problem)),
            Returned::Webhook { method, url, headers, is_string } => (method, url, headers, is_string),
        };
        let method =
            [Method::POST, Method::PUT, Method::PATCH].into_iter().find(|it| it.as_str().eq_ignore_ascii_case(&method));
        let method = method.ok_or_else(|| self.fault("`method` must be POST, PUT or PATCH"))?;
        let url = Some(url).filter(|url| *url != self.program.url);
        check_headers(&headers).map_err(|problem| self.fault(&problem))?;
        let own_type = headers.extract_if(.., |name, _| name.eq_ignore_ascii_case("content-type")).last();
        let is_redirected = url.is_some() || method != Method::POST;
        if self.freedom == Freedom::None && (is_redirected || !headers.is_empty()) {
            return Err(self.fault("events of a batch share a request, so it may change only `payload`, or cancel"));
        } else if self.freedom == Freedom::Headers && is_redirected {
            return Err(self.fault("a queue has no `url` or `method` to change"));
        }

        let url = url.map(|url| checked_url("`url`", &url, settings)).transpose();
        let mut url = url.map_err(|error| self.fault(&format!("the URL that it made {}", error.problem)))?;
        if let Some(login) = url.as_mut().and_then(take_basic_authorization) {
            headers.insert("Authorization".to_owned(), login);
        }
        let usual_type = event.content_type.filter(|_| is_string).unwrap_or(JSON);
        let content_type = own_type.map_or_else(|| usual_type.to_owned(), |(_, own)| own);
        let is_text =
            is_string && (event.content_type.is_some() || !content_type.to_ascii_lowercase().contains("json"));
        let body = if is_string && !is_text { json!(String::from_utf8_lossy(&body)).to_string().into() } else { body };
        Ok(Some(Reshaped { method, url: url.map(Into::into), headers, content_type, body, is_json: !is_text }))
    }

    /// As its attempt keeps it, which is not sealed.
    pub fn record(&self, reshaped: &Reshaped) -> SentRequest {
        let shown = |name: &str, value| {
            if name.eq_ignore_ascii_case("authorization") { MASK.to_owned() } else { self.mask(value) }
        };
        let headers = reshaped.headers.iter().map(|(name, value)| (name.clone(), shown(name, value)));
        let mut body = self.mask(&String::from_utf8_lossy(&reshaped.body[..reshaped.body.len().min(2 * BODY_KEPT)]));
        body.truncate(body.floor_char_boundary(BODY_KEPT));
        SentRequest {
            method: reshaped.method.to_string(),
            headers: headers.chain([("Content-Type".to_owned(), reshaped.content_type.clone())]).collect(),
            body,
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    fn fault(&self, problem: &str) -> Fault {
        Fault::Script(self.mask(problem).replace(char::is_control, " "))
    }
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), String> {
    headers.iter().try_for_each(|(name, value)| {
        let problem = match HeaderName::try_from(name) {
            Err(_) => "is not a header's name",
            Ok(name) if name != "content-type" && RESERVED_HEADERS.contains(&name.as_str()) => {
                "signs or frames the request, and cannot be set"
            }
            Ok(_) if HeaderValue::try_from(value).is_err() => {
                "must not contain a line break or another control character"
            }
            Ok(_) => return Ok(()),
        };
        Err(format!("the header `{}` {problem}", &name[..name.floor_char_boundary(100)]))
    })
}
