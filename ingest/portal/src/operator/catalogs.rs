//! Catalogs, and the events in them.

use axum::response::Response;
use axum::routing::{get, post};
use maud::html;

use crate::catalog_parts::event_types;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::json::indented;
use crate::view::parts::{Tone, card, empty, heading, notice, table};
use crate::view::words::{Done, sentence};
use crate::visit::Visit;
use hookhaul_api::extract::Slug;
use hookhaul_control::access::Own;
use hookhaul_control::catalogs::{self, Catalog, Named};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::EventDefinition;

pub fn routes() -> Routes {
    Routes::new()
        .route("/catalogs", get(list).post(create))
        .route("/catalogs/{slug}", get(show))
        .route("/catalogs/{slug}/event", get(edit_event).post(save_event))
        .route("/catalogs/{slug}/archive", post(archive_event))
        .route("/catalogs/{slug}/delete-event/{place}", post(delete_event))
        .route("/catalogs/{slug}/delete", post(delete))
}

async fn list(visit: Visit) -> Result<Response> {
    list_page(&visit, Form::default()).await
}

async fn create(visit: Visit) -> Result<Response> {
    visit.permit::<Own>()?;
    let created = submit(&visit, |visit| async move {
        let (permit, fields) = (visit.permit()?, &visit.fields);
        let (name, slug, description) =
            (fields.required("name")?, fields.required("slug")?, fields.optional("description")?);
        catalogs::create(&permit, Named { slug, name }, description, Vec::new()).await
    });
    match created.await {
        Ok(catalog) => Ok(visit.done(Done::Created, &format!("catalogs/{}", catalog.slug))),
        Err(form) => list_page(&visit, *form).await,
    }
}

async fn list_page(visit: &Visit, form: Form) -> Result<Response> {
    let page = catalogs::list(&visit.permit()?, &visit.paging()?).await?;
    let row = |catalog: &Catalog| {
        let link = html! { a href={ "catalogs/" (catalog.slug) } { (catalog.name) } };
        vec![link, html! { code { (catalog.slug) } }, html! { (catalog.events.len()) }]
    };
    let fields = html! {
        (form.text("name", "Name", ""))
        (form.text("slug", "Slug", "Letters, digits, dashes and underscores."))
        (form.text("description", "Description", ""))
        (form.rest())
        button.primary { "Create catalog" }
    };
    let body = html! {
        (heading("Catalogs", "A catalog describes the events that you send. Any number of apps can share one.", html! {}))
        .columns {
            div {
                @if page.total == 0 {
                    (empty("No catalogs yet", html! { p { "They are optional. With one, customers pick their events from a list, with examples." } }))
                } @else {
                    (table(&["Catalog", "Slug", "~Events"], page.data.iter().map(row)))
                    (visit.pager(&page, "catalog"))
                }
            }
            @if visit.may::<Own>() { div { (card("Create a catalog", visit.post("catalogs", fields))) } }
        }
    };
    Ok(form.answer(visit.page("Catalogs", body)))
}

async fn show(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    let catalog = catalogs::get(&visit.permit()?, &slug).await?;
    let users = catalogs::users(&visit.permit()?, &slug).await?;
    let warnings = match visit.permit() {
        Ok(owner) => catalogs::warnings(&owner, &catalog).await?,
        Err(_) => Vec::new(),
    };
    let add = html! {
        @if visit.may::<Own>() {
            @if users.is_empty() {
                (visit.confirm(&format!("catalogs/{slug}/delete"), "Delete", "Delete this catalog?", html! { p { "No app uses it." } }))
            }
            a.button.primary href={ "catalogs/" (slug) "/event" } { "Add event" }
        }
    };
    let actions = |event: &EventDefinition| {
        html! {
            @if visit.may::<Own>() {
                .actions {
                    a.button href={ "catalogs/" (slug) "/event?" (Fields::default().with("name", Some(&event.name)).query()) } { "Edit" }
                    (visit.post(&format!("catalogs/{slug}/archive"), html! {
                        input type="hidden" name="event_name" value=(event.name);
                        @if event.is_archived { button { "Restore" } } @else { button name="is_archived" value="yes" { "Archive" } }
                    }))
                    @let place = catalog.events.iter().position(|other| other.name == event.name).unwrap_or_default();
                    (visit.confirm(&format!("catalogs/{slug}/delete-event/{place}"), "Delete", "Delete this event?", html! {
                        input type="hidden" name="event_name" value=(event.name);
                        p { "Apps that validate payloads refuse " code { (event.name) } " from then on. Archiving only stops offering it." }
                    }))
                }
            }
        }
    };
    let body = html! {
        (heading(&catalog.name, catalog.description.as_deref().unwrap_or_default(), add))
        @for warning in &warnings { (notice(Tone::Warning, html! { (sentence(warning)) })) }
        @if !users.is_empty() {
            p.muted {
                "Used by "
                @for (index, app) in users.iter().enumerate() { @if index > 0 { ", " } a href={ "apps/" (app.slug) } { (app.name) } }
            }
        }
        @if catalog.events.is_empty() {
            (empty("No events yet", html! { p { "Add each event that you send, with an example of its payload." } }))
        }
        (event_types(&catalog.events, actions))
    };
    Ok(visit.page(&catalog.name, body))
}

