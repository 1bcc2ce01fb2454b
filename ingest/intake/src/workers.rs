//! Work that a customer can make large: matching, compiling filters, and checking schemas. It runs off the async
//! threads, one job an app at a time, and in slices, so that apps take turns however long their jobs are.

use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::AppId;
use hookhaul_shared::turns::{Turn, Turns};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

const SLICE: Duration = Duration::from_millis(5);
/// Less than it takes to hand a job over and get its result.
const ON_THE_SPOT: Duration = Duration::from_micros(200);

pub struct Workers(Turns<Option<AppId>>);

/// A job calls [`Slices::proceed`] between its steps.
pub struct Slices {
    ends_at: Instant,
    /// None on an async thread, where there is only one slice. The sender closes when nobody waits for the job.
    worker: Option<(Turn, oneshot::Sender<()>)>,
}

impl Default for Workers {
    fn default() -> Self {
        // Two at least, because the check of one payload against a schema cannot be cut into slices.
        Self(Turns::new(available_parallelism().map_or(2, |cores| (cores.get() / 2).max(2)), 1))
    }
}

impl Workers {
    pub async fn run<T: Send + 'static>(
        &self,
        app: Option<AppId>,
        job: impl FnOnce(&mut Slices) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, (wanted, _waiting)) = (self.0.take(app).await, oneshot::channel());
        let job = move || job(&mut Slices { ends_at: Instant::now() + SLICE, worker: Some((turn, wanted)) });
        tokio::task::spawn_blocking(job).await.map_err(Error::internal)?
    }
}

impl Slices {
    /// For trying a job where it arises, since most are small. One that fails is then to be run by a worker.
    pub fn on_the_spot() -> Self {
        Self { ends_at: Instant::now() + ON_THE_SPOT, worker: None }
    }

    #[cfg(test)]
    pub fn unhurried() -> Self {
        Self { ends_at: Instant::now() + Duration::from_hours(1), worker: None }
    }

    pub fn proceed(&mut self) -> Result<()> {
        if Instant::now() < self.ends_at {
            return Ok(());
        }
        let Some((turn, _)) = self.worker.as_mut().filter(|(_, wanted)| !wanted.is_closed()) else {
            return Err(Error::unavailable("the job was given up"));
        };
        Handle::current().block_on(turn.give_way());
        self.ends_at = Instant::now() + SLICE;
        Ok(())
    }

    /// Before a step whose time grows with `bytes`.
    pub fn proceed_with(&mut self, bytes: usize) -> Result<()> {
        if self.worker.is_none() && bytes > 16 << 10 {
            self.ends_at = Instant::now();
        }
        self.proceed()
    }
}
