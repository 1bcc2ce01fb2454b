//! A child as its parent sees it. The parent trusts it with nothing, and kills it when it takes too long.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::frames::{Parts, TIME};

/// The binary's own command that makes it such a child.
pub const COMMAND: &str = "run-scripts";
/// The engine stops a script itself, except inside a built-in function. This is for those, in processor time.
const KILLED_AFTER: Duration = Duration::from_millis(400);
/// In real time, for a child that is stuck or starved.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(10);

/// Dropping it kills the child.
pub struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    pub is_fresh: bool,
}

pub enum Setback {
    Overran,
    Lost(io::Error),
}

impl Process {
    pub fn start() -> io::Result<Self> {
        // That name is this very binary, even after an upgrade has replaced its file.
        let binary = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
        let mut command = Command::new(binary);
        // A group of its own keeps a Ctrl-C from ending it while the parent drains.
        command.arg0("hookhaul").arg(COMMAND).current_dir("/").process_group(0).kill_on_drop(true);
        // The allocator would otherwise reserve more than the child's limit.
        command.env_clear().env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self { child, input, output: BufReader::with_capacity(64 << 10, output), is_fresh: true })
    }

    /// After a setback it is of no further use.
    pub async fn ask(&mut self, request: &[u8], most_bytes: usize) -> Result<Parts, Setback> {
        let id = self.child.id();
        let exchange = async {
            self.input.write_all(request).await?;
            let length = self.output.read_u32().await? as usize;
            let mut reply =
                vec![0; Some(length).filter(|length| *length <= most_bytes).ok_or(io::ErrorKind::InvalidData)?];
            self.output.read_exact(&mut reply).await?;
            io::Result::Ok(Parts(reply.into()))
        };
        let overrun = async {
            sleep(TIME).await;
            let limit = processor_time(id).map(|used| used + KILLED_AFTER);
            while processor_time(id) <= limit {
                sleep(TIME).await;
            }
        };
        tokio::select! {
            biased;
            reply = timeout(GIVEN_UP_AFTER, exchange) => reply.unwrap_or_else(|late| Err(late.into())).map_err(Setback::Lost),
            () = overrun => Err(Setback::Overran),
        }
    }
}

#[cfg(target_os = "linux")]
fn processor_time(process: Option<u32>) -> Option<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(process?.try_into().ok()?));
    clock.and_then(|clock| clock.now()).ok().map(Into::into)
}

#[cfg(not(target_os = "linux"))]
fn processor_time(_: Option<u32>) -> Option<Duration> {
    None
}
