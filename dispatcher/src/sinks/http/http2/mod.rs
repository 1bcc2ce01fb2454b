//! HTTP/2, for endpoints that ask for it. As in HTTP/1.1, the status settles the attempt whatever follows it.

mod link;
mod links;

use bytes::Bytes;
use h2::{Reason, RecvStream};
use http::header::{ACCEPT, CONTENT_LENGTH};
use http::{HeaderValue, Request, Uri};
use tokio::time::{Instant, timeout_at};

use self::link::Link;
pub use self::links::{Links, Way};
use super::answer::{self, BODY_WAIT};
use super::capture::KeptBody;
use super::failure::{Deadline, Failure, Unanswered};
use super::head::Head;
use crate::sinks::{Message, Receipt};

pub async fn post(link: &Link, uri: &Uri, message: &Message, deadline: Deadline) -> Result<Receipt, Unanswered> {
    let failed = |failure| Unanswered { failure, unread: false };
    let request = request(uri, message).map_err(|error| failed(Failure::connection(error)))?;
    let answer = deadline.limit("", async { Ok(exchange(link, request, message.body.clone()).await) }).await;
    // Silence may mean that the connection is dead, which nothing else would show for minutes.
    let (answer, mut body) = answer.inspect_err(|_| link.retire()).map_err(failed)??.into_parts();

    let (settled_at, head) = (Instant::now(), Head::of_http2(&answer));
    let mut kept = KeptBody::new(head.compressed);
    let _ = timeout_at(deadline.at.min(settled_at + BODY_WAIT), read_start(&mut body, &mut kept)).await;
    Ok(answer::receipt(&head, kept, settled_at))
}

fn request(uri: &Uri, message: &Message) -> http::Result<Request<()>> {
    let request = Request::builder().method(&message.method).uri(uri);
    let request = message.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let mut request = request.header(CONTENT_LENGTH, message.body.len()).body(())?;
    request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    Ok(request)
}

async fn exchange(link: &Link, request: Request<()>, body: Bytes) -> Result<http::Response<RecvStream>, Unanswered> {
    let unanswered = |error: h2::Error, unread| {
        if error.is_go_away() || error.is_io() {
            link.retire();
        }
        Unanswered { failure: Failure::in_http2(&error), unread }
    };
    let opened = link.sender.clone().ready().await.and_then(|mut sender| sender.send_request(request, false));
    let (answer, mut stream) = opened.map_err(|error| unanswered(error, true))?;
    let unread_before = Instant::now() + link.time_to_hear_of_close;
    // If this fails the stream has ended, and the answer says how.
    let _ = stream.send_data(body, true);
    answer.await.map_err(|error| {
        let unread = match error.reason() {
            Some(Reason::REFUSED_STREAM) => true,
            Some(Reason::NO_ERROR) => error.is_go_away(),
            _ => error.is_io() && Instant::now() < unread_before,
        };
        unanswered(error, unread)
    })
}

/// It asks for no more than the stream's first window of 64 KiB. Dropping the stream cancels the rest.
async fn read_start(body: &mut RecvStream, kept: &mut KeptBody) {
    while !kept.is_full()
        && let Some(Ok(bytes)) = body.data().await
    {
        kept.add(&bytes);
    }
}
