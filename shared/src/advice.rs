//! What a failed attempt means, and who can mend it. It is worked out when an attempt is read, from what was kept.

/// The kind of failure that an attempt has when it got no OAuth2 token.
pub const NO_TOKEN: &str = "token server failed";
pub const SCRIPT_FAILED: &str = "transformation failed";
pub const SCRIPT_NOT_RUN: &str = "transformation not run";
pub const NOT_ACKNOWLEDGED: &str = "not acknowledged";
pub const UNROUTABLE: &str = "unroutable";
pub const BROKER_BLOCKED: &str = "broker blocked";
pub const LOGIN_REFUSED: &str = "login refused";
pub const QUEUE_MISSING: &str = "queue not found";
pub const THROTTLED: &str = "throttled";
pub const TOO_LARGE: &str = "message too large";
pub const UNFIT: &str = "message not allowed";
pub const QUEUE_FAILED: &str = "queue failed";

/// None for a success. `error` starts with the failure's kind, as in `timeout: no answer within 30 s`.
pub fn advice(http_status: Option<i32>, error: Option<&str>) -> Option<String> {
    let advice = match http_status {
        Some(200..=299) => return None,
        Some(status @ 100..) => on_answer(status),
        _ => on_failure(error?),
    };
    Some(advice.to_owned())
}

fn on_answer(status: i32) -> &'static str {
    match status {
        ..200 => {
            "The receiver tried to switch protocols instead of answering. Its owner should point the endpoint at a plain HTTP route."
        }
        300..=399 => {
            "The receiver answered with a redirect, and redirects are never followed. The endpoint's owner should change its URL to the final address."
        }
        400 | 422 => {
            "The receiver rejected the request's content or its signature. Its owner should read its answer and its log, and check that it verifies the raw body with the right secret."
        }
        401 => {
            "The receiver did not accept the credentials or the signature. The endpoint's owner should check its signing secret, its headers and any OAuth2 settings."
        }
        403 => {
            "The receiver, or a firewall in front of it, forbids this request. Its owner should let our address and credentials in, and exempt the route from CSRF and bot checks."
        }
        404 => {
            "The receiver has nothing at this path. The endpoint's owner should correct the URL, or deploy the route."
        }
        405 => {
            "The receiver does not take this method at this path. Its owner should accept POST there, or correct the URL."
        }
        406 | 415 => {
            "The receiver does not accept this content type. Its owner should have the route accept what is sent, which is usually application/json."
        }
        407 => "A proxy on the way wants a login. Whoever runs that proxy should let these requests through.",
        408 => {
            "The receiver gave up waiting for the request. If that keeps happening, its owner should allow more time for reading one."
        }
        409 => {
            "The receiver reports a conflict, often an event that it has seen before. Its owner should answer a repeat with a 2xx."
        }
        410 => {
            "The receiver says that the endpoint is gone for good, which disables it. If that is a mistake, its owner should mend the receiver and recover the endpoint."
        }
        413 => {
            "The body is larger than the receiver accepts. Its owner should raise the limit, in any proxy in front of it too."
        }
        414 | 431 => {
            "The URL or the headers are longer than the receiver accepts. Its owner should raise the limit, or remove some of the endpoint's headers."
        }
        429 => {
            "The receiver is getting more requests than it wants. The endpoint's owner can give the endpoint a rate limit, or raise the receiver's."
        }
        495 | 496 => {
            "The receiver wants a client certificate, and got none that it accepts. The endpoint's owner should give one in its TLS settings."
        }
        400..=499 => "The receiver refused the request. Its owner should find the reason in its answer or its log.",
        502 => {
            "A gateway in front of the receiver got no proper answer from it. The receiver's owner should check that the application is running."
        }
        503 => {
            "The receiver is overloaded, or down for maintenance. That often passes; if it does not, its owner should look into it."
        }
        504 => {
            "A gateway in front of the receiver gave up waiting for it. The receiver's owner should have it answer first and do its work afterwards."
        }
        500..=599 => {
            "The receiver failed while it handled the request. Its owner should look for the error in its log."
        }
        _ => {
            "The receiver answered with a status that HTTP does not define. Its owner should have it answer with a 2xx."
        }
    }
}

