//! Requests that must act once, however often they are sent: a call with an idempotency key, or a form. The first
//! answer is kept, sealed, and given to every repeat. A change marks its request in its own transaction, so a crash
//! can lose the answer but cannot let the change be made again.

use std::time::Duration;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::{row, sql};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use crate::caller::HeldRequest;
use crate::service::Service;

/// Longer than the slowest request, which is a test of an endpoint.
const HELD_FOR: Duration = Duration::from_secs(25);

pub struct Request {
    key: [u8; 32],
    fingerprint: [u8; 32],
    kept_for: Duration,
}

pub enum Begun<Answer> {
    First(HeldRequest),
    Repeat(Answer),
}

row! {
    struct Earlier {
        fingerprint: Vec<u8>,
        answer: Option<Vec<u8>>,
        answer_is_lost: bool,
    }
}

const HOLD: Statement<NoColumns> = sql!("
    INSERT INTO requests AS earlier (key, fingerprint, holder, held_until, expires_at)
    VALUES ($1, $2, $3, now() + make_interval(secs => $4), now() + make_interval(secs => $5))
    ON CONFLICT (key) DO UPDATE SET (fingerprint, holder, held_until, expires_at, committed, answer) =
        (excluded.fingerprint, excluded.holder, excluded.held_until, excluded.expires_at, false, NULL)
    WHERE earlier.expires_at < now() OR earlier.held_until < now() AND NOT earlier.committed AND earlier.answer IS NULL");

const EARLIER: Statement<Earlier> = sql!(Earlier => "
    SELECT fingerprint, answer, committed AND held_until < now() AS answer_is_lost FROM requests
    WHERE key = $1 AND expires_at >= now()");

impl Request {
    /// `name` says whose request it is, and which. A repeat must have the same `content`.
    pub fn new(name: &[&str], content: &[u8], kept_for: Duration) -> Self {
        let key = name.iter().fold(Sha256::new(), |key, part| key.chain_update(Sha256::digest(part)));
        Self { key: key.finalize().into(), fingerprint: Sha256::digest(content).into(), kept_for }
    }

    /// A repeat that comes while the first is under way waits for it.
    pub async fn begin<Answer: DeserializeOwned>(&self, service: &Service) -> Result<Begun<Answer>> {
        let (held, began) = (HeldRequest { key: self.key, holder: i64::from_le_bytes(random_bytes()) }, Instant::now());
        let (key, fingerprint) = (&self.key[..], &self.fingerprint[..]);
        let (held_for, kept_for) = (HELD_FOR.as_secs_f64(), self.kept_for.as_secs_f64());
        while service.database.execute(HOLD, &[&key, &fingerprint, &held.holder, &held_for, &kept_for]).await? == 0 {
            if let Some(answer) = self.answer(service).await? {
                service.database.connection().await?.confirm_earlier_commits().await?;
                return Ok(Begun::Repeat(answer));
            }
            sleep((began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(500))).await;
        }
        Ok(Begun::First(held))
    }

    pub async fn answer<Answer: DeserializeOwned>(&self, service: &Service) -> Result<Option<Answer>> {
        let conflict = |problem| Error::conflict(problem).of_field("idempotency_key");
        let lost = || conflict("is that of a request that was carried out, but whose answer is lost");
        match service.database.query_opt(EARLIER, &[&&self.key[..]]).await? {
            Some(Earlier { fingerprint, answer: Some(_), .. }) if fingerprint != self.fingerprint => {
                Err(conflict("was already used for another request"))
            }
            Some(Earlier { answer: Some(sealed), .. }) => {
                service.settings.sealer.open(hex::encode(self.key), &sealed).map(Some).map_err(|_| lost())
            }
            Some(Earlier { answer_is_lost: true, .. }) => Err(lost()),
            _ => Ok(None),
        }
    }
}

impl HeldRequest {
    /// Nobody holds this one, so a change that is made under it passes all its checks and then rolls back.
    pub const REHEARSAL: Self = Self { key: [0; 32], holder: 0 };

    /// A refusal is not kept, so that the request can be mended and sent again.
    pub async fn end(self, service: &Service, answer: Option<&impl Serialize>) -> Result<()> {
        let (key, database) = (&self.key[..], &service.database);
        if let Some(answer) = answer {
            let keep = sql!("UPDATE requests SET answer = $3 WHERE key = $1 AND holder = $2");
            database
                .execute(keep, &[&key, &self.holder, &service.settings.sealer.seal(hex::encode(key), answer)])
                .await?;
        } else {
            let release = sql!("UPDATE requests SET held_until = now() WHERE key = $1 AND holder = $2");
            database.execute(release, &[&key, &self.holder]).await?;
        }
        Ok(())
    }
}