async fn edit_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    visit.permit::<Own>()?;
    let catalog = catalogs::get(&visit.permit()?, &slug).await?;
    let values = catalog.events.iter().find(|event| event.name == visit.fields.text("name")).map(filled_in);
    Ok(event_page(&visit, &slug, &Form::of(values.unwrap_or_default())))
}

fn filled_in(event: &EventDefinition) -> Fields {
    Fields::default()
        .with("editing", Some(&event.name))
        .with("name", Some(&event.name))
        .with("description", Some(&event.description))
        .with("group", event.group.as_ref())
        .with("example_payload", event.example_payload.as_ref().map(|json| indented(json.get())))
        .with("schema", event.schema.as_ref().map(|json| indented(json.get())))
}

async fn save_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    visit.permit::<Own>()?;
    Ok(match submit(&visit, |visit| put_event(visit, &slug)).await {
        Ok(()) => visit.done(Done::Saved, &format!("catalogs/{slug}")),
        Err(form) => event_page(&visit, &slug, &form),
    })
}

async fn put_event(visit: Visit, slug: &str) -> Result<()> {
    let (permit, fields) = (visit.permit()?, &visit.fields);
    let saved = catalogs::update(&permit, slug, |catalog| {
        let name: String = fields.required("name")?;
        if name != fields.text("editing") && catalog.event("name", &name).is_ok() {
            return Err(Error::conflict("another event of this catalog has that name").of_field("name"));
        }
        let editing = if fields.has("editing") { fields.text("editing") } else { &name };
        if !fields.has("editing") {
            catalog.events.push(EventDefinition { name: name.clone(), ..EventDefinition::default() });
        }
        let event = catalog.event("name", editing)?;
        if fields.has("editing") {
            fields.check_no_conflict(&filled_in(event), &[])?;
        }
        event.name.clone_from(&name);
        fields.set("description", &mut event.description, |fields, name| Ok(fields.text(name).to_owned()))?;
        fields.set("group", &mut event.group, Fields::optional)?;
        fields.set("schema", &mut event.schema, Fields::json)?;
        fields.set("example_payload", &mut event.example_payload, Fields::json)
    });
    // The form holds one event, and its fields are named without that event's place.
    let as_in_form = |field: String| field.rsplit("].").next().unwrap_or_default().to_owned();
    saved.await.map(drop).map_err(|error| Error { field: error.field.map(as_in_form), ..error })
}

async fn delete_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    let deleted = catalogs::update(&visit.permit()?, &slug, |catalog| {
        catalog.events.retain(|event| event.name != visit.fields.text("event_name"));
        Ok(())
    })
    .await;
    deleted.map(|_| visit.done(Done::Deleted, &format!("catalogs/{slug}")))
}

async fn delete(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    catalogs::delete(&visit.permit()?, &slug).await?;
    Ok(visit.done(Done::Deleted, "catalogs"))
}

async fn archive_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    let permit = visit.permit()?;
    let (name, is_archived) = (visit.fields.text("event_name"), visit.fields.has("is_archived"));
    catalogs::update(&permit, &slug, |catalog| {
        catalog.event("event_name", name).map(|event| event.is_archived = is_archived)
    })
    .await?;
    Ok(visit.done(Done::Saved, &format!("catalogs/{slug}")))
}

fn event_page(visit: &Visit, slug: &str, form: &Form) -> Response {
    let fields = html! {
        input type="hidden" name="editing" value=(form.values.text("editing"));
        (form.original())
        .card {
            (form.text_like("name", "Name", "Endpoints subscribe by it, and do not follow a change.", "invoice.paid"))
            (form.text("description", "Description", ""))
            (form.text("group", "Group", "Optional. Events of one group are listed together."))
            (form.lines("example_payload", "Example payload", "Optional. A JSON object, which tests send too."))
            (form.lines("schema", "Schema", "Optional. A JSON Schema for the payload."))
        }
        (form.rest())
        .actions { button.primary { "Save event" } a.button href={ "catalogs/" (slug) } { "Cancel" } }
    };
    let body = html! { .narrow { (heading("Catalog event", "", html! {})) (visit.post(&visit.frame.path, fields)) } };
    form.answer(visit.page("Catalog event", body))
}
