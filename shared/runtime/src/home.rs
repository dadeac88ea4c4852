//! The folder that holds an installation's settings, state, keys and sockets.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, fcntl_getlk};

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

#[derive(Debug, Clone, Copy)]
pub enum Tier {
    Guard,
    Analyzer,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Guard => "guard",
            Self::Analyzer => "analyzer",
        }
    }
}

impl Home {
    /// `None` stands for `~/.callwarden`.
    pub fn new(path: Option<PathBuf>) -> Result<Self> {
        let default = || std::env::home_dir().map(|home| home.join(".callwarden"));
        let path = path.or_else(default).context("there is no home folder; set CALLWARDEN_HOME")?;
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.yaml")
    }

    /// The guard's local policy, if the file exists.
    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.yaml")
    }

    /// The analyzer's public key. A guard in the same home links to the analyzer once this exists.
    pub fn policy_key(&self) -> PathBuf {
        self.0.join("policy.pub")
    }

    /// For agent hosts.
    pub fn guard_socket(&self) -> PathBuf {
        self.0.join("guard.sock")
    }

    /// For the guard's operators.
    pub fn operator_socket(&self) -> PathBuf {
        self.0.join("operator.sock")
    }

    /// For guards.
    pub fn uplink_socket(&self) -> PathBuf {
        self.0.join("uplink.sock")
    }

    /// For the analyzer's operators.
    pub fn analyzer_socket(&self) -> PathBuf {
        self.0.join("analyzer.sock")
    }

    /// A tier's own folder. It exists once the tier has run here.
    pub fn state(&self, tier: Tier) -> PathBuf {
        self.0.join(tier.name())
    }

    /// Creates the tier's folder, for its owner's eyes only.
    pub fn create(&self, tier: Tier) -> Result<PathBuf> {
        let folder = self.state(tier);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot create {}", folder.display())).map(|()| folder)
    }

    /// Locks the tier's folder until the returned file closes.
    pub fn claim(&self, tier: Tier) -> Result<File> {
        let path = self.create(tier)?.join("lock");
        let lock = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).map_err(|_| {
            anyhow!(
                "the {} is already running in {}; end it with `callwarden stop`, or set another CALLWARDEN_HOME",
                tier.name(),
                self.0.display()
            )
        })?;
        Ok(lock)
    }

    /// The id of the process that runs the tier. That process must not ask: closing the file would drop its lock.
    pub fn holder(&self, tier: Tier) -> Option<i32> {
        let lock = File::open(self.state(tier).join("lock")).ok()?;
        let held = fcntl_getlk(&lock, &Flock::from(FlockType::WriteLock)).ok()??;
        Some(held.pid?.as_raw_pid())
    }
}

/// A file that a person writes.
pub fn read_text(path: &Path) -> Result<String> {
    text_of(path, fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)
}

/// Without a byte-order mark, UTF-16 is valid UTF-8 that has a zero beside each letter.
pub fn text_of(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.with_context(|| format!("{} is in UTF-16 or another encoding; save it as UTF-8", path.display()))
}

/// Reads a key, after making it if the file does not exist. A damaged file is never replaced.
pub fn secret_file<const BYTES: usize>(path: &Path) -> Result<[u8; BYTES]> {
    if !path.exists() {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", crate::random_hex::<BYTES>()?)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        File::open(folder)?.sync_all()?;
    }
    let text = read_text(path)?;
    let bytes = hex::decode(text.trim_start_matches('\u{feff}').trim()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.with_context(|| {
        format!("{} is damaged: expected {} hex digits. Restore it from a backup", path.display(), 2 * BYTES)
    })
}

/// A token that the operator keeps in a file.
pub fn read_secret(path: &Path) -> Result<String> {
    let text = read_text(path)?;
    let token = text.trim_start_matches('\u{feff}').trim();
    anyhow::ensure!(token.len() >= 16, "the token in {} needs 16 characters or more", path.display());
    Ok(token.to_owned())
}

/// Replaces a file whole or not at all, durably, for its owner's eyes only.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
