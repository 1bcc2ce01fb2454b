//! A private PostgreSQL.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{Uid, User};
use tokio::process::Command;

use super::folder::{Folder, State, make_private_folder, remove_folder, write_private};
use super::servers::{Log, Servers};

pub const HOW_TO_GET: &str =
    "PostgreSQL 15 or newer is not installed, or its `initdb` is not on PATH. Get it with one of
    sudo apt-get install postgresql
    micromamba install --channel conda-forge postgresql
    brew install postgresql@18";
const OLDEST: u32 = 15;

pub fn url(State { password, ports, .. }: &State) -> String {
    format!("postgres://hookhaul:{password}@127.0.0.1:{}/postgres", ports.postgres)
}

/// The folders that hold the server's programs: those on `PATH`, then Debian's, newest first.
pub fn installations(given: Option<&Path>) -> Vec<PathBuf> {
    let on_path = which::which_all("initdb").into_iter().flatten().filter_map(|initdb| initdb.canonicalize().ok());
    let mut debian: Vec<_> = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().collect();
    debian.sort_by_key(|version| Reverse(version.file_name()));
    let usual = on_path.filter_map(|initdb| Some(initdb.parent()?.to_owned()));
    let usual = usual.chain(debian.iter().map(|version| version.path().join("bin")));
    let folders: Vec<_> = given.map_or_else(|| usual.collect(), |given| given.canonicalize().into_iter().collect());
    folders.into_iter().filter(|folder| folder.join("initdb").is_file()).collect()
}

pub async fn start(installations: &[PathBuf], folder: &Folder, servers: &mut Servers, log: Log) -> anyhow::Result<()> {
    let home = Home::open(folder.join("postgres"))?;
    let programs = choose(installations, &home).await?;
    if !home.path.join("data").exists() {
        initialise(&programs, &home, &folder.state.password, servers, &log).await?;
    }
    // No server is alive, whatever process has the id in this file by now.
    let pid_file = home.path.join("data/postmaster.pid");
    let _ = fs::remove_file(&pid_file);

    let mut command = home.command(programs.join("postgres"));
    command.arg("-D").arg(home.as_seen.join("data")).args(["-p", &folder.state.ports.postgres.to_string()]);
    // Unlike the default kind, `mmap` leaves no shared memory behind if the server is killed.
    command.args(["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--dynamic_shared_memory_type=mmap"]);
    servers.start(command, "INT", &log, None)?;
    let is_ready = || fs::read_to_string(&pid_file).is_ok_and(|text| text.lines().any(|line| line.trim() == "ready"));
    servers.until(&log, is_ready).await
}

/// The folder that the server may write to, and the user that it runs as if we are root, which it refuses to be.
struct Home {
    path: PathBuf,
    user: Option<(u32, u32)>,
    /// The same folder, by a path that this user can follow.
    as_seen: PathBuf,
    _handle: File,
}

impl Home {
    fn open(path: PathBuf) -> anyhow::Result<Self> {
        make_private_folder(&path)?;
        let handle = File::open(&path)?;
        if !Uid::effective().is_root() {
            return Ok(Self { as_seen: path.clone(), path, user: None, _handle: handle });
        }
        if handle.metadata()?.uid() == 0 {
            let nobody = User::from_name("nobody")?.context("there is no user `nobody` for PostgreSQL to run as")?;
            lchown(&path, Some(nobody.uid.as_raw()), Some(nobody.gid.as_raw()))?;
        }
        // That user may be unable to enter the folders above, such as /root. On Linux an inherited
        // descriptor leads straight here, so their permissions can stay as they are.
        fcntl(&handle, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let shortcut = Some(PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()))).filter(|it| it.exists());
        let owner = handle.metadata()?;
        let as_seen = shortcut.unwrap_or_else(|| path.clone());
        Ok(Self { path, user: Some((owner.uid(), owner.gid())), as_seen, _handle: handle })
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").env_clear().env("LC_ALL", "C");
        command.envs(["PATH", "LD_LIBRARY_PATH"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        if let Some((uid, gid)) = self.user {
            command.uid(uid).gid(gid);
        }
        command
    }
}

/// The first installation that runs, and that can read the data if there is any.
async fn choose(installations: &[PathBuf], home: &Home) -> anyhow::Result<PathBuf> {
    let major = |version: &str| version.split(|c: char| !c.is_ascii_digit()).find_map(|part| part.parse::<u32>().ok());
    let of_data = fs::read_to_string(home.path.join("data/PG_VERSION")).ok().as_deref().and_then(major);
    let mut obstacles = String::new();
    for programs in installations {
        let output = home.command(programs.join("postgres")).arg("--version").output().await;
        let obstacle = match (output.map(|output| major(&String::from_utf8_lossy(&output.stdout))), of_data) {
            (Err(error), _) if home.user.is_some() => format!("cannot be run by a user other than root: {error}"),
            (Err(error), _) => format!("cannot be run: {error}"),
            (Ok(None), _) => "does not tell its version".to_owned(),
            (Ok(Some(found)), _) if found < OLDEST => {
                format!("is version {found}, and {OLDEST} is the oldest that works")
            }
            (Ok(Some(found)), Some(needed)) if found != needed => {
                format!(
                    "is version {found}, but {} was made by {needed}; remove it to start afresh",
                    home.path.display()
                )
            }
            _ => return Ok(programs.clone()),
        };
        obstacles += &format!("\n  {} {obstacle}", programs.display());
    }
    bail!("no installed PostgreSQL will do:{obstacles}")
}

/// The data gets its name only when it is complete, so an interrupted first run leaves none.
async fn initialise(
    programs: &Path,
    home: &Home,
    password: &str,
    servers: &mut Servers,
    log: &Log,
) -> anyhow::Result<()> {
    let (draft, password_file) = (home.path.join("draft"), home.path.join("password"));
    remove_folder(&draft)?;
    write_private(&password_file, password)?;
    home.user.map_or(Ok(()), |(uid, gid)| lchown(&password_file, Some(uid), Some(gid)))?;
    let mut command = home.command(programs.join("initdb"));
    command.args(["--username=hookhaul", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]);
    command.arg("--pwfile").arg(home.as_seen.join("password")).arg(home.as_seen.join("draft"));
    servers.run(command, log).await?;
    fs::remove_file(password_file)?;
    Ok(fs::rename(draft, home.path.join("data"))?)
}
