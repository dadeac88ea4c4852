//! A server under test, in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

use crate::grants::{self, Grants};

pub type Settings = serde_json::Map<String, Json>;

/// Killed when dropped.
pub struct Server {
    child: Child,
    pub socket: PathBuf,
    pub folder: tempfile::TempDir,
}

/// Settings under which a guard spools every record.
pub fn analyzer_down() -> Settings {
    let key = callwarden_wire::Signer::new(&[1; 32]).key().to_string();
    Settings::from_iter([("analyzer".to_owned(), "nobody.sock".into()), ("policy_key".to_owned(), key.into())])
}

fn spawn(folder: &Path, command: &mut Command) -> Result<Child> {
    command.current_dir(folder).env("CALLWARDEN_HOME", folder).env("CALLWARDEN_LOG", "error");
    command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))
}

impl Server {
    /// Returns once `socket`, which is in `folder`, takes connections.
    pub fn start(folder: tempfile::TempDir, socket: &str, command: &mut Command) -> Result<Self> {
        let mut server = Self { child: spawn(folder.path(), command)?, socket: folder.path().join(socket), folder };
        server.wait().map(|()| server)
    }

    /// Kills it, and starts `command` in its place.
    pub fn restart(&mut self, command: &mut Command) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        self.child = spawn(self.folder.path(), command)?;
        self.wait()
    }

    fn wait(&mut self) -> Result<()> {
        let started = Instant::now();
        while std::os::unix::net::UnixStream::connect(&self.socket).is_err() {
            let is_starting = self.child.try_wait()?.is_none() && started.elapsed().as_secs() < 60;
            ensure!(is_starting, "no server started on {}", self.socket.display());
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// A guard with a caller for each role, and with `settings` besides.
    pub fn guard(binary: &Path, grants: Grants, mut settings: Settings) -> Result<Self> {
        let (folder, mut callers) = (tempfile::tempdir()?, Vec::new());
        for role in (0..grants::ROLES).map(grants::role).chain(["default".to_owned()]) {
            std::fs::write(folder.path().join(&role), grants::token(&role))?;
            callers.push(json!({"name": role, "role": role, "token_file": role}));
        }
        settings.insert("callers".to_owned(), callers.into());
        std::fs::write(folder.path().join("settings.yaml"), json!({"guard": settings}).to_string())?;
        std::fs::write(folder.path().join("policy.yaml"), grants.policy().to_string())?;
        Self::start(folder, "guard.sock", Command::new(binary.canonicalize()?).arg("guard"))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
