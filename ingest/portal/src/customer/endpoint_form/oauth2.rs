//! Fetching a token for the receiver.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::endpoint::{ClientAuth, OAuth2};
use maud::{Markup, html};

use super::reading::or_default;
use crate::fields::Fields;
use crate::view::form::Form;

const TOKEN_URL: &str = "oauth2.token_url";
const CLIENT_ID: &str = "oauth2.client_id";
const CLIENT_SECRET: &str = "oauth2.client_secret";
const SCOPE: &str = "oauth2.scope";
const AUDIENCE: &str = "oauth2.audience";
const CLIENT_AUTH: &str = "oauth2.client_auth";

pub fn fill(values: Fields, oauth2: Option<&OAuth2>) -> Fields {
    let oauth2 = oauth2.cloned().unwrap_or_default();
    values
        .with(TOKEN_URL, Some(oauth2.token_url))
        .with(CLIENT_ID, Some(oauth2.client_id))
        .with(CLIENT_SECRET, Some(oauth2.client_secret))
        .with(SCOPE, oauth2.scope)
        .with(AUDIENCE, oauth2.audience)
        .with(CLIENT_AUTH, Some(oauth2.client_auth))
}

pub fn apply(fields: &Fields, stored: &mut Option<OAuth2>) -> Result<()> {
    let mut oauth2 = stored.take().unwrap_or_default();
    fields.set(TOKEN_URL, &mut oauth2.token_url, or_default)?;
    fields.set(CLIENT_ID, &mut oauth2.client_id, or_default)?;
    fields.set(CLIENT_SECRET, &mut oauth2.client_secret, or_default)?;
    fields.set(SCOPE, &mut oauth2.scope, Fields::optional)?;
    fields.set(AUDIENCE, &mut oauth2.audience, Fields::optional)?;
    fields.set(CLIENT_AUTH, &mut oauth2.client_auth, or_default)?;
    *stored = Some(oauth2).filter(|it| !it.token_url.is_empty() || !it.client_id.is_empty());
    Ok(())
}

pub fn controls(form: &Form) -> Markup {
    let ways = [(ClientAuth::Basic, "By HTTP Basic"), (ClientAuth::Body, "In the body")];
    form.folded("OAuth2", &[TOKEN_URL, "oauth2"], html! {
        p.hint { "Requests carry a token from the client credentials grant. To remove it, clear the URL and the id." }
        (form.text_like(TOKEN_URL, "Token URL", "", "https://login.example.com/oauth/token"))
        .pairs {
            (form.text(CLIENT_ID, "Client id", ""))
            (form.secret(CLIENT_SECRET, "Client secret", "Leave the stars to keep it."))
            (form.text(SCOPE, "Scope", "Optional."))
            (form.text(AUDIENCE, "Audience", "Optional."))
            (form.choice(CLIENT_AUTH, "Send the id and secret", "", ways))
        }
        (form.group_problem("oauth2"))
    })
}
