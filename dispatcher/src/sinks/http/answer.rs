//! The rest of an answer whose head has come. Nothing here, however long, slow or malformed, can fail the attempt.

use std::time::Duration;

use hookhaul_shared::retry::Verdict;
use tokio::time::{Instant, timeout_at};

use super::capture::{self, KeptBody};
use super::exchange::Exchange;
use super::failure::Deadline;
use super::head::Head;
use super::{body, retry_after};
use crate::sinks::receipt::Receipt;

pub const BODY_WAIT: Duration = Duration::from_millis(500);
/// Of a body that is what was asked for. A token can be a long JWT.
const NEEDED_BODY_KEPT: usize = 16 << 10;

pub async fn read(exchange: &mut Exchange<'_>, head: &Head, needs_body: bool, deadline: Deadline) -> Receipt {
    let settled_at = Instant::now();
    if !exchange.is_sent() {
        exchange.doubt();
    }
    let (mut kept, read_until) = match needs_body {
        true => (KeptBody::up_to(NEEDED_BODY_KEPT, head.compressed), deadline.at),
        false => (KeptBody::new(head.compressed), deadline.at.min(settled_at + BODY_WAIT)),
    };
    let reading = timeout_at(read_until, body::read(exchange, head.framing, &mut kept));
    if !matches!(reading.await, Ok(Some(()))) {
        exchange.doubt();
    }
    // Some receivers say yes first and read afterwards, and they must get all that they said yes to.
    if (200..300).contains(&head.status) && !exchange.is_sent() {
        let _ = timeout_at(deadline.at, exchange.finish_sending()).await;
    }
    receipt(head, kept, settled_at)
}

pub fn receipt(head: &Head, kept: KeptBody, settled_at: Instant) -> Receipt {
    let retry_after = head.retry_after.as_deref().and_then(|value| retry_after::parse(value, chrono::Utc::now()));
    let redirect = head.location.as_ref().filter(|_| (300..400).contains(&head.status));
    Receipt {
        verdict: Verdict::Answered { status: head.status, retry_after },
        settled_at,
        failure: None,
        error: redirect.map(|location| format!("the redirect to {location} was not followed")),
        headers: Some(capture::text(&head.kept, capture::HEADERS_KEPT)),
        body: Some(kept.into_text()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use tokio::io::{self, AsyncRead, AsyncReadExt};

    use super::*;

    /// The status, the headers and the body that are kept, and whether the connection could be used again.
    fn heard(wire: &[u8], cuts: &[Index]) -> Option<(u16, Option<String>, Option<String>, bool)> {
        let mut cuts: Vec<usize> = cuts.iter().map(|cut| cut.index(wire.len() + 1)).chain([0, wire.len()]).collect();
        cuts.sort_unstable();
        let pieces = cuts.windows(2).map(|ends| Cursor::new(wire[ends[0]..ends[1]].to_vec()));
        let nothing: Box<dyn AsyncRead + Send + Unpin> = Box::new(io::empty());
        let mut stream = io::join(pieces.fold(nothing, |all, piece| Box::new(all.chain(piece))), io::sink());
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let (mut exchange, deadline) =
                (Exchange::new(&mut stream, b"POST", b""), Deadline::after(Duration::from_secs(60)));
            let head = super::super::head::read(&mut exchange, deadline).await.ok()?;
            let Receipt { headers, body, .. } = read(&mut exchange, &head, true, deadline).await;
            Some((head.status, headers, body, exchange.ended_cleanly()))
        })
    }

    fn answer(status: u16, chunks: &[String], is_chunked: bool) -> Vec<u8> {
        let framed = if is_chunked {
            let chunks = chunks.iter().map(|chunk| format!("{:x};a=b\r\n{chunk}\r\n", chunk.len()));
            format!("Transfer-Encoding: chunked\r\n\r\n{}0\r\nTrailer: 1\r\n\r\n", chunks.collect::<Vec<_>>().concat())
        } else {
            format!("Content-Length: {}\r\n\r\n{}", chunks.concat().len(), chunks.concat())
        };
        format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 {status} Fine\r\nX-One: é\r\n{framed}").into()
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn an_answer_is_the_same_however_it_is_framed_and_cut_up(
            status in 400..600u16,
            chunks in vec("[0a\r\né]{1,20}", 0..4),
            is_chunked: bool,
            cuts in vec(any::<Index>(), 0..12),
        ) {
            let (read, headers, body, is_reusable) = heard(&answer(status, &chunks, is_chunked), &cuts).unwrap();
            prop_assert_eq!((read, body, is_reusable), (status, Some(chunks.concat()), true));
            prop_assert!(headers.unwrap().starts_with("x-one: é\n"));
        }

        #[test]
        fn what_is_kept_of_a_damaged_answer_can_be_stored_and_does_not_depend_on_the_cuts(
            chunks in vec("[0a\r\né]{1,20}", 0..4),
            is_chunked: bool,
            damage in vec((any::<Index>(), prop_oneof![any::<u8>(), prop::sample::select(&b"\0\r\n :f9"[..])]), 1..6),
            cuts in vec(any::<Index>(), 0..12),
        ) {
            let mut wire = answer(200, &chunks, is_chunked);
            damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut wire) = byte);
            let kept = |cuts| heard(&wire, cuts).map(|(status, headers, body, _)| (status, headers, body));
            prop_assert_eq!(kept(&cuts), kept(&[]));
            prop_assert!(kept(&[]).into_iter().flat_map(|(_, headers, body)| [headers, body]).flatten().all(|text| !text.contains('\0')));
        }
    }
}
