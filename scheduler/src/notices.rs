//! Sends the emails that were committed with their causes. Nothing else waits for the mail server.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{EndpointId, Time};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::outbox::NoticeKind;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::{row, sql};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::extension::ClientId;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use secrecy::ExposeSecret;
use tokio::time::timeout;
use url::Url;

use crate::chores::Progress;
use crate::metrics::METRICS;

const SEND_DEADLINE: Duration = Duration::from_secs(20);

row! {
    struct Notice {
        id: i64,
        kind: NoticeKind,
        endpoint_id: EndpointId,
        recipient: String,
        is_stale: bool,
        url: String,
        failure_count: i32,
        certificate_expires_at: Option<Time>,
        /// It tells of a failure, and another notice tells that the endpoint has been disabled since.
        is_superseded: bool,
        /// None if the recipient is no longer to be told.
        app_slug: Option<String>,
    }
}

/// Taking a notice puts it off for longer than a send can last, which keeps other schedulers from it.
const TAKE: Statement<Notice> = sql!(Notice => "
    WITH taken AS (
        UPDATE notices SET send_at = now() + interval '30 seconds'
        WHERE id = (SELECT id FROM notices WHERE send_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING id, kind, endpoint_id, recipient, created_at)
    SELECT taken.id, kind, endpoint_id, recipient, created_at < now() - interval '24 hours' AS is_stale,
           coalesce(e.spec ->> 'url', '') AS url, coalesce(e.failure_count, 0) AS failure_count,
           (SELECT expires_at FROM client_certificates WHERE endpoint_id = e.id) AS certificate_expires_at,
           kind = 'failing' AND EXISTS (SELECT FROM endpoints WHERE id = e.id AND auto_disabled_at IS NOT NULL) AS is_superseded,
           (SELECT slug FROM apps JOIN app_specs ON app_id = id
            WHERE id = e.app_id AND deleted_at IS NULL AND spec -> 'failure_notification_emails' ? recipient) AS app_slug
    FROM taken LEFT JOIN endpoint_states e ON e.id = endpoint_id");

const TRY_LATER: Statement<NoColumns> = sql!("
    UPDATE notices SET send_at = now() + least(now() - created_at + interval '2 seconds', interval '5 minutes') WHERE id = $1");

pub struct Mailer {
    /// Without `SMTP_URL`, notices are dropped.
    server: Option<(AsyncSmtpTransport<Tokio1Executor>, Mailbox)>,
}

impl Mailer {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let server = settings.smtp.as_ref().map(|smtp| {
            let mut server = AsyncSmtpTransport::<Tokio1Executor>::from_url(smtp.url.expose_secret())?;
            // Relays refuse the library's `[127.0.0.1]`. A path in the URL is the name to greet with.
            if Url::parse(smtp.url.expose_secret())?.path().len() <= 1 {
                server = server.hello_name(ClientId::Domain(smtp.from.email.domain().to_owned()));
            }
            anyhow::Ok((server.build(), smtp.from.clone()))
        });
        Ok(Self { server: server.transpose()? })
    }

    pub async fn send_due(&self, context: &Context) -> anyhow::Result<Progress> {
        let notice = context.database.query_opt(TAKE, &[]).await?;
        let Some(notice) = notice else { return Ok(Progress::Done) };
        let sent = self.send(&notice, &context.settings).await;
        if let Err(error) = &sent {
            METRICS.emails_failed.inc();
            tracing::warn!(error = format!("{error:#}"), "cannot send an email");
        }
        // Even a 550 may be about a quota or a blocked sender, which pass, so no answer is taken as final.
        let try_later = sent.is_err() && !notice.is_stale;
        let sql = if try_later { TRY_LATER } else { sql!("DELETE FROM notices WHERE id = $1") };
        context.database.execute(sql, &[&notice.id]).await?;
        Ok(Progress::more_if(!try_later))
    }

    async fn send(&self, notice: &Notice, settings: &Settings) -> anyhow::Result<()> {
        let (Some((server, from)), Some(app), false) = (&self.server, &notice.app_slug, notice.is_superseded) else {
            return Ok(());
        };
        let (subject, body) = compose(notice, app, settings);
        let to = Mailbox::new(None, notice.recipient.parse()?);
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

fn compose(notice: &Notice, app: &str, settings: &Settings) -> (String, String) {
    let (product, url, endpoint) = (&settings.portal_name, without_query(&notice.url), notice.endpoint_id);
    let (what, advice) = match notice.kind {
        NoticeKind::CertificateExpiring => (
            "needs a new client certificate",
            "Once the certificate has expired, the receiver will refuse every request.\n\
             Have a new one issued, and give it in the endpoint's TLS settings.",
        ),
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
    let fact = match notice.certificate_expires_at.filter(|_| notice.kind == NoticeKind::CertificateExpiring) {
        Some(at) => format!("Its certificate expires: {}", at.format("%F %R UTC")),
        None => format!("Failed attempts in a row: {}", notice.failure_count),
    };
    let subject = format!("[{product}] A webhook endpoint of {app} {what}");
    let page = format!("{}/portal/apps/{app}/endpoints/{endpoint}", settings.public_base(settings.listen));
    let body = format!("This endpoint of {app} {what}:\n\n  {url}\n  {endpoint}\n  {fact}\n\n{advice}\n\n{page}\n");
    (subject, body)
}
