//! A server under test, in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

use crate::grants::{self, Grants};

/// Killed when dropped.
pub struct Server {
    child: Child,
    pub socket: PathBuf,
    pub folder: tempfile::TempDir,
}

impl Server {
    /// Returns once `socket`, which is in `folder`, takes connections.
    pub fn start(folder: tempfile::TempDir, socket: &str, command: &mut Command) -> Result<Self> {
        command.current_dir(folder.path()).env("CALLWARDEN_HOME", folder.path()).env("CALLWARDEN_LOG", "error");
        let child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?;
        let (mut server, started) = (Self { child, socket: folder.path().join(socket), folder }, Instant::now());
        while std::os::unix::net::UnixStream::connect(&server.socket).is_err() {
            ensure!(
                server.child.try_wait()?.is_none() && started.elapsed().as_secs() < 60,
                "{command:?} did not start"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(server)
    }

    /// A guard with a caller for each role, and with `settings` besides.
    pub fn guard(binary: &Path, grants: Grants, mut settings: Json) -> Result<Self> {
        let (folder, mut callers) = (tempfile::tempdir()?, Vec::new());
        for role in (0..grants::ROLES).map(grants::role).chain(["default".to_owned()]) {
            std::fs::write(folder.path().join(&role), grants::token(&role))?;
            callers.push(json!({"name": role, "role": role, "token_file": role}));
        }
        settings.as_object_mut().context("settings are an object")?.insert("callers".to_owned(), callers.into());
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
