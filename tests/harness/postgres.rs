//! A PostgreSQL server of a test's own, on loopback.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::free_port;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// The system's server, if it has one, and otherwise conda-forge's.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder =
        |command: &mut Command| PathBuf::from(String::from_utf8(command.output().ok()?.stdout).ok()?.trim()).into();
    let own: Option<PathBuf> = folder(Command::new("pg_config").arg("--bindir"));
    let installed = || folder(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/tool")).arg("postgresql"));
    own.filter(|folder| folder.join("initdb").exists()).or_else(installed).unwrap()
});

/// Stopped when dropped.
pub struct Postgres {
    folder: tempfile::TempDir,
    pub port: u16,
    server: Option<Child>,
}

impl Postgres {
    pub fn start() -> Self {
        let mut own = Self { folder: tempfile::tempdir().unwrap(), port: free_port(), server: None };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(own.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let made =
            own.command("initdb").args(["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8"]).output();
        let made = made.expect("the tests need PostgreSQL, or micromamba to install it");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        own.run();
        own
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(PROGRAMS.join(program));
        command.env_clear().env("PGDATA", self.folder.path().join("data")).env("PGPORT", self.port.to_string());
        command.env("PGHOST", "127.0.0.1").env("PGUSER", "test").env("PGDATABASE", "postgres");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// Returns once it takes connections. After a kill, it cannot start until the old processes have noticed.
    pub fn run(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                let log =
                    std::fs::File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
                let mut server = self.command("postgres");
                server.args(["-h", "127.0.0.1", "-k", "", "-c", "dynamic_shared_memory_type=mmap"]);
                self.server = Some(server.stderr(log).spawn().unwrap());
            }
            std::thread::sleep(Duration::from_millis(40));
            if self.command("pg_isready").output().unwrap().status.success() {
                return;
            }
            assert!(Instant::now() < deadline, "PostgreSQL did not start: {}", self.log());
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// `kill -9`, so that the next start must recover.
    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take() {
            let _ = kill_process(Pid::from_child(&server), signal);
            let _ = server.wait();
        }
    }

    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    pub fn url_at(port: u16) -> String {
        format!("postgres://test@127.0.0.1:{port}/postgres")
    }

    /// All its data, with blobs readable.
    pub fn dump(&self) -> Vec<u8> {
        self.command("pg_dump").env("PGOPTIONS", "-c bytea_output=escape").output().unwrap().stdout
    }

    /// The rows of a query, each as its columns' text.
    pub fn query(&self, sql: &str) -> Vec<Vec<String>> {
        let output = self
            .command("psql")
            .args(["--no-psqlrc", "--no-align", "--tuples-only", "--command", sql])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout)
            .unwrap()
            .lines()
            .map(|row| row.split('|').map(str::to_owned).collect())
            .collect()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.end(Signal::QUIT);
    }
}
