//! Puts refused messages in the rejected queue, each with its cause and its app.

use std::sync::Arc;

use hookhaul_shared::broker::amqp::{self, Delivery};
use hookhaul_shared::broker::{Link, Purpose, rejection};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::AppId;
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::intake::Intake;

/// The app that had the slug last, $2 seconds ago. A deleted one counts, so that what its publishers
/// still send does not go to the next. Failing that, the first to have had it since.
const OWNER: Statement<AppId> = sql!(AppId => "
    SELECT id FROM (
        SELECT id, created_at FROM apps WHERE slug = $1 AND deleted_at IS NULL
        UNION ALL
        SELECT id, created_at FROM apps WHERE slug = $1 AND deleted_at IS NOT NULL) AS holders,
    LATERAL (SELECT extract(epoch FROM now() - created_at)::float8 - $2 AS age) AS on_arrival
    ORDER BY age < 0, abs(age) LIMIT 1");

pub struct Refusals<'a> {
    intake: &'a Intake,
    shared: Mutex<Option<Arc<Link>>>,
    /// Held while a message is tried on a connection of its own.
    alone: Mutex<()>,
}

impl<'a> Refusals<'a> {
    pub fn new(intake: &'a Intake) -> Self {
        Self { intake, shared: Mutex::default(), alone: Mutex::default() }
    }

    /// Gives false for a message that cannot be published again. Any error is ours.
    pub async fn set_aside(&self, message: &Delivery, refusal: &Error, arrived: Instant) -> Result<bool> {
        if !message.is_whole {
            return Ok(false);
        }
        let (cause, owner) = (refusal.to_string(), self.owner(message, arrived).await?);
        let link = self.shared_link().await?;
        let Err(mut error) = self.publish(&link, message, &cause, owner).await else { return Ok(true) };
        self.shared.lock().await.take_if(|shared| Arc::ptr_eq(shared, &link));
        // The broker closes the channel on all that is under way, without saying which message was at fault.
        if error.is_precondition() {
            let _alone = self.alone.lock().await;
            match self.publish(&self.connect().await?, message, &cause, owner).await {
                Ok(()) => return Ok(true),
                Err(again) => error = again,
            }
        }
        if error.is_precondition() || error == amqp::Error::LongProperties {
            return Ok(false);
        }
        Err(Error::internal(format!("cannot reject: {error}")))
    }

    async fn owner(&self, message: &Delivery, arrived: Instant) -> Result<Option<AppId>> {
        let (named, slug) = (rejection::app_of(&message.properties), rejection::slug_of(&message.routing_key));
        let (None, Some(slug)) = (named, slug) else { return Ok(named) };
        let connection = self.intake.database.connection().await?;
        Ok(connection.query_opt(OWNER, &[&slug, &arrived.elapsed().as_secs_f64()]).await?)
    }

    async fn publish(
        &self,
        link: &Link,
        message: &Delivery,
        cause: &str,
        owner: Option<AppId>,
    ) -> Result<(), amqp::Error> {
        let (exchange, keep_for) = (&self.intake.broker.topology.rejected, self.intake.settings.retention);
        let properties = rejection::mark(&message.properties, cause, owner, keep_for, link.room_for_properties());
        link.publish(exchange, &message.routing_key, message.data.clone(), properties).await
    }

    async fn shared_link(&self) -> Result<Arc<Link>> {
        let mut shared = self.shared.lock().await;
        let link = match shared.take().filter(|link| link.is_open()) {
            Some(link) => link,
            None => Arc::new(self.connect().await?),
        };
        Ok(shared.insert(link).clone())
    }

    async fn connect(&self) -> Result<Link> {
        self.intake.broker.connect_for(Purpose::Intake, "rejections").await.map_err(Error::internal)
    }
}
