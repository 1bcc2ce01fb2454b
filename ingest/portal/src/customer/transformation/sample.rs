//! The event that a script is tried on: a real one, or one that is typed.

use hookhaul_control::deliveries::{self, DeliveryFilter};
use hookhaul_control::events::{self, EventFilter};
use hookhaul_control::page::Paging;
use hookhaul_control::transformations::Trial;
use hookhaul_control::{Content, catalogs};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{Endpoint, EventDefinition, EventId};
use maud::{Markup, html};

use crate::fields::Fields;
use crate::view::form::Form;
use crate::view::json::indented;
use crate::view::words::from_now;
use crate::visit::AppVisit;

pub const EVENT: &str = "event";
const NAME: &str = "event_name";
const PAYLOAD: &str = "payload";
pub const FIELDS: [&str; 3] = [EVENT, NAME, PAYLOAD];
const TYPED: &str = "typed";
const OFFERED: i64 = 20;

pub struct Samples {
    /// Newest first, after one that was asked for and is older than these.
    past: Vec<(EventId, String)>,
    example: Option<EventDefinition>,
}

impl Samples {
    /// The endpoint's own events, or the app's while it has had none.
    pub async fn of(visit: &AppVisit, endpoint: &Endpoint, fields: &Fields) -> Result<Self> {
        let paging = Paging { limit: Some(OFFERED), ..Paging::default() };
        let own = DeliveryFilter { endpoint_id: Some(endpoint.id), ..Default::default() };
        let own = deliveries::list(&visit.open, &own, &paging).await?.data;
        let mut past: Vec<_> = own.into_iter().map(|it| (it.event_id, it.event_name)).collect();
        if past.is_empty() {
            let any = events::list(&visit.open, &EventFilter::default(), &paging).await?.data;
            past.extend(any.into_iter().map(|it| (it.event_id, it.event_name)));
        }
        if let Ok(Some(id)) = fields.optional::<EventId>(EVENT)
            && past.iter().all(|(listed, _)| *listed != id)
        {
            let name = events::get(&visit.open, id).await.map_or_else(|_| id.to_string(), |it| it.event.event_name);
            past.insert(0, (id, name));
        }
        let example = catalogs::offered_to(&visit.open).await?.into_iter().find(|it| it.example_payload.is_some());
        Ok(Self { past, example })
    }

    /// Gives a form that is drawn for the first time its defaults.
    pub fn fill(&self, mut values: Fields) -> Fields {
        let example = self.example.as_ref();
        let payload = example.and_then(|it| it.example_payload.as_ref()).map_or("{}", |json| json.get());
        let defaults = [
            self.past.first().map_or_else(|| TYPED.to_owned(), |(id, _)| id.to_string()),
            example.map_or("ping", |it| &it.name).to_owned(),
            indented(payload),
        ];
        for (name, default) in FIELDS.into_iter().zip(defaults) {
            if values.all(name).next().is_none() {
                values.add(name, default);
            }
        }
        values
    }

    pub fn controls(&self, form: &Form) -> Markup {
        let past = self.past.iter().map(|(id, name)| (id.to_string(), format!("{name}, {}", from_now(id.time()))));
        html! {
            (form.choice(EVENT, "Try it on", "Nothing is sent.", past.chain([(TYPED.to_owned(), "An event that you type".to_owned())])))
            .typed { (form.text(NAME, "Event", "")) (form.lines(PAYLOAD, "Payload", "JSON.")) }
        }
    }
}

/// With no script yet.
pub async fn chosen(visit: &AppVisit, fields: &Fields) -> Result<Trial> {
    if fields.text(EVENT) == TYPED {
        return Ok(Trial { event_name: fields.required(NAME)?, payload: fields.json(PAYLOAD)?, ..Trial::default() });
    }
    let past = events::get(&visit.open, fields.required(EVENT)?).await?;
    if past.content.is_erased() {
        return Err(Error::conflict("that event has been erased; choose another"));
    }
    let Content { payload, body, content_type, .. } = past.content;
    Ok(Trial { event_name: past.event.event_name, payload, body, content_type, ..Trial::default() })
}
