//! The data folder, and what is remembered in it from one run to the next.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookhaul_shared::sealing::random_bytes;
use serde::{Deserialize, Serialize};

use super::ports::Ports;

const STATE: &str = "hookhaul-dev.json";
/// Besides the state. They are overwritten and removed, so they must not be someone else's.
const OWN_NAMES: [&str; 5] = ["env", "postgres", "postgres.log", "rabbitmq", "rabbitmq.log"];

#[derive(Serialize, Deserialize)]
pub struct State {
    pub admin_key: String,
    pub encryption_key: String,
    /// Of both servers, which any user of the machine can connect to.
    pub password: String,
    pub ports: Ports,
}

pub struct Folder {
    path: PathBuf,
    pub state: State,
    _lock: File,
}

impl Folder {
    /// Takes it for this process alone.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        make_private_folder(&path)?;
        let lock = File::open(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another `hookhaul dev` is running on it"),
            locked => locked?,
        }
        let state = match fs::read(path.join(STATE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => first_state(&path)?,
            read => serde_json::from_slice(&read?).with_context(|| format!("{STATE} is damaged"))?,
        };
        let folder = Self { path, state, _lock: lock };
        folder.save()?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn save(&self) -> anyhow::Result<()> {
        Ok(write_private(&self.join(STATE), &serde_json::to_string_pretty(&self.state)?)?)
    }
}

fn first_state(path: &Path) -> anyhow::Result<State> {
    if let Some(name) = OWN_NAMES.iter().find(|name| path.join(name).symlink_metadata().is_ok()) {
        bail!("it holds a `{name}` that `hookhaul dev` did not make; give --data-dir an empty folder");
    }
    Ok(State {
        admin_key: format!("dev_{}", hex::encode(random_bytes::<16>())),
        encryption_key: STANDARD.encode(random_bytes::<32>()),
        password: format!("p{}", hex::encode(random_bytes::<12>())),
        ports: Ports::FIRST,
    })
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn remove_folder(path: &Path) -> io::Result<()> {
    if path.exists() { fs::remove_dir_all(path) } else { Ok(()) }
}

/// All of it or none, and for its owner's eyes only.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("hookhaul-draft");
    let _ = fs::remove_file(&draft);
    File::options().write(true).create_new(true).mode(0o600).open(&draft)?.write_all(text.as_bytes())?;
    fs::rename(draft, path)
}
