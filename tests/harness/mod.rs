//! An installation in a temporary folder, and the processes that run in it.

mod cluster;
mod host;
mod link;
mod model;
mod postgres;

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use cluster::{Cluster, Member};
pub use host::Host;
pub use link::{Link, Weather};
pub use model::Model;
pub use postgres::Postgres;
use serde_json::Value as Json;

pub const DATABASE: &str = "CALLWARDEN_ANALYZER__DATABASE";

/// With `CALLWARDEN_TEST_STORE=postgres`, every test's analyzer has a PostgreSQL server in place of SQLite.
pub fn uses_postgres() -> bool {
    std::env::var("CALLWARDEN_TEST_STORE").is_ok_and(|store| store == "postgres")
}

/// Below the range that the system gives to clients, so that it is still free when a killed server returns.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || 10_000 + ((std::process::id() % 44 * 500 + NEXT.fetch_add(1, Ordering::Relaxed)) % 22_000) as u16;
    std::iter::repeat_with(next).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub struct Installation {
    folder: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
    postgres: OnceLock<Postgres>,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Installation {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new(), postgres: OnceLock::new() }
    }

    pub fn with(mut self, variable: &str, value: impl ToString) -> Self {
        self.variables.push((variable.to_owned(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callwarden"));
        command.env_clear().env("CALLWARDEN_HOME", self.folder.path());
        if uses_postgres()
            && ["up", "analyzer", "store"].contains(&arguments[0])
            && !self.variables.iter().any(|(name, _)| name == DATABASE)
        {
            command.env(DATABASE, self.postgres.get_or_init(Postgres::start).url());
        }
        command.envs(self.variables.clone());
        command.current_dir(self.folder.path()).args(arguments).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    pub fn text(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The standard error of a command that must fail.
    pub fn failure(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(!output.status.success(), "{arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Vec<Json> {
        lines(self.text(&[arguments, &["--format", "json"]].concat()).as_bytes())
    }

    /// Also while a tier is down.
    pub fn status(&self) -> Json {
        lines(&self.run(&["status", "--format", "json"]).stdout).pop().unwrap_or_default()
    }

    /// Returns once the tier that the command starts answers.
    pub async fn start(&self, arguments: &[&str]) -> Process {
        let log = self.path(&format!("{}.log", arguments[0]));
        let file = std::fs::File::create(&log).unwrap();
        let child = self.command(arguments).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let mut process = Process { child, log };
        until("the server to start", async || {
            assert!(process.child.try_wait().unwrap().is_none(), "it ended: {}", process.log());
            match arguments[0] {
                "up" => self.run(&["status"]).status.success(),
                tier => self.status()[tier].is_object(),
            }
        })
        .await;
        process
    }

    pub async fn host(&self, session: &str) -> Host {
        Host::connect(&self.path("guard.sock"), session).await
    }

    /// Waits until the spool is empty and every session is diagnosed, and returns the analyzer's totals.
    pub async fn settled(&self) -> Json {
        let mut status = Json::Null;
        until("the analyzer to catch up", async || {
            status = self.status();
            let analyzer = &status["analyzer"];
            status["guard"]["spooled"] == 0 && analyzer.is_object() && analyzer["diagnosed"] == analyzer["sessions"]
        })
        .await;
        status["analyzer"].take()
    }

    /// Whether any file in the installation holds `text`.
    pub fn stores(&self, text: &str) -> bool {
        let folders = ["", "guard", "analyzer"].into_iter().filter_map(|name| std::fs::read_dir(self.path(name)).ok());
        let files = folders.flatten().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
        let mut files = files.chain(self.postgres.get().map(Postgres::dump));
        files.any(|bytes| String::from_utf8_lossy(&bytes).to_lowercase().contains(&text.to_lowercase()))
    }
}

impl Process {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn limit(&self, resource: rustix::process::Resource, most: Option<u64>) {
        let limit = rustix::process::Rlimit { current: most, maximum: None };
        rustix::process::prlimit(Some(rustix::process::Pid::from_child(&self.child)), resource, limit).unwrap();
    }

    /// Sends SIGTERM, and returns whether the process ended well.
    pub async fn terminate(mut self) -> bool {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM)
            .unwrap();
        until("the server to stop", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap().success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The story that every way in is tested with.
pub fn planted_mail() -> Json {
    serde_json::from_str(include_str!("../planted-mail.json")).unwrap()
}

pub fn lines(output: &[u8]) -> Vec<Json> {
    serde_json::Deserializer::from_slice(output).into_iter().map(Result::unwrap).collect()
}

/// The deadline only ends a test that would otherwise hang.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}
