//! Replacing secrets and keys, and publishing the public ones.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::{App, AppId, Endpoint, EndpointId};
use hookhaul_shared::signing::{AppSecrets, Ed25519Key, KeyPair, Rotation, Secret, TOKEN_LIFETIME};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::{Access, Manage};
use crate::service::Service;
use crate::{apps, endpoints};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_range, slug_in_path};
use hookhaul_shared::{row, sql};

const SECRET_OVERLAP: TimeDelta = TimeDelta::hours(24);
const LONGEST_SECONDS: i64 = 90 * 86_400;
/// Each secret in its overlap adds a signature to every request.
const MOST_AT_ONCE: usize = 32;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    /// How long the old one stays valid: by default 24 hours for a secret and 6 for a key. 0 is for a
    /// leak, and ends all earlier overlaps too.
    #[schema(minimum = 0, maximum = 7_776_000, example = 3600)]
    pub overlap_seconds: Option<i64>,
    /// How long a new key is published before it signs. The overlap starts then.
    #[schema(minimum = 0, maximum = 7_776_000)]
    pub activate_in_seconds: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Jwks {
    pub keys: Vec<Jwk>,
}

/// A public key, as in RFC 7517.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Jwk {
    kid: String,
    /// `ES256` or `EdDSA`.
    alg: String,
    kty: String,
    crv: String,
    r#use: String,
    x: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<String>,
}

impl Timing {
    fn rotate<T>(&self, rotation: &mut Rotation<T>, next: T, default_overlap: TimeDelta) -> Result<()> {
        let seconds = |field, seconds| check_range(field, seconds, 0..=LONGEST_SECONDS).map(TimeDelta::seconds);
        let overlap = seconds("overlap_seconds", self.overlap_seconds.unwrap_or(default_overlap.num_seconds()))?;
        let activate_in = seconds("activate_in_seconds", self.activate_in_seconds.unwrap_or(0))?;
        let now = Utc::now();
        rotation.rotate(next, now, activate_in, overlap);
        if rotation.valid(now).count() > MOST_AT_ONCE {
            return Err(Error::conflict(format!(
                "{MOST_AT_ONCE} are valid already; wait for an overlap to end, or end them all with 0"
            ))
            .of_field("overlap_seconds"));
        }
        Ok(())
    }
}

pub async fn rotate_secret(app: &Access<Manage>, timing: &Timing) -> Result<App> {
    apps::alter(app, "app.secret_rotated", |app| {
        timing.rotate(&mut app.secrets.secrets, Secret::generate(), SECRET_OVERLAP)
    })
    .await
}

/// Rotates the Ed25519 key too. By default an old key stays published for as long as a token that it signed can live.
pub async fn rotate_key(app: &Access<Manage>, timing: &Timing) -> Result<App> {
    let next = KeyPair::generate().map_err(Error::internal)?;
    apps::alter(app, "app.key_rotated", |app| {
        if let Some(keys) = &mut app.secrets.ed25519_keys {
            timing.rotate(keys, Ed25519Key::generate().map_err(Error::internal)?, TOKEN_LIFETIME)?;
        }
        timing.rotate(&mut app.secrets.key_pairs, next, TOKEN_LIFETIME)
    })
    .await
}

/// An endpoint without a secret of its own gets one, and the app's signs beside it for the overlap.
pub async fn rotate_endpoint_secret(app: &Access<Manage>, id: EndpointId, timing: &Timing) -> Result<Endpoint> {
    let of_app = apps::config(app).await?.secrets.secrets;
    endpoints::alter(app, id, "endpoint.secret_rotated", |own, _| {
        let secrets = own.secrets.secrets.get_or_insert(of_app);
        let next = secrets.newest().another();
        timing.rotate(secrets, next, SECRET_OVERLAP)
    })
    .await
}

/// The old one stops working at once.
pub async fn rotate_poll_token(app: &Access<Manage>, id: EndpointId) -> Result<Endpoint> {
    endpoints::alter(app, id, "endpoint.poll_token_rotated", |own, _| {
        own.secrets
            .poll_token
            .take()
            .map(drop)
            .ok_or_else(|| Error::conflict("only an endpoint of the type `poll` has a token"))
    })
    .await
}

/// Needs no key.
pub async fn jwks(service: &Service, slug: &str) -> Result<Jwks> {
    let (secrets, now) = (secrets_of(service, slug_in_path(slug, "app")?).await?, Utc::now());
    let keys = secrets.key_pairs.valid(now).map(|pair| serde_json::to_value(&pair.jwk).map_err(Error::internal));
    let ed25519 = secrets.ed25519_keys.iter().flat_map(|keys| keys.valid(now)).map(|key| Ok(key.jwk()));
    let keys = keys.chain(ed25519).map(|key| serde_json::from_value(key?).map_err(Error::internal));
    Ok(Jwks { keys: keys.collect::<Result<_>>()? })
}

async fn secrets_of(service: &Service, slug: &str) -> Result<AppSecrets> {
    row! {
        struct Sealed {
            id: AppId,
            secrets: Vec<u8>,
        }
    }
    let find = sql!(Sealed => "SELECT id, secrets FROM apps WHERE slug = $1 AND deleted_at IS NULL");
    let sealed = service.database.query_opt(find, &[&slug]).await?.ok_or_else(|| Error::not_found("app"))?;
    Ok(service.settings.sealer.open(sealed.id, &sealed.secrets)?)
}
