use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use crate::keywords;

keywords! {
    LogFormat {
        Json = "json",
        Text = "text",
    }
}

/// Logs go to standard error. Only our own crates are heard: the libraries' debug lines hold query
/// parameters and frames, and so payloads and secrets.
pub fn start_logging(level: &str, format: Option<LogFormat>) {
    let terminal = std::io::stderr().is_terminal();
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("off,hookhaul={level}")))
        .with_writer(std::io::stderr);
    // This fails only if the process has a log already, which then stays.
    let _ = match format.unwrap_or(if terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).try_init(),
        LogFormat::Text => log.with_ansi(terminal).with_target(false).try_init(),
    };
}