fn on_failure(error: &str) -> &'static str {
    let (kind, detail) = error.split_once(": ").unwrap_or((error, ""));
    let says = |words| detail.contains(words);
    match kind {
        SCRIPT_FAILED => {
            "The endpoint's transformation failed on this event, so nothing was sent. The endpoint's owner should mend the script, try it on this event in the preview, and retry."
        }
        SCRIPT_NOT_RUN => {
            "The process that runs scripts ended or could not start, so nothing was sent. If that keeps happening, it is for the operator of this service to mend."
        }
        NOT_ACKNOWLEDGED => {
            "A poll took the event, and no later poll acknowledged it in time. The poller's owner should send each cursor as the next ack, and take fewer events at once or raise the endpoint's timeout."
        }
        UNROUTABLE => {
            "No queue is bound to the exchange for this routing key, so the broker gave the message back. The broker's owner should bind one, or correct the endpoint's exchange and routing key."
        }
        BROKER_BLOCKED => {
            "The broker takes no messages while it is short of memory or disk. Its owner should free some, often by draining a queue."
        }
        LOGIN_REFUSED => {
            "The queue's service did not accept the credentials, or they do not allow sending there. The endpoint's owner should check them, their permissions, and the region or virtual host."
        }
        QUEUE_MISSING => {
            "The queue or exchange does not exist. The endpoint's owner should create it, or correct its name in the endpoint."
        }
        THROTTLED => {
            "The queue is getting more messages than it allows. The endpoint's owner can give the endpoint a rate limit, or raise the queue's quota."
        }
        TOO_LARGE => {
            "The message is larger than the queue accepts. The endpoint's owner should raise the queue's limit, or make the message smaller with a transformation, and retry."
        }
        UNFIT => {
            "The queue does not allow something in this message, which the error names. The endpoint's owner should remove it with a transformation, or correct the endpoint's headers, and retry."
        }
        QUEUE_FAILED => {
            "The queue's service did not take the message, and the error says why. The endpoint's owner should check its address, and that it is running and not full."
        }
        _ if says("the outbound proxy answered 5") => {
            "The outbound proxy could not reach the server. The endpoint's owner should check the host and port, and that the server is running."
        }
        _ if says("the outbound proxy") => {
            "The request did not get through this service's outbound proxy. That is for the operator of this service to mend."
        }
        NO_TOKEN if says(" answered 400") || says(" answered 401") || says(" answered 403") => {
            "The token server refused to give a token, so the event was not delivered. The endpoint's owner should check the client's id, secret, scope and audience, and whether the server wants them by Basic or in the body."
        }
        NO_TOKEN => {
            "The token server gave no token, so the event was not delivered. The endpoint's owner should check the token URL, and that the server is running and can be reached."
        }
        "blocked address" => {
            "The address is private or reserved, so nothing was sent. The endpoint's owner should use a public one, unless the operator of this service allows that network."
        }
        "DNS error" => {
            "The URL's host name could not be looked up. The endpoint's owner should check its spelling and its public DNS records."
        }
        "connection refused" => {
            "Nothing is listening at the URL's host and port. The receiver's owner should start it, or correct the port."
        }
        "connection failed" => {
            "The connection could not be made, or broke before an answer came. The receiver's owner should check that it is running, and that no firewall or proxy cuts requests off."
        }
        "timeout" if says(", while") || says(", during") => {
            "No connection was made in time. The receiver's owner should check the URL's host and port, and that the firewall lets us in."
        }
        "timeout" => {
            "The receiver did not answer in time. Its owner should have it answer first and do its work afterwards, or raise the endpoint's timeout."
        }
        "TLS error" if says("no cipher suite") => {
            "The receiver shares no cipher with us, or wants a client certificate. Its owner should turn on TLS 1.3, or give a certificate in the endpoint's TLS settings."
        }
        "TLS error" if says("client certificate") => {
            "The receiver wants a client certificate, and got none that it accepts. The endpoint's owner should give a valid one in its TLS settings."
        }
        "TLS error" if says("the receiver's certificate") => {
            "The receiver's certificate cannot be trusted. Its owner should serve a valid one for this host with its full chain, or give its authority in the endpoint's TLS settings."
        }
        "TLS error" => {
            "No secure connection could be agreed on. The receiver's owner should check that this port serves HTTPS for this host, with TLS 1.2 or 1.3."
        }
        "invalid response" => {
            "What answered does not speak HTTP properly. The endpoint's owner should check the URL's scheme and port."
        }
        "signing failed" if says("custom signature") => {
            "A header of the custom signature cannot hold what its template puts there. The endpoint's owner should take {body} out of it."
        }
        "signing failed" => {
            "The request could not be signed, so nothing was sent. That is for the operator of this service to mend."
        }
        _ => {
            "The event did not reach the receiver, and the error says why. The endpoint's owner should check its settings, and otherwise ask the operator of this service."
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_status_but_a_success_gets_advice() {
        for status in 100..1000 {
            assert_eq!(advice(Some(status), None).is_none(), (200..300).contains(&status), "{status}");
        }
        assert_eq!(advice(None, None), None);
    }

    #[test]
    fn each_cause_has_its_own_and_names_who_can_mend_it() {
        let causes = [
            ("timeout: no answer within 1 s", "raise the endpoint's timeout"),
            ("timeout: no answer within 1 s, while connecting", "firewall"),
            ("DNS error: no such name", "DNS records"),
            ("blocked address: 10.0.0.1", "private"),
            ("connection refused: nothing listens", "start it"),
            ("connection refused: while connecting through the outbound proxy: nothing listens", "operator"),
            ("connection failed: the outbound proxy answered 502", "endpoint's owner"),
            ("TLS error: the receiver demands a client certificate", "client certificate"),
            ("TLS error: the receiver's certificate expired", "full chain"),
            ("token server failed: https://login.test/ answered 401 (invalid_client)", "secret"),
            ("token server failed: https://login.test/ gave no answer: timeout", "token URL"),
            ("something new", "the error says why"),
        ];
        let given =
            causes.map(|(error, words)| advice(None, Some(error)).filter(|it| it.contains(words)).expect(error));
        assert_eq!(HashSet::from(given).len(), causes.len());
    }
}
