//! Operators' sign-in by OpenID Connect.

use secrecy::SecretString;

use super::reader::Reader;
use super::values::{list, parsed, web_url};

pub const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

pub struct Oidc {
    /// With no slash at its end.
    pub issuer: String,
    pub client_id: String,
    /// None for a public client.
    pub client_secret: Option<SecretString>,
    /// None asks for what the provider offers.
    pub scopes: Option<String>,
    pub groups_claim: String,
    pub admin_groups: Vec<String>,
    pub support_groups: Vec<String>,
    pub read_groups: Vec<String>,
}

impl Oidc {
    pub(super) fn read(reader: &mut Reader) -> Option<Self> {
        let issuer = reader.optional("OIDC_ISSUER", issuer);
        let client_id = match issuer {
            Some(_) => reader.required("OIDC_CLIENT_ID", parsed),
            None => reader.optional("OIDC_CLIENT_ID", |_| Err("needs HOOKHAUL_OIDC_ISSUER too".to_owned())),
        };
        let client_secret = reader.optional("OIDC_CLIENT_SECRET", |text| Ok(text.into()));
        let scopes = reader.optional("OIDC_SCOPES", |text| Ok(text.replace(',', " ")));
        let groups_claim = reader.or("OIDC_GROUPS_CLAIM", "groups", parsed);
        let admin_groups = reader.optional("OIDC_ADMIN_GROUPS", list(parsed)).unwrap_or_default();
        let support_groups = reader.optional("OIDC_SUPPORT_GROUPS", list(parsed)).unwrap_or_default();
        let read_groups = reader.optional("OIDC_READ_GROUPS", list(parsed)).unwrap_or_default();
        Some(Self {
            issuer: issuer?,
            client_id: client_id?,
            client_secret,
            scopes,
            groups_claim: groups_claim?,
            admin_groups,
            support_groups,
            read_groups,
        })
    }
}

/// Providers' consoles show the address of the discovery document as often as the issuer.
fn issuer(text: &str) -> Result<String, String> {
    web_url(text)?;
    Ok(text.trim_end_matches('/').trim_end_matches(DISCOVERY_PATH).to_owned())
}
