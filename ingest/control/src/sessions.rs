//! Customers' links and operators' sign-ins. Each is a random token, of which only a hash is stored.

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{check_range, check_text};
use hookhaul_shared::model::{AppId, KeyId, Time};
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::store::audit::{Actor, ActorType, Entry};
use hookhaul_shared::store::{Json, Statement};
use hookhaul_shared::{keywords, row, sql};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::access::{Access, Administer, Caller, Permit, Read, Role, Scope};
use crate::change::change;
use crate::keyring::{KeyHash, LIVE_KEYS, StoredKey, hash_key, holder_of_admin_key};
use crate::reveals;
use crate::service::Service;

pub const LINK_PATH: &str = "/portal/enter";
const TOKEN_BYTES: usize = 32;
const USUAL_SECONDS: i64 = 12 * 3600;
const LONGEST_SECONDS: i64 = 365 * 86_400;

keywords! {
    TicketType {
        WebhookAppAccess = "webhook_app_access",
    }
}

keywords! {
    Theme {
        Light = "light",
        Dark = "dark",
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    #[serde(rename = "ticket_type")]
    pub _ticket_type: TicketType,
    #[schema(example = "acme")]
    pub webhook_app_slug: String,
    /// Seconds until the link, and every visit made through it, ends. 12 hours by default.
    #[schema(minimum = 1, maximum = 31_536_000)]
    pub expires_in: Option<i64>,
    /// Shows no secrets, and changes nothing.
    pub read_only: Option<bool>,
    /// Whom it is for, as the audit log is to name them.
    #[schema(example = "ada@acme.example")]
    pub actor: Option<String>,
    /// By default the viewer's system decides.
    pub theme: Option<Theme>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Link {
    /// Works as a bearer token too, with the customer's rights.
    pub ticket: String,
    /// In Unix seconds.
    pub expires_at: i64,
    /// Whoever has it is let in.
    pub url: String,
}

pub struct Session {
    pub token: String,
    pub caller: Caller,
    /// Of the only app that the caller can see.
    pub app_slug: Option<String>,
    pub theme: Option<Theme>,
}

pub async fn create_link(permit: &Permit<Administer>, new: NewLink) -> Result<Link> {
    let app = permit.open(&new.webhook_app_slug).await.map_err(|error| error.of_field("webhook_app_slug"))?;
    let seconds = check_range("expires_in", new.expires_in.unwrap_or(USUAL_SECONDS), 1..=LONGEST_SECONDS)?;
    new.actor.iter().try_for_each(|name| check_text("actor", name, 256))?;
    let customer =
        Customer { app: app.id, read_only: new.read_only.unwrap_or(false), name: new.actor, theme: new.theme };
    let (ticket, expires_at) = insert(permit, Some(customer), seconds).await?;
    let url = format!("{}{LINK_PATH}?ticket={ticket}", permit.service.public_url);
    Ok(Link { ticket, expires_at: expires_at.timestamp(), url })
}

/// Gives the new session's token.
pub async fn sign_in(permit: &Permit<Read>) -> Result<String> {
    Ok(insert(permit, None, USUAL_SECONDS).await?.0)
}

/// Whom a link is for.
struct Customer {
    app: AppId,
    read_only: bool,
    name: Option<String>,
    theme: Option<Theme>,
}

async fn insert<N>(permit: &Permit<N>, customer: Option<Customer>, seconds: i64) -> Result<(String, Time)> {
    const INSERT: Statement<Time> = sql!(Time => "
        INSERT INTO sessions (token_hash, key_id, app_id, read_only, scope, actor, theme, expires_at)
        VALUES ($1, $2, $3, $4, $5, $6, $8, now() + $7::bigint * interval '1 second') RETURNING expires_at");
    let (Permit { service, caller, .. }, token) = (permit, hex::encode(random_bytes::<TOKEN_BYTES>()));
    let (hashes, (app, read_only)) =
        (Hashes::of(service, &token), customer.as_ref().map(|it| (it.app, it.read_only)).unzip());
    let theme = customer.as_ref().and_then(|it| it.theme);
    let made_by_key = stored_hash(service, caller, &token);
    let (hash, scope, actor, entry) = match (customer, caller.role) {
        (Some(Customer { name, .. }), _) => {
            let entry = Entry::new("link.created").of(link_id(&token)).in_app(app).with(&json!({ "actor": name }));
            (made_by_key, None, Some(link_actor(&token, name)), entry)
        }
        (None, Role::Key(scope)) if caller.actor.kind == ActorType::User => {
            let entry = Entry::new(SIGNED_IN).with(&json!({ "scope": scope }));
            (hashes.under_provider, Some(scope), Some(caller.actor.clone()), entry)
        }
        (None, _) => (made_by_key, None, None, Entry::new(SIGNED_IN).in_app(caller.app)),
    };
    let change = change(permit).await?;
    let expires_at = change
        .query_one(INSERT, &[&&hash[..], &caller.key, &app, &read_only, &scope, &actor.map(Json), &seconds, &theme])
        .await?;
    change.commit(entry.with(&json!({ "read_only": read_only, "expires_at": expires_at }))).await?;
    Ok((token, expires_at))
}

/// Of a token that the caller's key made.
pub(crate) fn stored_hash(service: &Service, caller: &Caller, token: &str) -> KeyHash {
    let hashes = Hashes::of(service, token);
    if caller.key.is_some() { hashes.plain } else { hashes.under_admin_key }
}

const SIGNED_IN: &str = "operator.signed_in";

/// Ties what is done through a link to the entry that tells who made it.
fn link_id(token: &str) -> String {
    format!("link_{}", hex::encode(&Sha256::new().chain_update("link:").chain_update(token).finalize()[..8]))
}

fn link_actor(token: &str, name: Option<String>) -> Actor {
    Actor { kind: ActorType::Link, id: Some(link_id(token)), name }
}

/// A token is hashed with whatever vouched for it, so that it leads nowhere once that has changed.
struct Hashes {
    /// Its row names the stored key that made it, and goes with that.
    plain: KeyHash,
    under_admin_key: KeyHash,
    /// Under the identity provider and the groups that are let in.
    under_provider: KeyHash,
}

impl Hashes {
    fn of(service: &Service, token: &str) -> Self {
        let under = |voucher: KeyHash| Sha256::new().chain_update(voucher).chain_update(token).finalize().into();
        let terms = service.settings.oidc.as_ref().map(|it| {
            json!([it.issuer, it.client_id, it.groups_claim, it.admin_groups, it.support_groups, it.read_groups])
        });
        Self {
            plain: hash_key(token),
            under_admin_key: under(service.keys.admin.unwrap_or_default()),
            under_provider: under(hash_key(&terms.unwrap_or_default().to_string())),
        }
    }

    fn all(&self) -> [&[u8]; 3] {
        [&self.plain, &self.under_admin_key, &self.under_provider].map(|hash| &hash[..])
    }
}

row! {
    struct Stored {
        key_id: Option<KeyId>,
        read_only: Option<bool>,
        scope: Option<Scope>,
        actor: Option<Json<Actor>>,
        theme: Option<Theme>,
        app_id: Option<AppId>,
        slug: Option<String>,
    }
}

pub async fn find(service: &Service, token: &str) -> Result<Option<Session>> {
    const FIND: Statement<Stored> = sql!(Stored => "
        SELECT s.key_id, s.read_only, s.scope, s.actor, s.theme, a.id AS app_id, a.slug FROM sessions s
        LEFT JOIN apps a ON a.id = coalesce(s.app_id, (SELECT app_id FROM api_keys WHERE id = s.key_id))
        WHERE s.token_hash = ANY($1::bytea[]) AND (s.token_hash <> ($1::bytea[])[1] OR s.key_id IS NOT NULL)
          AND s.expires_at > now() AND a.deleted_at IS NULL");
    let Some(stored) = service.database.query_opt(FIND, &[&&Hashes::of(service, token).all()[..]]).await? else {
        return Ok(None);
    };
    let maker = match stored.key_id {
        Some(id) => {
            let key = service.database.query_opt(sql!(StoredKey => LIVE_KEYS, " AND id = $1"), &[&id]).await?;
            key.and_then(|key| key.caller().ok())
        }
        None => Some(holder_of_admin_key()),
    };
    let caller = maker.map(|maker| match (stored.read_only, stored.scope.zip(stored.actor.as_ref())) {
        (Some(read_only), _) => {
            let actor = stored.actor.as_ref().map_or_else(|| link_actor(token, None), |actor| actor.0.clone());
            Caller { role: Role::Customer { read_only }, app: stored.app_id, actor, ..maker }
        }
        (None, Some((scope, actor))) => Caller { role: Role::Key(scope), actor: actor.0.clone(), ..maker },
        (None, None) => maker,
    });
    Ok(caller.map(|caller| Session { token: token.to_owned(), caller, app_slug: stored.slug, theme: stored.theme }))
}

async fn find_link(service: &Service, ticket: &str) -> Result<Option<Session>> {
    Ok(find(service, ticket).await?.filter(|session| !session.caller.may::<Read>()))
}

/// A customer's way of signing in.
pub async fn follow_link(service: &Service, ticket: &str) -> Result<Option<Session>> {
    let link = find_link(service, ticket).await?;
    if let Some(Session { caller, .. }) = &link {
        reveals::note(
            service,
            caller,
            [(Entry::new("link.followed").of(link_id(ticket)).in_app(caller.app), String::new())],
        )
        .await?;
    }
    Ok(link)
}

/// Who holds a bearer token: a key, or a link's ticket.
pub async fn bearer(service: &Service, token: &str) -> Result<Caller> {
    let is_ticket = token.len() == TOKEN_BYTES * 2 && service.keys.admin != Some(hash_key(token));
    if is_ticket { ticket_holder(service, token).await } else { service.keys.authenticate(token).await }
}

pub async fn ticket_holder(service: &Service, ticket: &str) -> Result<Caller> {
    let ended = || Error::new(Code::Unauthorized, "the token is wrong, or is the ticket of a link that has ended");
    Ok(find_link(service, ticket).await?.ok_or_else(ended)?.caller)
}

/// For operators. A customer's link stays good, since others may have been given it too.
pub async fn sign_out(permit: &Permit<Read>, token: &str) -> Result<()> {
    let (hashes, change) = (Hashes::of(&permit.service, token), change(permit).await?);
    change.execute(sql!("DELETE FROM sessions WHERE token_hash = ANY($1)"), &[&&hashes.all()[..]]).await?;
    change.commit(Entry::new("operator.signed_out").in_app(permit.caller.app)).await
}

pub async fn end_links(app: &Access<Administer>) -> Result<()> {
    let change = change(app).await?;
    change.execute(sql!("DELETE FROM sessions WHERE app_id = $1"), &[&app.id]).await?;
    change.commit(Entry::new("link.revoked")).await
}
