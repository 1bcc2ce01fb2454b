//! How long sessions are worth keeping. A frozen server closes nothing, so when another takes its place its sessions are
//! ended from this side, and every call that waits on one fails at once.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_postgres::{Client, Error};
use tokio_util::sync::CancellationToken;

use super::failure::{Result, StoreError};

#[derive(Clone, Default)]
pub(super) struct Tenure(Arc<Mutex<Holder>>);

#[derive(Default)]
struct Holder {
    lineage: Option<Lineage>,
    over: CancellationToken,
}

/// Tells a primary from the one it replaced: each promotion starts a later timeline in the same cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Lineage {
    cluster: i64,
    timeline: i64,
}

impl Lineage {
    /// A standby has none, nor has a server that does not tell.
    pub async fn of(client: &Client) -> std::result::Result<Option<Self>, Error> {
        const ASK: &str = "
            SELECT system_identifier, ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint
            FROM pg_control_system() WHERE NOT pg_is_in_recovery()";
        match client.query_typed_opt(ASK, &[]).await {
            Ok(Some(row)) => Ok(Some(Self { cluster: row.try_get(0)?, timeline: row.try_get(1)? })),
            Err(error) if error.code().is_none_or(|state| state.code().starts_with("57")) => Err(error),
            Ok(None) | Err(_) => Ok(None),
        }
    }
}

impl Tenure {
    /// Cancelled when the sessions that are opened now must end.
    pub fn current(&self) -> CancellationToken {
        self.0.lock().over.clone()
    }

    pub fn end(&self) {
        std::mem::take(&mut self.0.lock().over).cancel();
    }

    /// A later primary ends the tenure. An earlier one that has come back is refused, as what it stores will be lost.
    pub fn admit(&self, seen: Lineage) -> Result<()> {
        let mut holder = self.0.lock();
        if let Some(known) = holder.lineage.filter(|known| known.cluster == seen.cluster) {
            if seen.timeline < known.timeline {
                let cause = format!("the primary on timeline {} was replaced by {}", seen.timeline, known.timeline);
                return Err(StoreError::Unreachable(cause));
            }
            if seen.timeline > known.timeline {
                tracing::warn!(timeline = seen.timeline, "PostgreSQL has a new primary");
                std::mem::take(&mut holder.over).cancel();
            }
        }
        holder.lineage = Some(seen);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_timeline_of_the_same_cluster_ends_a_tenure() {
        let tenure = Tenure::default();
        let admit = |cluster, timeline| {
            let before = tenure.current();
            (tenure.admit(Lineage { cluster, timeline }).is_ok(), before.is_cancelled())
        };
        assert_eq!([admit(7, 1), admit(7, 1)], [(true, false); 2], "two ways to one server");
        assert_eq!(admit(7, 2), (true, true), "a promotion");
        assert_eq!(admit(7, 1), (false, false), "the old primary is back");
        assert_eq!(admit(8, 1), (true, false), "a dump was restored elsewhere");
    }
}
