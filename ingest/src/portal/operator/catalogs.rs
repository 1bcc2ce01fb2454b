//! Catalogs, and the events in them.

use axum::response::Response;
use axum::routing::{get, post};
use maud::{Markup, html};

use crate::access::Own;
use crate::api::extract::Slug;
use crate::error::Result;
use crate::matching::EventDefinition;
use crate::ops::catalogs::{self, Archiving, Catalog, NewCatalog};
use crate::portal::Routes;
use crate::portal::customer::event_types;
use crate::portal::fields::Fields;
use crate::portal::view::form::Form;
use crate::portal::view::json::indented;
use crate::portal::view::parts::{card, empty, heading, table};
use crate::portal::view::words::Done;
use crate::portal::visit::Visit;

pub fn routes() -> Routes {
    Routes::new()
        .route("/catalogs", get(list).post(create))
        .route("/catalogs/{slug}", get(show))
        .route("/catalogs/{slug}/event", get(edit_event).post(save_event))
        .route("/catalogs/{slug}/archive", post(archive_event))
}

pub async fn catalog_choice(visit: &Visit, form: &Form) -> Result<Markup> {
    let options = [(String::new(), "None".to_owned())].into_iter().chain(catalogs::names(&visit.permit()?).await?);
    Ok(form.choice("event_catalog_slug", "Event catalog", "The events that the customer picks from.", options))
}

async fn list(visit: Visit) -> Result<Response> {
    list_page(&visit, Form::default()).await
}

async fn create(visit: Visit) -> Result<Response> {
    let (permit, fields) = (visit.permit()?, &visit.fields);
    let created = async {
        let (name, slug, description) =
            (fields.required("name")?, fields.required("slug")?, fields.optional("description")?);
        catalogs::create(&permit, NewCatalog { slug, name, description, events: Vec::new() }).await
    };
    match created.await {
        Ok(catalog) => Ok(visit.done(Done::Created, &format!("catalogs/{}", catalog.slug))),
        Err(error) => list_page(&visit, Form::refused(fields, error)).await,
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
                    (table(&["Catalog", "Slug", "Events"], page.data.iter().map(row)))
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
    let add =
        html! { @if visit.may::<Own>() { a.button.primary href={ "catalogs/" (slug) "/event" } { "Add event" } } };
    let actions = |event: &EventDefinition| {
        html! {
            @if visit.may::<Own>() {
                .actions {
                    a.button href={ "catalogs/" (slug) "/event?" (Fields::default().with("name", Some(&event.name)).query()) } { "Edit" }
                    (visit.post(&format!("catalogs/{slug}/archive"), html! {
                        input type="hidden" name="event_name" value=(event.name);
                        @if event.is_archived { button { "Restore" } } @else { button name="is_archived" value="yes" { "Archive" } }
                    }))
                }
            }
        }
    };
    let body = html! {
        (heading(&catalog.name, catalog.description.as_deref().unwrap_or_default(), add))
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
    let values = catalog.events.iter().find(|event| event.name == visit.fields.text("name")).map(|event| {
        Fields::default()
            .with("name", Some(&event.name))
            .with("description", Some(&event.description))
            .with("group", event.group.as_ref())
            .with("example_payload", event.example_payload.as_ref().map(|json| indented(json.get())))
            .with("schema", event.schema.as_ref().map(|json| indented(json.get())))
    });
    Ok(event_page(&visit, &slug, &Form::of(values.unwrap_or_default())))
}

async fn save_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    let (permit, fields) = (visit.permit()?, &visit.fields);
    let saved = async {
        let event = EventDefinition {
            name: fields.required("name")?,
            description: fields.text("description").to_owned(),
            group: fields.optional("group")?,
            schema: fields.json("schema")?,
            example_payload: fields.json("example_payload")?,
            is_archived: false,
        };
        catalogs::put_event(&permit, &slug, event).await
    };
    Ok(match saved.await {
        Ok(_) => visit.done(Done::Saved, &format!("catalogs/{slug}")),
        Err(error) => event_page(&visit, &slug, &Form::refused(fields, error)),
    })
}

async fn archive_event(visit: Visit, Slug(slug): Slug) -> Result<Response> {
    let permit = visit.permit()?;
    let archiving =
        Archiving { event_name: visit.fields.required("event_name")?, is_archived: visit.fields.has("is_archived") };
    catalogs::archive(&permit, &slug, archiving).await?;
    Ok(visit.done(Done::Saved, &format!("catalogs/{slug}")))
}

fn event_page(visit: &Visit, slug: &str, form: &Form) -> Response {
    let fields = html! {
        .card {
            (form.text_like("name", "Name", "An event of the same name is replaced.", "invoice.paid"))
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
