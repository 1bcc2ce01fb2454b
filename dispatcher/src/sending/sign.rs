//! The third stage: proof of who sent the body. Each scheme is a field of [`Sign`] and a function here.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Context as _;
use hookhaul_shared::model::{EndpointId, Time};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::{
    AppSecrets, Claims, CustomSignature, CustomSigner, Ed25519Key, Ed25519Signer, KeyPair, Rotation, Scheme, Secret,
    Signed, Signer, TOKEN_LIFETIME, TokenSigner,
};
use http::HeaderValue;

use super::render::Draft;
use super::webhook::{Purpose, Webhook};
use crate::sinks::Name;

/// None where the app has turned the scheme off.
#[derive(Clone)]
pub struct Sign {
    standard: Option<Arc<Rotation<Signer>>>,
    jwt: Option<Arc<Rotation<TokenSigner>>>,
    ed25519: Option<Arc<Rotation<Ed25519Signer>>>,
    custom: Option<Arc<Custom>>,
    /// The names that the id, the time and the signatures go under.
    families: &'static [[&'static str; 3]],
}

const FAMILIES: [[&str; 3]; 2] =
    [["Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"], ["Svix-Id", "Svix-Timestamp", "Svix-Signature"]];

struct Custom {
    names: Vec<Name>,
    signer: CustomSigner,
}

/// What a signature vouches for besides the body.
pub struct Subject<'a> {
    pub webhook: &'a Webhook,
    pub endpoint: EndpointId,
    pub purpose: Purpose,
    pub now: Time,
}

/// What the operator has chosen for every token.
pub struct JwtForm {
    header: Name,
    issuer: String,
    audience: String,
}

impl JwtForm {
    pub fn new(settings: &Settings) -> Self {
        Self {
            header: Name::in_title_case(&settings.jwt_header),
            issuer: settings.jwt_issuer.clone(),
            audience: settings.jwt_audience.clone(),
        }
    }
}

impl Sign {
    pub fn for_app(app: &AppSecrets, schemes: &[Scheme]) -> anyhow::Result<Self> {
        let jwt = schemes.contains(&Scheme::Jwt).then(|| app.key_pairs.try_map(KeyPair::signer).map(Arc::new));
        let ed25519 = app.ed25519_keys.as_ref().filter(|_| schemes.contains(&Scheme::Ed25519));
        let (is_standard, is_svix) = (schemes.contains(&Scheme::Standard), schemes.contains(&Scheme::Svix));
        Ok(Self {
            families: match (is_standard || ed25519.is_some(), is_svix) {
                (_, false) => &FAMILIES[..1],
                (false, true) => &FAMILIES[1..],
                (true, true) => &FAMILIES,
            },
            standard: (is_standard || is_svix).then(|| signers(&app.secrets)),
            jwt: jwt.transpose()?,
            ed25519: ed25519.map(|keys| keys.try_map(Ed25519Key::signer).map(Arc::new)).transpose()?,
            custom: None,
        })
    }

    /// An endpoint's own secrets are used in place of its app's.
    pub fn for_endpoint(
        &self,
        own: Option<&Rotation<Secret>>,
        custom: Option<&CustomSignature>,
    ) -> anyhow::Result<Self> {
        let standard = self.standard.as_ref().map(|of_app| own.map_or_else(|| of_app.clone(), signers));
        let custom = custom.map(|design| {
            let names = design.headers.keys().cloned().map(Name::as_typed).collect::<Result<_, _>>()?;
            anyhow::Ok(Arc::new(Custom { names, signer: design.signer()? }))
        });
        Ok(Self { standard, custom: custom.transpose()?, ..self.clone() })
    }

    pub fn apply(&self, draft: &mut Draft, subject: &Subject, form: &JwtForm) -> anyhow::Result<()> {
        if self.standard.is_some() || self.ed25519.is_some() {
            add_standard(self, draft, subject)?;
        }
        if let Some(custom) = &self.custom {
            add_custom(custom, draft, subject)?;
        }
        if let Some(key_pairs) = &self.jwt {
            add_jwt(key_pairs, draft, subject, form)?;
        }
        Ok(())
    }
}

fn signers(secrets: &Rotation<Secret>) -> Arc<Rotation<Signer>> {
    let Ok(signers) = secrets.try_map(|secret| Ok::<_, Infallible>(secret.signer()));
    Arc::new(signers)
}

/// The shared secrets and the Ed25519 keys sign in one header. Beside Svix's names, the id has Svix's form.
fn add_standard(sign: &Sign, draft: &mut Draft, subject: &Subject) -> anyhow::Result<()> {
    let id = match (subject.purpose, &subject.webhook.imported_id) {
        _ if sign.families.last() != FAMILIES.last() => Cow::from(&subject.webhook.id),
        (Purpose::Delivery(_), Some(imported)) => imported.into(),
        (Purpose::Delivery(id), None) => id.event().for_svix().into(),
        _ => Cow::from(&subject.webhook.id),
    };
    let (id, timestamp) = (&id[..], subject.now.timestamp().to_string());
    let secrets = sign.standard.iter().flat_map(|secrets| secrets.valid(subject.now));
    let keys = sign.ed25519.iter().flat_map(|keys| keys.valid(subject.now));
    let signatures: Vec<String> = (secrets.map(|secret| secret.sign(id, &timestamp, &draft.body.bytes)))
        .chain(keys.map(|key| key.sign(id, &timestamp, &draft.body.bytes)))
        .collect();
    let values: [HeaderValue; 3] = [id.try_into()?, timestamp.try_into()?, signatures.join(" ").try_into()?];
    for (name, value) in sign.families.iter().flat_map(|names| names.iter().zip(&values)) {
        draft.headers.set(Name::ours(name), value.clone());
    }
    Ok(())
}

fn add_custom(custom: &Custom, draft: &mut Draft, &Subject { webhook, now, .. }: &Subject) -> anyhow::Result<()> {
    let timestamp = &now.timestamp().to_string();
    let signed = Signed { body: &draft.body.bytes, id: &webhook.id, timestamp, event_name: &webhook.name };
    for (name, value) in custom.names.iter().zip(custom.signer.sign(&signed)) {
        let value = value.try_into().context("a header of the custom signature would hold a line break")?;
        draft.headers.set(name.clone(), value);
    }
    Ok(())
}

fn add_jwt(
    key_pairs: &Rotation<TokenSigner>,
    draft: &mut Draft,
    &Subject { webhook, endpoint, purpose, now }: &Subject,
    form: &JwtForm,
) -> anyhow::Result<()> {
    let token = key_pairs.current(now).sign(&Claims {
        iss: &form.issuer,
        aud: &form.audience,
        iat: now.timestamp(),
        exp: (now + TOKEN_LIFETIME).timestamp(),
        jti: &match purpose {
            Purpose::Delivery(id) => id.to_string(),
            Purpose::Batch | Purpose::Test => webhook.id.clone(),
        },
        sub: &endpoint.to_string(),
        event_name: &webhook.name,
        body_hash: draft.body.sha256(),
        body_hash_alg: "sha256",
        synthetic: matches!(purpose, Purpose::Test),
    })?;
    draft.headers.set(form.header.clone(), token.try_into()?);
    Ok(())
}
