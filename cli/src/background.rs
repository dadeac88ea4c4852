//! A guard that runs in the background: `guard --detach`, `stop`, and how hooks and the proxy reach it.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use callwarden_client::Client;
use callwarden_runtime::{Home, Tier};
use rustix::process::{Pid, Signal, kill_process};

use crate::output;

const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(5);

/// How an agent's host reaches the guard.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reaching the guard")]
pub struct Connection {
    /// The guard's socket [default: the one in the home folder's settings]
    #[arg(long, env = "CALLWARDEN_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// The token that the guard knows this caller by
    #[arg(long, env = "CALLWARDEN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Start the home folder's guard in the background, if none is running
    #[arg(long)]
    start_guard: bool,
}

impl Connection {
    pub fn socket(&self, home: &Home) -> Result<PathBuf> {
        match &self.socket {
            Some(socket) => Ok(socket.clone()),
            None if home.settings().exists() => Ok(crate::serve::guard_settings(home, None)?.socket(home)),
            None => {
                Ok(std::env::var_os("CALLWARDEN_GUARD__SOCKET").map_or(home.guard_socket(), |it| home.path().join(it)))
            }
        }
    }

    pub fn client(&self, home: &Home) -> Result<Client> {
        self.connect(home, Err)
    }

    /// For a host that should outlive a guard that does not start, and deny calls until one does.
    pub fn lasting_client(&self, home: &Home) -> Result<Client> {
        self.connect(home, |error| {
            output::note(format!("warning: {error:#}"));
            Ok(())
        })
    }

    fn connect(&self, home: &Home, not_started: impl FnOnce(anyhow::Error) -> Result<()>) -> Result<Client> {
        let socket = self.socket(home)?;
        if self.start_guard && self.socket.is_none() {
            ensure_guard(home, &socket).or_else(not_started)?;
        }
        Ok(Client::new(&socket, self.token.as_deref())?)
    }
}

pub fn ensure_guard(home: &Home, socket: &Path) -> Result<()> {
    if UnixStream::connect(socket).is_ok() { Ok(()) } else { start(home, socket, &[]) }
}

/// Returns once a guard listens. Of several that start at once, one wins the home's lock, and serves them all.
pub fn start(home: &Home, socket: &Path, flags: &[OsString]) -> Result<()> {
    home.create(Tier::Guard)?;
    let path = home.path().join("guard.log");
    let log = OpenOptions::new().create(true).append(true).mode(0o600).open(&path)?;
    let known = log.metadata()?.len() as usize;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["guard", "--own-session", "--home"]).arg(home.path()).args(flags).current_dir("/");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?;
    let started = Instant::now();
    while UnixStream::connect(socket).is_err() {
        if child.try_wait()?.is_some() && home.holder(Tier::Guard).is_none() {
            let log = std::fs::read(&path)?;
            let cause = match log.get(known..).unwrap_or_default().trim_ascii() {
                [] => format!("it wrote nothing to {}, so the disk may be full", path.display()).into(),
                written => String::from_utf8_lossy(written.strip_prefix(b"error: ").unwrap_or(written)),
            };
            bail!("the guard did not start: {cause}");
        }
        ensure!(started.elapsed() < PATIENCE, "the guard did not start in time; see {}", path.display());
        std::thread::sleep(POLL);
    }
    Ok(())
}

pub fn stop(home: &Home) -> Result<ExitCode> {
    for tier in [Tier::Guard, Tier::Analyzer] {
        let Some(pid) = home.holder(tier).and_then(Pid::from_raw) else { continue };
        kill_process(pid, Signal::TERM).with_context(|| format!("cannot stop the {}", tier.name()))?;
        let started = Instant::now();
        while home.holder(tier).is_some() {
            ensure!(started.elapsed() < PATIENCE, "the {} (process {pid}) has not stopped yet", tier.name());
            std::thread::sleep(POLL);
        }
    }
    output::note(format!("Nothing runs in {} now.", home.path().display()));
    Ok(ExitCode::SUCCESS)
}
