//! Child processes that never outlive us.
//!
//! Each has a watchdog: a shell that waits for its input to close, and then stops the process. The
//! kernel closes that pipe however we end, `kill -9` included, so there is only one way to stop.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::future::{join_all, select_all};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use crate::terminal::{self, printable};

/// Asks with the signal, waits up to 20 s, then kills what is left of the process group.
const WATCHDOG: &str = r#"read -r _; kill -s "$1" "$2"; n=0
while [ $((n += 1)) -le 200 ] && kill -0 "$2"; do sleep 0.1; done; kill -s KILL -- "-$2""#;
const LONGEST_WAIT: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(50);
const LOG_LINES_SHOWN: usize = 15;

/// A server's log, and with it the proof that no earlier server is alive: the file is locked, and
/// every process that inherits it as its output holds the lock. A process id could prove no such thing.
pub struct Log {
    server: &'static str,
    path: PathBuf,
    file: File,
}

impl Log {
    pub async fn take_over(server: &'static str, path: PathBuf) -> anyhow::Result<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(&path)?;
        let (began, mut said) = (Instant::now(), false);
        while let Err(error) = file.try_lock() {
            ensure!(matches!(error, TryLockError::WouldBlock), error);
            ensure!(began.elapsed() < LONGEST_WAIT, "stop the {server} that still writes to {}", path.display());
            if !std::mem::replace(&mut said, true) {
                terminal::note(format!("Waiting for the last run's {server} to stop"));
            }
            sleep(PAUSE).await;
        }
        file.set_len(0)?;
        Ok(Self { server, path, file })
    }
}

struct Server {
    name: &'static str,
    log: PathBuf,
    process: Child,
    companion: Option<Child>,
    watchdog: Child,
}

impl Server {
    fn failure(&self, what: String) -> anyhow::Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).map(printable).collect();
        let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n  ");
        anyhow!("{} {what}. The end of {}:\n  {last}", self.name, self.log.display())
    }

    async fn ended(&mut self) -> anyhow::Error {
        let status = self.process.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        self.failure(format!("stopped by itself ({status})"))
    }

    async fn stop(mut self) {
        // Waiting for the watchdog closes its input.
        let _ = tokio::join!(self.watchdog.wait(), self.process.wait());
        if let Some(mut companion) = self.companion {
            let _ = companion.kill().await;
        }
    }
}

#[derive(Default)]
pub struct Servers(Vec<Server>);

impl Servers {
    /// `signal` is the name of the one that stops it cleanly. The `companion` is killed once it has stopped.
    pub fn start(
        &mut self,
        mut command: Command,
        signal: &str,
        log: &Log,
        companion: Option<Command>,
    ) -> anyhow::Result<()> {
        // In groups of their own they miss a Ctrl-C, and so stay up while the roles drain.
        command.process_group(0).stdin(Stdio::null()).stdout(log.file.try_clone()?).stderr(log.file.try_clone()?);
        let process = spawn(&mut command)?;
        let pid = process.id().context("a new process has no id")?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "watchdog", signal, &pid.to_string()]).process_group(0).stdin(Stdio::piped());
        let watchdog = spawn(watchdog.stdout(Stdio::null()).stderr(Stdio::null()))?;
        let server =
            self.0.push_mut(Server { name: log.server, log: log.path.clone(), process, companion: None, watchdog });
        if let Some(mut companion) = companion {
            companion.process_group(pid.try_into()?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            server.companion = Some(spawn(&mut companion)?);
        }
        Ok(())
    }

    /// For a program that does its work and ends.
    pub async fn run(&mut self, command: Command, log: &Log) -> anyhow::Result<()> {
        self.start(command, "TERM", log, None)?;
        let last = self.0.len() - 1;
        let status: ExitStatus = self.0[last].process.wait().await?;
        ensure!(status.success(), self.0[last].failure(format!("could not be set up ({status})")));
        self.0.remove(last).stop().await;
        Ok(())
    }

    /// Waits for the server of this log, and fails if any server stops meanwhile.
    pub async fn until(&mut self, log: &Log, is_ready: impl Fn() -> bool) -> anyhow::Result<()> {
        let began = Instant::now();
        while !is_ready() {
            ensure!(began.elapsed() < LONGEST_WAIT, "{} did not start in time; see {}", log.server, log.path.display());
            tokio::select! {
                error = self.one_ended() => bail!(error),
                () = sleep(PAUSE) => {}
            }
        }
        Ok(())
    }

    /// At least one has been started.
    pub async fn one_ended(&mut self) -> anyhow::Error {
        select_all(self.0.iter_mut().map(|server| Box::pin(server.ended()))).await.0
    }

    pub async fn stop(self) {
        join_all(self.0.into_iter().map(Server::stop)).await;
    }
}

fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    command.spawn().with_context(|| format!("cannot run {}", command.as_std().get_program().display()))
}
