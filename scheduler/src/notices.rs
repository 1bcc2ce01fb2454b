//! Sends the emails that were committed with their causes. Nothing else waits for the mail server.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::EndpointId;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::Row;
use hookhaul_shared::store::outbox::NoticeKind;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use secrecy::ExposeSecret;
use tokio::time::timeout;

use crate::chores::Progress;
use crate::metrics::METRICS;

const SEND_DEADLINE: Duration = Duration::from_secs(20);

/// Taking a notice puts it off for longer than a send can last, which keeps other schedulers from it.
const TAKE: &str = "
    WITH taken AS (
        UPDATE notices SET send_at = now() + interval '30 seconds'
        WHERE id = (SELECT id FROM notices WHERE send_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING *)
    SELECT taken.id, kind, endpoint_id, taken.created_at < now() - interval '24 hours' AS is_stale,
           e.url, e.failure_count, a.slug, recipient, coalesce(recipient = ANY(a.notification_emails), false) AS is_wanted
    FROM taken
    LEFT JOIN endpoints e ON e.id = endpoint_id
    LEFT JOIN apps a ON a.id = e.app_id AND a.deleted_at IS NULL";

const TRY_LATER: &str = "
    UPDATE notices SET send_at = now() + least(now() - created_at + interval '2 seconds', interval '5 minutes') WHERE id = $1";

pub struct Mailer {
    /// Without `SMTP_URL`, notices are dropped.
    server: Option<(AsyncSmtpTransport<Tokio1Executor>, Mailbox)>,
}

impl Mailer {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let server = settings.smtp.as_ref().map(|smtp| {
            anyhow::Ok((
                AsyncSmtpTransport::<Tokio1Executor>::from_url(smtp.url.expose_secret())?.build(),
                smtp.from.clone(),
            ))
        });
        Ok(Self { server: server.transpose()? })
    }

    pub async fn send_due(&self, context: &Context) -> anyhow::Result<Progress> {
        let notice = context.database.connection().await?.query_opt(TAKE, &[]).await?;
        let Some(notice) = notice else { return Ok(Progress::Done) };
        let sent = self.send(&notice, &context.settings).await;
        if let Err(error) = &sent {
            METRICS.emails_failed.inc();
            tracing::warn!(error = format!("{error:#}"), "cannot send an email");
        }
        let try_later = sent.is_err_and(|error| !is_refusal(&error)) && !notice.get::<_, bool>("is_stale");
        let sql = if try_later { TRY_LATER } else { "DELETE FROM notices WHERE id = $1" };
        context.database.connection().await?.execute(sql, &[&notice.get::<_, i64>("id")]).await?;
        Ok(Progress::more_if(!try_later))
    }

    async fn send(&self, notice: &Row, settings: &Settings) -> anyhow::Result<()> {
        let Some((server, from)) = self.server.as_ref().filter(|_| notice.get("is_wanted")) else { return Ok(()) };
        let (subject, body) = compose(notice, &settings.portal_name);
        let to = Mailbox::new(None, notice.get::<_, &str>("recipient").parse()?);
        let message = Message::builder()
            .from(from.clone())
            .to(to)
            .subject(subject)
            .message_id(None)
            .header(ContentType::TEXT_PLAIN);
        timeout(SEND_DEADLINE, server.send(message.body(body)?)).await??;
        METRICS.emails_sent.inc();
        Ok(())
    }
}

/// A 55x answer is about this mail. Any other failure, a wrong password too, may be mended.
fn is_refusal(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref().and_then(smtp::Error::status);
    status.is_some_and(|code| (550..560).contains(&u16::from(code)))
}

fn compose(notice: &Row, product: &str) -> (String, String) {
    let (app, url, endpoint): (&str, &str, EndpointId) =
        (notice.get("slug"), notice.get("url"), notice.get("endpoint_id"));
    // A query often holds a token, which has no place in an inbox.
    let url = url.split('?').next().unwrap_or_default();
    let (what, advice) = match notice.get("kind") {
        NoticeKind::Disabled => (
            "was disabled",
            "Its waiting deliveries are held, and new events are noted as missed.\n\
             Once the receiver works again, recover the endpoint to send them all.",
        ),
        NoticeKind::Failing => (
            "is failing",
            "A delivery to it has failed and will not be tried again.\n\
             Once the receiver works again, retry or replay what failed.\n\
             This is sent at most once a day for each endpoint.",
        ),
    };
    let failures: i32 = notice.get("failure_count");
    let subject = format!("[{product}] A webhook endpoint of {app} {what}");
    let body = format!(
        "This endpoint of {app} {what}:\n\n  {url}\n  {endpoint}\n  Failed attempts in a row: {failures}\n\n{advice}\n"
    );
    (subject, body)
}
