//! Whether this process's connections to the broker are of use, for `/readyz` and the metrics.

use std::collections::HashMap;
use std::sync::LazyLock;

use prometheus::IntGaugeVec;
use tokio::sync::watch;

use crate::keywords;
use crate::telemetry::metrics::{PROCESS, gauges};

static BLOCKED: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauges("broker_blocked", "Whether an alarm in RabbitMQ blocks publishing.", &["reason"]));

keywords! {
    /// What a supervised connection is for.
    Purpose {
        Tickets = "tickets",
        Intake = "intake",
        Deliveries = "deliveries",
        Failures = "failures",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Untried,
    Up,
    Down,
}

/// Each label of the gauge, and what `/readyz` says of it.
const ALARMS: [(&str, &str); 3] = [
    ("memory", "RabbitMQ blocks publishers: it is low on memory"),
    ("disk", "RabbitMQ blocks publishers: it is low on disk space"),
    ("other", "RabbitMQ blocks publishers"),
];

#[derive(Default)]
struct Links {
    states: HashMap<Purpose, State>,
    /// In the broker's words, such as "low on disk & memory".
    blocked: HashMap<Purpose, String>,
}

impl Links {
    fn has_alarm(&self, label: &str) -> bool {
        self.blocked.values().any(|reason| match label {
            "other" => !reason.contains("memory") && !reason.contains("disk"),
            resource => reason.contains(resource),
        })
    }
}

#[derive(Clone, Default)]
pub struct Health(watch::Sender<Links>);

impl Health {
    pub fn set(&self, purpose: Purpose, state: State) {
        self.change(|links| _ = links.states.insert(purpose, state));
    }

    /// Follows a connection's blocked notices for as long as it lives.
    pub async fn follow(self, purpose: Purpose, mut notices: watch::Receiver<Option<String>>) {
        let mut was_blocked = false;
        while notices.changed().await.is_ok() {
            let reason = notices.borrow_and_update().clone();
            if let Some(reason) = reason {
                tracing::warn!(link = %purpose, reason, "RabbitMQ is blocking publishers; see its memory and disk alarms");
                self.change(|links| _ = links.blocked.insert(purpose, reason));
                was_blocked = true;
            } else if std::mem::take(&mut was_blocked) {
                self.change(|links| _ = links.blocked.remove(&purpose));
            }
        }
    }

    pub fn obstacle(&self) -> Option<&'static str> {
        let links = self.0.borrow();
        let alarm = ALARMS.into_iter().find_map(|(label, words)| links.has_alarm(label).then_some(words));
        alarm.or(links.states.values().any(|state| *state != State::Up).then_some("waiting for RabbitMQ"))
    }

    pub async fn until_tried(&self) {
        let _ = self.0.subscribe().wait_for(|links| links.states.values().all(|state| *state != State::Untried)).await;
    }

    fn change(&self, change: impl FnOnce(&mut Links)) {
        self.0.send_modify(|links| {
            change(links);
            for (purpose, state) in &links.states {
                let usable = *state == State::Up && !links.blocked.contains_key(purpose);
                PROCESS.broker_up.with_label_values(&[purpose.as_str()]).set(usable.into());
            }
            for (label, _) in ALARMS {
                BLOCKED.with_label_values(&[label]).set(links.has_alarm(label).into());
            }
        });
    }
}
