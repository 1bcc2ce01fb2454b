//! A private RabbitMQ, with every port on loopback and every file in the data folder.

use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use tokio::process::Command;

use super::folder::{Folder, State, make_private_folder, remove_folder, write_private};
use super::servers::{Log, Servers};
use crate::terminal;

pub const HOW_TO_GET: &str =
    "RabbitMQ 3.10 or newer is not installed, or `rabbitmq-server` is not on PATH. Get it with one of
    sudo apt-get install rabbitmq-server
    micromamba install --channel conda-forge rabbitmq-server
    brew install rabbitmq";

pub fn url(State { password, ports, .. }: &State) -> String {
    format!("amqp://hookhaul:{password}@127.0.0.1:{}/%2f", ports.amqp)
}

/// The folder that holds `rabbitmq-server`.
pub fn installation(given: Option<&Path>) -> Option<PathBuf> {
    // What distributions put in these are wrappers that only run the system's own node.
    let on_path =
        search_path().into_iter().filter(|folder| !["/usr/sbin", "/sbin"].map(Path::new).contains(&&**folder));
    let usual = on_path.chain(["/usr/lib/rabbitmq/bin".into()]);
    let folders: Vec<_> = given.map_or_else(|| usual.collect(), |given| vec![given.to_owned()]);
    std::path::absolute(folders.iter().find(|folder| folder.join("rabbitmq-server").is_file())?).ok()
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// It takes longest to boot, so other things are done meanwhile.
pub struct Booting {
    log: Log,
    port: u16,
}

impl Booting {
    /// The broker opens its port last.
    pub async fn finish(self, servers: &mut Servers) -> anyhow::Result<()> {
        servers.until(&self.log, || TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok()).await
    }
}

pub fn start(programs: &Path, folder: &Folder, servers: &mut Servers, log: Log) -> anyhow::Result<Booting> {
    let (home, State { password, ports, .. }) = (folder.join("rabbitmq"), &folder.state);
    prepare(&home, programs)?;
    let settings = format!(
        "listeners.tcp.1 = 127.0.0.1:{}\ndistribution.listener.interface = 127.0.0.1\n\
         default_user = hookhaul\ndefault_pass = {password}\n",
        ports.amqp
    );
    write_private(&home.join("rabbitmq.conf"), &settings)?;
    write_private(&home.join("enabled_plugins"), "[].")?;

    // Its scripts call plain `erl`, which must be the one installed with them.
    let path = env::join_paths([programs.to_owned()].into_iter().chain(search_path()))?;
    let mut broker = Command::new(programs.join("rabbitmq-server"));
    broker.current_dir(&home).env_clear().env("PATH", &path).env("HOME", &home).envs([
        ("LANG", "C.UTF-8"),
        ("ERL_CRASH_DUMP_SECONDS", "0"),
        ("ERL_EPMD_ADDRESS", "127.0.0.1"),
        ("ERL_EPMD_PORT", &ports.epmd.to_string()),
        ("RABBITMQ_DIST_PORT", &ports.erlang.to_string()),
        ("RABBITMQ_NODENAME", "hookhaul@localhost"),
        ("RABBITMQ_LOGS", "-"),
        ("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"),
    ]);
    let files = [
        ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
        ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
        ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
        ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
        ("RABBITMQ_PID_FILE", "pid"),
        ("RABBITMQ_MNESIA_BASE", "data"),
        ("RABBITMQ_LOG_BASE", "log"),
    ];
    broker.envs(files.map(|(variable, name)| (variable, home.join(name))));

    // Left to itself, Erlang would start a name server that stays for good.
    let mut epmd = Command::new(which::which_in("epmd", Some(path), &home).context("Erlang's `epmd` is not on PATH")?);
    epmd.args(["-address", "127.0.0.1", "-port", &ports.epmd.to_string()]);
    servers.start(broker, "TERM", &log, Some(epmd))?;
    Ok(Booting { log, port: ports.amqp })
}

/// A queue that was young when the broker was killed never works again, and one release cannot read
/// another's files. Every accepted event is in PostgreSQL, so then the broker starts empty.
fn prepare(home: &Path, programs: &Path) -> anyhow::Result<()> {
    let (made_by, program) = (home.join("made-by"), programs.join("rabbitmq-server").canonicalize()?);
    let program = program.to_string_lossy();
    let is_same_release = fs::read_to_string(&made_by).is_ok_and(|last| last == program);
    if home.join("data").exists() && (home.join("pid").exists() || !is_same_release) {
        terminal::note("RabbitMQ was killed or replaced, so it starts empty. No accepted event is lost.");
        remove_folder(home)?;
    }
    make_private_folder(home)?;
    Ok(write_private(&made_by, &program)?)
}
