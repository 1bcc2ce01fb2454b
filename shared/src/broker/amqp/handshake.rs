//! Signs in, and agrees on the frame size and the heartbeat.

use std::time::Duration;

use amq_protocol_uri::{AMQPUri, AMQPUserInfo, SASLMechanism};
use tokio::io::{AsyncRead, AsyncWrite};

use super::error::{Error, Result};
use super::frame::{FrameReader, FrameWriter, MOST_FRAME_BYTES, Outgoing};
use super::method::{self, method};
use super::table::Table;
use super::wire::Writer;

const LEAST_FRAME_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Tuning {
    pub frame_max: usize,
    pub heartbeat: Option<Duration>,
}

/// The caller goes on to open the virtual host.
pub async fn sign_in(
    reader: &mut FrameReader<impl AsyncRead + Unpin>,
    writer: &mut FrameWriter<impl AsyncWrite + Unpin>,
    uri: &AMQPUri,
    name: &str,
) -> Result<Tuning> {
    writer.greet().await?;
    let mut say = async |method: Writer| {
        writer.write(Outgoing::of(method)?, LEAST_FRAME_BYTES).await?;
        writer.flush().await
    };
    let (mechanism, user) = (uri.query.auth_mechanism.unwrap_or_default(), &uri.authority.userinfo);
    loop {
        let asked = reader.method().await?;
        match asked.id {
            method::CONNECTION_START => {
                let start = method(method::CONNECTION_START_OK).long_string(introduction(name).0);
                say(start.short_string(mechanism.name()).long_string(proof(mechanism, user)).short_string("en_US"))
                    .await?;
            }
            method::CONNECTION_SECURE if mechanism == SASLMechanism::RabbitCrDemo => {
                say(method(method::CONNECTION_SECURE_OK).long_string(format!("My password is {}", user.password)))
                    .await?;
            }
            method::CONNECTION_TUNE => {
                let mut offer = asked.reader();
                let (_channels, frame_max, heartbeat) = (offer.u16()?, offer.u32()?, offer.u16()?);
                let frame_max = agree(frame_max, uri.query.frame_max)
                    .map_or(MOST_FRAME_BYTES, |size| (size as usize).clamp(LEAST_FRAME_BYTES, MOST_FRAME_BYTES));
                let heartbeat = agree(heartbeat, uri.query.heartbeat);
                say(method(method::CONNECTION_TUNE_OK).u16(1).u32(frame_max as u32).u16(heartbeat.unwrap_or(0)))
                    .await?;
                return Ok(Tuning {
                    frame_max,
                    heartbeat: heartbeat.map(|seconds| Duration::from_secs(seconds.into())),
                });
            }
            method::CONNECTION_CLOSE => return Err(asked.complaint()?),
            _ => return Err(Error::Malformed),
        }
    }
}

/// The lower of two wishes, where zero is no wish.
fn agree<T: Ord + Default>(theirs: T, ours: Option<T>) -> Option<T> {
    ours.into_iter().chain([theirs]).filter(|wish| *wish != T::default()).min()
}

fn introduction(name: &str) -> Table {
    let capabilities = [
        "authentication_failure_close",
        "basic.nack",
        "connection.blocked",
        "consumer_cancel_notify",
        "publisher_confirms",
    ];
    Table::default()
        .with_text("product", "Hookhaul")
        .with_text("version", crate::VERSION)
        .with_text("connection_name", name)
        .with_table("capabilities", &capabilities.into_iter().fold(Table::default(), Table::with_flag))
}

fn proof(mechanism: SASLMechanism, AMQPUserInfo { username, password }: &AMQPUserInfo) -> Vec<u8> {
    match mechanism {
        SASLMechanism::Plain => format!("\0{username}\0{password}").into(),
        SASLMechanism::AMQPlain => {
            Table::default().with_text("LOGIN", username).with_text("PASSWORD", password).0.into()
        }
        SASLMechanism::RabbitCrDemo => username.clone().into(),
        SASLMechanism::Anonymous | SASLMechanism::External => Vec::new(),
    }
}
