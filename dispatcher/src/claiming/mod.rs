//! Turns the lanes' grants into leased deliveries.

mod limited;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::EndpointId;
use hookhaul_shared::store::transitions::{self, Ask};
use hookhaul_shared::store::{self, Connection};
use tokio::time::Instant;

use self::limited::ClaimTime;
use self::turn::{FRESH_FOR, distribute};
pub use self::turn::{Job, Turn};
use crate::leases::Leases;
use crate::target;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

pub struct Claimer {
    context: Context,
    leases: Leases,
    limited_claim_time: ClaimTime,
}

impl Claimer {
    pub fn new(context: Context, leases: Leases) -> Self {
        Self { context, leases, limited_claim_time: ClaimTime::default() }
    }

    /// All are thought to have limits, or none is. One that turns out otherwise comes again, with its own kind.
    pub async fn take_turns(self: Arc<Self>, mut turns: Vec<Turn>, limited: bool) -> Vec<Turn> {
        if let Err(error) = self.claim(&mut turns, limited).await {
            if self.context.database.is_up() {
                tracing::warn!(%error, "cannot claim work");
            }
            let until = Instant::now() + PAUSE_AFTER_ERROR;
            turns.iter_mut().for_each(|turn| turn.paused_until = Some(until));
        }
        turns
    }

    async fn claim(&self, turns: &mut [Turn], limited: bool) -> store::Result<()> {
        let connection = self.context.database.connection().await?;
        self.load_targets(&connection, turns).await?;
        let mut turns: Vec<&mut Turn> = turns.iter_mut().filter(|turn| turn.is_limited() == limited).collect();
        if turns.is_empty() {
            return Ok(());
        }
        if limited {
            return limited::claim(connection, &self.leases, &self.limited_claim_time, &mut turns).await;
        }
        let asks: Vec<Ask> = turns.iter().filter_map(|turn| turn.ask()).collect();
        let start_by = Instant::now() + FRESH_FOR;
        let claim = transitions::claim(&connection, &asks).await?;
        drop(connection);
        distribute(&self.leases, claim, &mut turns, |_| start_by);
        Ok(())
    }

    async fn load_targets(&self, connection: &Connection, turns: &mut [Turn]) -> store::Result<()> {
        let unknown: Vec<EndpointId> =
            turns.iter().filter(|turn| turn.target.is_none()).map(|turn| turn.endpoint).collect();
        if !unknown.is_empty() {
            let mut loaded = target::load(connection, &self.context.settings, &unknown).await?;
            for turn in turns.iter_mut().filter(|turn| turn.target.is_none()) {
                turn.target = loaded.remove(&turn.endpoint);
                turn.due_from = turn.due_from.filter(|_| turn.target.is_some());
            }
        }
        Ok(())
    }
}
