//! One walk through the rejected queue, oldest first. AMQP cannot look without taking, so the walker
//! holds every message that it has seen, and those that it has not removed go back when it ends.

use super::amqp::{Delivery, Error};
use super::link::{Broker, Link};

pub struct RejectedQueue {
    link: Link,
    queue: String,
    /// Counted first, so that a message which is refused again is not taken again.
    pub waiting: u32,
    taken: u32,
}

impl RejectedQueue {
    /// Gives none while somebody else is walking, since each would miss what the other holds.
    pub async fn open(broker: &Broker) -> anyhow::Result<Option<Self>> {
        let (link, queue) = (broker.connect("rejected").await?, broker.topology.rejected.clone());
        match link.declare_exclusive_queue(&format!("{queue}.lock")).await {
            Err(error) if error.is_locked() => return Ok(None),
            declared => declared?,
        }
        let waiting = link.inspect(&queue).await?.message_count();
        Ok(Some(Self { link, queue, waiting, taken: 0 }))
    }

    pub fn skip_bodies(&self) -> Result<(), Error> {
        self.link.skip_bodies()
    }

    pub async fn next(&mut self) -> Result<Option<Delivery>, Error> {
        if self.taken == self.waiting {
            return Ok(None);
        }
        self.taken += 1;
        self.link.get(&self.queue).await
    }

    pub fn remove(&self, message: &Delivery) -> Result<(), Error> {
        self.link.ack(message.tag)
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
