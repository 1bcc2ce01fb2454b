//! Group commit. Whatever arrives during one commit makes up the next, so an idle service adds no
//! wait and a busy one shares its round trips and its flushes. Requests queue by their weight, so a small one
//! never waits behind a large one.

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::AppId;
use hookhaul_shared::store::transitions::NewEvent;
use hookhaul_shared::store::{StoreError, partitions};
use hookhaul_shared::turns::Turns;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use crate::commit::{Failure, commit};
use crate::metrics::METRICS;
use crate::offer::Receipt;

const MOST_WAITING: usize = 4096;
const GROUP_BYTES: usize = 4 << 20;
/// A commit that takes longer is large or stuck, and the next does not wait for it.
const PATIENCE: Duration = Duration::from_millis(20);
const SMALL_REQUEST: usize = 128 << 10;

/// Why a request's events were not committed.
#[derive(Debug, Clone)]
pub enum Setback {
    /// They were routed by an old version of the app.
    Stale,
    /// The event at this index has the key of a different event.
    KeyReused(usize),
    Overloaded,
    Store(StoreError),
}

type Answer = Result<Vec<Receipt>, Setback>;

struct Request {
    events: Vec<NewEvent>,
    answer: oneshot::Sender<Answer>,
}

impl Request {
    fn weight(&self) -> usize {
        self.events.iter().map(NewEvent::weight).sum()
    }

    fn answer(self, answer: Answer) {
        let _ = self.answer.send(answer);
    }
}

pub struct Committer {
    context: Context,
    small: mpsc::Sender<Request>,
    medium: mpsc::Sender<Request>,
    /// A request that is a group by itself.
    large: Turns<Option<AppId>>,
}

impl Committer {
    pub fn start(context: Context) -> Self {
        let queue = |commits_at_once| {
            let (requests, waiting) = mpsc::channel(MOST_WAITING);
            tokio::spawn(gather(context.clone(), waiting, commits_at_once));
            requests
        };
        Self { small: queue(2), medium: queue(1), large: Turns::new(1, 1), context }
    }

    pub async fn commit(&self, events: Vec<NewEvent>) -> Answer {
        let (answer, answered) = oneshot::channel();
        let request = Request { events, answer };
        match request.weight() {
            ..SMALL_REQUEST => self.small.try_send(request).map_err(|_| Setback::Overloaded)?,
            SMALL_REQUEST..GROUP_BYTES => self.medium.try_send(request).map_err(|_| Setback::Overloaded)?,
            GROUP_BYTES.. => {
                let turn = self.large.take(request.events.first().map(|event| event.app)).await;
                // Putting such a statement together would hold an async thread for too long.
                let context = self.context.clone();
                let commit = async move { (commit_group(&context, vec![request]).await, turn) };
                tokio::task::spawn_blocking(|| drop(Handle::current().block_on(commit)));
            }
        }
        answered.await.unwrap_or(Err(Setback::Overloaded))
    }

    /// Returns if a queue is no longer served.
    pub async fn failed(&self) {
        tokio::select! {
            () = self.small.closed() => {}
            () = self.medium.closed() => {}
        }
    }
}

async fn gather(context: Context, mut waiting: mpsc::Receiver<Request>, commits_at_once: usize) {
    let turns = Arc::new(Semaphore::new(commits_at_once));
    while let Ok(turn) = turns.clone().acquire_owned().await
        && let Some(first) = waiting.recv().await
    {
        let (mut weight, mut group) = (first.weight(), vec![first]);
        while weight < GROUP_BYTES
            && let Ok(next) = waiting.try_recv()
        {
            weight += next.weight();
            group.push(next);
        }
        let context = context.clone();
        let committing = tokio::spawn(async move {
            commit_group(&context, group).await;
            drop(turn);
        });
        let _ = timeout(PATIENCE, committing).await;
    }
}

/// A request that cannot be committed is answered and left out, and the rest are tried again.
async fn commit_group(context: &Context, group: Vec<Request>) {
    let mut groups = vec![group];
    while let Some(mut group) = groups.pop() {
        // A publisher that has given up will send its events again.
        group.retain(|request| !request.answer.is_closed());
        if group.is_empty() {
            continue;
        }
        let timer = METRICS.commit_duration.start_timer();
        let events: Vec<&NewEvent> = group.iter().flat_map(|request| &request.events).collect();
        let committed = commit(context, &events, group.len() == 1).await;
        timer.observe_duration();

        match committed {
            Ok(receipts) => {
                let mut receipts = receipts.into_iter();
                for request in group {
                    let own = receipts.by_ref().take(request.events.len()).collect();
                    request.answer(Ok(own));
                }
            }
            Err(Failure::Stale(apps)) => {
                let is_stale = |event: &NewEvent| event.config_version.is_some() && apps.contains(&event.app);
                group
                    .extract_if(.., |request| request.events.iter().any(is_stale))
                    .for_each(|request| request.answer(Err(Setback::Stale)));
                groups.push(group);
            }
            Err(Failure::Store(error)) if partitions::lift_fences(&context.database, &error).await => {
                groups.push(group)
            }
            Err(Failure::KeyReused(index)) if group.len() == 1 => answer_all(group, &Setback::KeyReused(index)),
            Err(Failure::Store(error)) if group.len() == 1 || !error.is_permanent() => {
                answer_all(group, &Setback::Store(error))
            }
            // Halving finds the request at fault in a few commits, whatever the fault is.
            Err(Failure::KeyReused(_) | Failure::Store(_)) => groups.extend([group.split_off(group.len() / 2), group]),
        }
    }
}

fn answer_all(group: Vec<Request>, setback: &Setback) {
    group.into_iter().for_each(|request| request.answer(Err(setback.clone())));
}
