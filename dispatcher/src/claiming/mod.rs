//! Turns the lanes' grants into leased deliveries.

mod limited;
mod turn;
mod window;

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::EndpointId;
use hookhaul_shared::store;
use hookhaul_shared::store::transitions::{self, Ask};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::turn::{FRESH_FOR, distribute};
pub use self::turn::{Job, Turn};
use crate::leases::Leases;
use crate::target;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

pub struct Claimer {
    context: Context,
    leases: Leases,
    /// What the last claim under a limit took, which the next must leave time for.
    limited_claim_time: Mutex<Duration>,
}

impl Claimer {
    pub fn new(context: Context, leases: Leases) -> Self {
        Self { context, leases, limited_claim_time: Mutex::default() }
    }

    /// Either any number of turns without limits, or one with.
    pub async fn take_turns(self: Arc<Self>, mut turns: Vec<Turn>) -> Vec<Turn> {
        let claimed = match turns.as_mut_slice() {
            [turn] if turn.is_limited() => {
                limited::claim(&self.context.database, &self.leases, &self.limited_claim_time, turn).await
            }
            turns => self.claim_together(turns).await,
        };
        if let Err(error) = claimed {
            if self.context.database.is_up() {
                tracing::warn!(%error, "cannot claim work");
            }
            turns.iter_mut().for_each(|turn| turn.pause = Some(PAUSE_AFTER_ERROR));
        }
        turns
    }

    async fn claim_together(&self, turns: &mut [Turn]) -> store::Result<()> {
        let connection = self.context.database.connection().await?;
        let unknown: Vec<EndpointId> =
            turns.iter().filter(|turn| turn.target.is_none()).map(|turn| turn.endpoint).collect();
        if !unknown.is_empty() {
            let mut loaded = target::load(&connection, &self.context.settings, &unknown).await?;
            for turn in turns.iter_mut().filter(|turn| turn.target.is_none()) {
                turn.target = loaded.remove(&turn.endpoint);
                turn.due_from = turn.due_from.filter(|_| turn.target.is_some());
            }
        }

        // One that turns out to have limits comes again, alone.
        let turns: Vec<&mut Turn> = turns.iter_mut().filter(|turn| !turn.is_limited()).collect();
        let asks: Vec<Ask> = turns.iter().filter_map(|turn| turn.ask()).collect();
        let start_by = Instant::now() + FRESH_FOR;
        let claim = transitions::claim(&connection, &asks, false).await?;
        drop(connection);
        distribute(&self.leases, claim, turns, start_by);
        Ok(())
    }
}
