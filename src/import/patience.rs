//! Calls that outwait a rate limit or a short outage. All that an import asks can be asked twice.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, StatusCode};
use tokio::time::sleep;

use crate::client::{Answer, Client};

const MOST_FAILURES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A 429 is waited out however often it comes.
pub async fn send(client: &Client, method: Method, path: &str, body: Bytes) -> anyhow::Result<Answer> {
    let (mut failures, mut pause) = (0, FIRST_PAUSE);
    loop {
        let answer = client.send(method.clone(), path, body.clone()).await;
        let status = answer.as_ref().ok().map(|answer| answer.status);
        match status {
            Some(StatusCode::TOO_MANY_REQUESTS) => {}
            Some(status) if !status.is_server_error() || status == StatusCode::NOT_IMPLEMENTED => return answer,
            _ if failures == MOST_FAILURES => return answer,
            _ => failures += 1,
        }
        let asked = answer.map(|answer| answer.retry_after).unwrap_or_default();
        sleep(pause.max(asked)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
