//! The checks of an ID token, each with a cause that an operator can act on.

use hookhaul_shared::error::Result;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;

use super::refused;

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

/// Gives its claims. `keys` are those of the provider's JWKS, which may hold kinds that we cannot use.
pub fn verify(token: &str, keys: &[Value], expected: &Expected) -> Result<Value> {
    let header =
        jsonwebtoken::decode_header(token).map_err(|error| refused(format!("the ID token cannot be read: {error}")))?;
    if header.alg.family() == AlgorithmFamily::Hmac {
        return Err(refused("the ID token is signed with a shared secret; have the provider use RS256 or ES256"));
    }
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    validation.set_issuer(&[expected.issuer]);
    validation.set_audience(&[expected.client_id]);
    (validation.validate_nbf, validation.leeway) = (true, 30);

    let named = keys.iter().filter(|key| header.kid.as_deref().is_none_or(|id| key["kid"] == id));
    let usable = named.filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok());
    let outcome = (usable.filter(|key| key.family() == header.alg.family()))
        .map(|key| jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| error.into_kind()))
        .find(|outcome| !matches!(outcome, Err(ErrorKind::InvalidSignature)));
    let problem = match outcome {
        None => "has a signature that fits none of the provider's keys".to_owned(),
        Some(Err(ErrorKind::InvalidIssuer)) => format!("has the wrong issuer: it is not {}", expected.issuer),
        Some(Err(ErrorKind::InvalidAudience)) => format!("has the wrong audience: it is not {}", expected.client_id),
        Some(Err(ErrorKind::ExpiredSignature)) => "has expired; if it is new, check the clocks".to_owned(),
        Some(Err(ErrorKind::ImmatureSignature)) => "is not valid yet; check the clocks".to_owned(),
        Some(Err(ErrorKind::MissingRequiredClaim(claim))) => format!("lacks the claim `{claim}`"),
        Some(Err(other)) => format!("is not valid: {}", jsonwebtoken::errors::new_error(other)),
        Some(Ok(token)) if token.claims.get("azp").is_some_and(|party| party != expected.client_id) => {
            "has the wrong audience: it was issued to another client".to_owned()
        }
        Some(Ok(token)) if token.claims["nonce"] != expected.nonce => {
            "has the wrong nonce: it was made for another sign-in".to_owned()
        }
        Some(Ok(token)) => return Ok(token.claims),
    };
    Err(refused(format!("the ID token {problem}")))
}
