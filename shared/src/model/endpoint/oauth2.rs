//! OAuth2's client credentials grant (RFC 6749, section 4.4), by which a dispatcher gets a token for the receiver.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::{Serializer, byte_serialize};
use utoipa::ToSchema;

use super::destination::checked_url;
use crate::error::{Error, Result};
use crate::input::check_text;
use crate::keywords;
use crate::settings::Settings;

const MOST_BYTES: usize = 4096;

keywords! {
    /// How the token server is told the client's id and secret: by HTTP Basic, or in the form.
    #[derive(Default)]
    ClientAuth {
        #[default]
        Basic = "basic",
        Body = "body",
    }
}

/// Requests carry a bearer token, which is fetched by the client credentials grant.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    #[schema(example = "https://login.example.com/oauth/token")]
    pub token_url: String,
    pub client_id: String,
    /// It reads back masked.
    pub client_secret: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    #[serde(default)]
    pub client_auth: ClientAuth,
}

impl OAuth2 {
    pub(super) fn settle(&mut self, before: Option<&Self>, settings: &Settings) -> Result<()> {
        if before.is_none_or(|before| before.token_url != self.token_url) {
            let url = checked_url("token_url", &self.token_url, settings)?;
            if !url.username().is_empty() || url.password().is_some() {
                return Err(Error::invalid("token_url", "must not hold a login; give client_id and client_secret"));
            }
            self.token_url = url.into();
        }
        for (field, text) in [("client_id", &mut self.client_id), ("client_secret", &mut self.client_secret)] {
            check_text(field, text, MOST_BYTES)?;
            *text = text.trim().to_owned();
        }
        for (field, text) in [("scope", &mut self.scope), ("audience", &mut self.audience)] {
            text.take_if(|text| text.trim().is_empty());
            text.iter().try_for_each(|text| check_text(field, text, MOST_BYTES))?;
        }
        Ok(())
    }

    /// Of the request for a token.
    pub fn authorization(&self) -> Option<String> {
        let [id, secret] =
            [&self.client_id, &self.client_secret].map(|text| String::from_iter(byte_serialize(text.as_bytes())));
        (self.client_auth == ClientAuth::Basic).then(|| format!("Basic {}", STANDARD.encode(format!("{id}:{secret}"))))
    }

    /// The body of the request for a token.
    pub fn form(&self) -> String {
        let in_body = |text| Some(text).filter(|_| self.client_auth == ClientAuth::Body);
        let fields = [
            ("scope", self.scope.as_ref()),
            ("audience", self.audience.as_ref()),
            ("client_id", in_body(&self.client_id)),
            ("client_secret", in_body(&self.client_secret)),
        ];
        Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .finish()
    }
}
