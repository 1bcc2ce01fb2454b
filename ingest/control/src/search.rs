//! Finding something without knowing its app: by its id, an app by its name, or events by their tag.

use hookhaul_shared::error::Result;
use hookhaul_shared::input::check_text;
use hookhaul_shared::model::{DeliveryId, EndpointId, EventId};
use hookhaul_shared::store::Statement;
use hookhaul_shared::{keywords, row, sql};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::{Permit, Read};
use crate::apps::{IS_SOUGHT, sought};
use crate::events::{self, Event};
use crate::page::{Page, Paging};

keywords! {
    IdType {
        Event = "event",
        Delivery = "delivery",
        Endpoint = "endpoint",
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SearchResult {
    /// What the text is the id of.
    pub identified: Option<Identified>,
    /// The first 20 whose slug or name holds the text, in any case. Empty if it is an id.
    pub apps: Vec<FoundApp>,
    /// Those that have the text as a tag.
    #[schema(inline)]
    pub events: Page<Event>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Identified {
    #[serde(rename = "type")]
    pub kind: IdType,
    pub id: String,
    pub app_slug: String,
}

row! {
    #[derive(Debug, Serialize, ToSchema)]
    pub struct FoundApp {
        pub app_slug: String,
        pub name: String,
    }
}

pub async fn everywhere(permit: &Permit<Read>, text: &str, paging: &Paging) -> Result<SearchResult> {
    check_text("q", text, 256)?;
    let text = text.trim();
    let identified = identify(permit, text).await?;
    let apps = if identified.is_some() { Vec::new() } else { apps(permit, text).await? };
    Ok(SearchResult { identified, apps, events: events::tagged(permit, text, paging).await? })
}

async fn apps(permit: &Permit<Read>, text: &str) -> Result<Vec<FoundApp>> {
    const APPS: Statement<FoundApp> = sql!(FoundApp => "
        SELECT slug AS app_slug, (SELECT name FROM app_specs WHERE app_id = id) FROM apps
        WHERE deleted_at IS NULL AND id = coalesce($4, id) AND ", IS_SOUGHT, " ORDER BY lower(slug) <> $1, slug LIMIT 20");
    let ((text, upper, lower), search) = (sought(Some(text)), permit.service.database.search().await?);
    Ok(search.query(APPS, &[&text, &upper, &lower, &permit.caller.app]).await?)
}

/// History is indexed by app, so each app is asked in turn. An id names its partition, which makes that one probe.
async fn identify(permit: &Permit<Read>, text: &str) -> Result<Option<Identified>> {
    const APPS: &str = "SELECT slug FROM apps WHERE deleted_at IS NULL AND id = coalesce($2, id) AND ";
    const OF_EVENT: Statement<String> =
        sql!(String => APPS, "(SELECT true FROM events WHERE app_id = apps.id AND id = $1 LIMIT 1) LIMIT 1");
    const OF_DELIVERY: Statement<String> = sql!(String => APPS, "
        (id = (SELECT app_id FROM work WHERE id = $1) OR (SELECT true FROM finished WHERE app_id = apps.id AND id = $1 LIMIT 1)) LIMIT 1");
    const OF_ENDPOINT: Statement<String> =
        sql!(String => APPS, "id = (SELECT app_id FROM endpoints WHERE id = $1 AND deleted_at IS NULL)");
    let (search, own) = (permit.service.database.search().await?, &permit.caller.app);
    let (kind, id, slug) = if let Ok(id) = text.parse::<EventId>() {
        (IdType::Event, id.to_string(), search.query_opt(OF_EVENT, &[&id, own]).await?)
    } else if let Ok(id) = text.parse::<DeliveryId>() {
        (IdType::Delivery, id.to_string(), search.query_opt(OF_DELIVERY, &[&id, own]).await?)
    } else if let Ok(id) = text.parse::<EndpointId>() {
        (IdType::Endpoint, id.to_string(), search.query_opt(OF_ENDPOINT, &[&id, own]).await?)
    } else {
        return Ok(None);
    };
    Ok(slug.map(|app_slug| Identified { kind, id, app_slug }))
}
