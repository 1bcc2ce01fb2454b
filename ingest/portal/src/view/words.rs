//! Numbers, times and outcomes, as people say them.

use chrono::Utc;
use hookhaul_shared::keywords;
use hookhaul_shared::model::Time;

use hookhaul_control::page::COUNT_UP_TO;

keywords! {
    /// What the last form did. The address holds only this word, so no link can put its own text in a page.
    Done {
        Saved = "saved",
        Created = "created",
        EndpointAdded = "endpoint_added",
        PollerAdded = "poller_added",
        TokenReplaced = "token_replaced",
        Deleted = "deleted",
        Disabled = "disabled",
        Enabled = "enabled",
        Dismissed = "dismissed",
        Rotated = "rotated",
        Retried = "retried",
        Replaying = "replaying",
        Cancelled = "cancelled",
        Erased = "erased",
        Revoked = "revoked",
    }
}

impl Done {
    pub fn words(self) -> &'static str {
        match self {
            Self::Saved => "Saved.",
            Self::Created => "Created.",
            Self::EndpointAdded => "The endpoint is added. Send it a test to see that it answers.",
            Self::PollerAdded => "The endpoint is added. From now on its events wait to be fetched.",
            Self::TokenReplaced => "The token is replaced. Give the new one to your pollers.",
            Self::Deleted => "Deleted.",
            Self::Disabled => "The endpoint is disabled.",
            Self::Enabled => "The endpoint is enabled.",
            Self::Dismissed => "Dismissed. A replay can still send those events.",
            Self::Rotated => "Rotated. Give the new one to your receivers before the old one ends.",
            Self::Retried => "The delivery is queued again. What comes of it appears below.",
            Self::Replaying => "The replay has started.",
            Self::Cancelled => "The replay is stopped. What it had already queued is still sent.",
            Self::Erased => "The payload and the answers to it are erased.",
            Self::Revoked => "Revoked. It works no longer.",
        }
    }
}

/// Operations speak of fields as the API names them.
const AS_FORMS_SAY: [(&str, &str); 17] = [
    ("filter_rules: ", "filter: "),
    ("start_date: ", "“From” "),
    ("end_date: ", "“To” "),
    ("event_name: ", "event: "),
    ("transformation.variables.", "variable "),
    ("the type `poll`", "polling"),
    ("the type `amqp`", "RabbitMQ"),
    ("the type `sqs`", "Amazon SQS"),
    ("the body format `cloudevents`", "a CloudEvents body"),
    ("client_cert_pem", "“Client certificate”"),
    ("client_key_pem", "“Client key”"),
    ("ca_pem", "“Trusted authority”"),
    ("give client_id and client_secret", "give “Client id” and “Client secret”"),
    ("set by oauth2", "set by OAuth2"),
    ("set by custom_signature.headers", "set by the custom signature"),
    (", or be null for the installation's", ", or be empty"),
    (", because HOOKHAUL_REQUIRE_HTTPS is on", ""),
];

pub fn sentence(words: &str) -> String {
    let words = AS_FORMS_SAY.iter().fold(words.to_owned(), |words, (api, form)| words.replace(api, form));
    let mut quotes = ['“', '”'].into_iter().cycle();
    let words: String = words.chars().filter_map(|next| if next == '`' { quotes.next() } else { Some(next) }).collect();
    let mut characters = words.trim_end_matches('.').chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect()
}

pub fn number(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub fn counted(count: impl Into<i64>, noun: &str) -> String {
    match (count.into(), noun) {
        (1, _) => format!("1 {noun}"),
        (count, "entry") => format!("{} entries", number(count)),
        (count, "delivery") => format!("{} deliveries", number(count)),
        (count, _) => format!("{} {noun}s", number(count)),
    }
}

pub fn counted_up_to_limit(count: i64, noun: &str) -> String {
    counted(count, noun) + if count < COUNT_UP_TO { "" } else { " or more" }
}

/// Rounds down, so that one failure in a million is not 100%.
pub fn percent(rate: f64) -> String {
    format!("{}%", (rate * 10.0).floor() / 10.0)
}

pub fn milliseconds(time: f64) -> String {
    if time < 1000.0 { format!("{time:.0} ms") } else { format!("{} s", (time / 100.0).round() / 10.0) }
}

pub fn from_now(time: Time) -> String {
    distance((time - Utc::now()).num_seconds())
}

fn distance(seconds: i64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")];
    let Some((length, unit)) = units.into_iter().find(|(length, _)| seconds.abs() >= *length) else {
        return "just now".to_owned();
    };
    let span = counted((seconds.abs() + length / 2) / length, unit);
    if seconds > 0 { format!("in {span}") } else { format!("{span} ago") }
}

/// As a `datetime-local` input holds it.
pub fn for_input(time: Time) -> String {
    time.format("%FT%R").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_say_them() {
        assert_eq!([counted(1, "delivery"), counted(1_002_003, "delivery")], ["1 delivery", "1,002,003 deliveries"]);
        assert_eq!([percent(99.9999), percent(100.0)], ["99.9%", "100%"]);
        assert_eq!([milliseconds(87.4), milliseconds(1249.0)], ["87 ms", "1.2 s"]);
        assert_eq!([-7300, 0, 299].map(distance), ["2 hours ago", "just now", "in 5 minutes"]);
    }
}
