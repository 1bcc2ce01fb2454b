//! Something scarce, at which customers take turns. Each may have only so many requests in the common line,
//! so the next customer waits behind a few of another's, and never behind all of them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub struct Turns<K> {
    common: Arc<Semaphore>,
    lines: Arc<Mutex<HashMap<K, Weak<Semaphore>>>>,
    each: usize,
}

/// Ends when it is dropped.
pub struct Turn {
    _own: OwnedSemaphorePermit,
    common: Option<OwnedSemaphorePermit>,
}

async fn enter(line: Arc<Semaphore>) -> OwnedSemaphorePermit {
    line.acquire_owned().await.expect("a line is never closed")
}

impl<K: Hash + Eq> Turns<K> {
    pub fn new(at_once: usize, each: usize) -> Self {
        Self { common: Arc::new(Semaphore::new(at_once)), lines: Arc::default(), each }
    }

    pub async fn take(&self, customer: K) -> Turn {
        let _own = enter(self.line_of(customer)).await;
        Turn { _own, common: Some(enter(self.common.clone()).await) }
    }

    fn line_of(&self, customer: K) -> Arc<Semaphore> {
        let mut lines = self.lines.lock();
        if let Some(line) = lines.get(&customer).and_then(Weak::upgrade) {
            return line;
        }
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let line = Arc::new(Semaphore::new(self.each));
        lines.insert(customer, Arc::downgrade(&line));
        line
    }
}

impl Turn {
    /// Lets the other customers who are waiting go first.
    pub async fn give_way(&mut self) {
        if let Some(common) = self.common.take().map(|permit| permit.semaphore().clone()) {
            self.common = Some(enter(common).await);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_late_customer_does_not_wait_for_a_whole_backlog() {
        let (turns, served) = (Turns::new(1, 1), Mutex::new(String::new()));
        join_all("aaaab".chars().map(async |customer| {
            let _turn = turns.take(customer).await;
            tokio::task::yield_now().await;
            served.lock().push(customer);
        }))
        .await;
        assert_eq!(*served.lock(), "abaaa");
    }

    #[tokio::test]
    async fn customers_who_have_left_are_forgotten() {
        let turns = Turns::new(1, 1);
        for customer in 0..1000 {
            turns.take(customer).await;
        }
        assert!(turns.lines.lock().len() < 8);
    }
}
