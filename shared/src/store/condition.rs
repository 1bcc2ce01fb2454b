//! What can be wrong with a database that still answers.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use chrono::{TimeDelta, Utc};

use crate::model::Time;
use crate::telemetry::metrics::PROCESS;

/// A full disk shows only when a write needs more room, so it is believed for a while.
const FULL_FOR_SECONDS: i64 = 30;
/// Receivers refuse a signature whose time is five minutes off.
const SKEW_WORTH_A_WARNING: TimeDelta = TimeDelta::seconds(5);

static DISK_FULL_AT: AtomicI64 = AtomicI64::new(0);

pub(super) fn note_full_disk() {
    DISK_FULL_AT.store(Utc::now().timestamp(), Relaxed);
}

pub fn disk_is_full() -> bool {
    Utc::now().timestamp() - DISK_FULL_AT.load(Relaxed) < FULL_FOR_SECONDS
}

/// The database said `theirs` at some moment between our `asked` and now.
pub(super) fn note_clock(asked: Time, theirs: Time) {
    let skew = theirs.clamp(asked, Utc::now().max(asked)) - theirs;
    let was_off = PROCESS.clock_skew.get().abs() >= SKEW_WORTH_A_WARNING.num_seconds();
    PROCESS.clock_skew.set(skew.num_seconds());
    if skew.abs() >= SKEW_WORTH_A_WARNING && !was_off {
        tracing::warn!(skew_seconds = skew.num_seconds(), "this machine's clock differs from PostgreSQL's");
    }
}
