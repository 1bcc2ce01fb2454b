//! A few children, at which apps take turns. An endpoint's calls wait in a line, and a turn takes all that fit.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;

use super::frames::{Call, FULL_FRAME, Frame, MOST_HEAD_BYTES, Program, Returned, out_of_time};
use super::process::{Process, Setback};
use crate::model::{AppId, EndpointId};
use crate::turns::Turns;

const MOST_IN_A_TURN: usize = 128;
/// All endpoints whose last turn took longer than this share one child, and leave the others free.
const COSTLY: Duration = Duration::from_millis(20);
/// So that scripts which overrun get a quarter of a core between them.
const REST_AFTER_OVERRUN: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    /// It would fail the same way again.
    #[error("{0}")]
    Script(String),
    #[error("the process that runs scripts failed: {0}")]
    Runner(String),
}

struct Waiting {
    program: Arc<Program>,
    call: Call,
    payload: Bytes,
    /// Set once it was in a turn that ended a child, so that only the guilty call fails.
    goes_alone: bool,
    reply: oneshot::Sender<Result<(Returned, Bytes), Fault>>,
}

/// What a turn cost.
#[derive(Default)]
struct Cost {
    time: Duration,
    overran: bool,
}

/// It starts no child until one is needed.
#[derive(Clone)]
pub struct Scripts(Arc<Pool>);

struct Pool {
    turns: Turns<AppId>,
    costly: Semaphore,
    idle: Mutex<Vec<Process>>,
    /// An endpoint has a line for as long as a task serves it.
    lines: Mutex<HashMap<EndpointId, VecDeque<Waiting>>>,
}

impl Default for Scripts {
    fn default() -> Self {
        let children = std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 3);
        let (idle, lines) = Default::default();
        Self(Arc::new(Pool { turns: Turns::new(children, 1), costly: Semaphore::new(1), idle, lines }))
    }
}

impl Scripts {
    pub(super) async fn run(
        &self,
        app: AppId,
        program: &Arc<Program>,
        call: Call,
        payload: Bytes,
    ) -> Result<(Returned, Bytes), Fault> {
        let (reply, replied) = oneshot::channel();
        let waiting = Waiting { program: program.clone(), call, payload, goes_alone: false, reply };
        match self.0.lines.lock().entry(program.owner) {
            Entry::Occupied(line) => line.into_mut().push_back(waiting),
            Entry::Vacant(place) => {
                place.insert([waiting].into());
                tokio::spawn(self.0.clone().serve(app, program.owner));
            }
        }
        replied.await.unwrap_or_else(|_| Err(Fault::Runner("it is stopping".to_owned())))
    }
}

impl Pool {
    async fn serve(self: Arc<Self>, app: AppId, endpoint: EndpointId) {
        let mut cost = Cost::default();
        while !self.close_if_empty(endpoint) {
            let _apart = if cost.overran || cost.time > COSTLY { self.costly.acquire().await.ok() } else { None };
            let turn = self.turns.take(app).await;
            let mut calls = self.next_calls(endpoint);
            cost = self.take_turn(&mut calls).await;
            if let Some(line) = self.lines.lock().get_mut(&endpoint) {
                calls.into_iter().rev().for_each(|unanswered| line.push_front(unanswered));
            }
            drop(turn);
            if cost.overran {
                sleep(REST_AFTER_OVERRUN).await;
            }
        }
    }

    fn close_if_empty(&self, endpoint: EndpointId) -> bool {
        let mut lines = self.lines.lock();
        lines.get(&endpoint).is_some_and(VecDeque::is_empty) && lines.remove(&endpoint).is_some()
    }

    fn next_calls(&self, endpoint: EndpointId) -> VecDeque<Waiting> {
        let mut lines = self.lines.lock();
        let line = lines.entry(endpoint).or_default();
        line.retain(|waiting| !waiting.reply.is_closed());
        let Some(first) = line.front() else { return VecDeque::new() };
        let mut bytes = first.payload.len();
        let others = line.iter().take(MOST_IN_A_TURN).skip(1).take_while(|next| {
            bytes += next.payload.len();
            !first.goes_alone && bytes <= FULL_FRAME && Arc::ptr_eq(&first.program, &next.program)
        });
        let count = 1 + others.count();
        line.drain(..count).collect()
    }

    /// Leaves the calls that it has not answered.
    async fn take_turn(&self, calls: &mut VecDeque<Waiting>) -> Cost {
        let Some(program) = calls.front().map(|first| first.program.clone()) else { return Cost::default() };
        let idle = self.idle.lock().pop();
        let mut process = match idle.map_or_else(Process::start, Ok) {
            Ok(process) => process,
            Err(error) => return fail_first(calls, Fault::Runner(error.to_string())),
        };
        let (mut request, mut largest_body) = (Frame::default(), 0);
        for Waiting { call, payload, .. } in &*calls {
            request.push_json(call);
            request.push(payload);
            if let Call::Event { most_bytes, .. } = call {
                largest_body = largest_body.max(*most_bytes);
            }
        }
        let mut reply =
            match process.ask(&request.finish(&*program), FULL_FRAME + 2 * MOST_HEAD_BYTES + largest_body).await {
                Ok(reply) => reply,
                Err(Setback::Overran) if calls.len() == 1 => return fail_first(calls, Fault::Script(out_of_time())),
                Err(Setback::Lost(error)) if calls.len() == 1 && process.is_fresh => {
                    return fail_first(calls, Fault::Runner(error.to_string()));
                }
                Err(_) => {
                    calls.iter_mut().for_each(|waiting| waiting.goes_alone = true);
                    return Cost::default();
                }
            };
        let (mut cost, asked) = (Cost { time: reply.json().unwrap_or_default(), overran: false }, calls.len());
        while let Some((returned, body)) = reply.json::<Returned>().zip(reply.bytes())
            && let Some(waiting) = calls.pop_front()
        {
            cost.overran |= matches!(returned, Returned::Overran(_));
            let _ = waiting.reply.send(Ok((returned, body)));
        }
        if calls.len() == asked {
            return fail_first(calls, Fault::Runner("its reply has no answer in it".to_owned()));
        }
        process.is_fresh = false;
        self.idle.lock().push(process);
        cost
    }
}

fn fail_first(calls: &mut VecDeque<Waiting>, fault: Fault) -> Cost {
    if let Some(first) = calls.pop_front() {
        let _ = first.reply.send(Err(fault));
    }
    Cost { overran: true, ..Cost::default() }
}
