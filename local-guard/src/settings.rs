//! The `guard` section of the settings. `docs/reference.md` describes each key.

use std::path::PathBuf;
use std::time::Duration;

use callwarden_runtime::socket::PRIVATE;
use callwarden_runtime::{Home, metrics};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) policy: Option<PathBuf>,
    socket: Option<PathBuf>,
    pub(crate) callers: Vec<CallerSpec>,
    /// The uplink socket of an analyzer in another home.
    pub(crate) analyzer: Option<PathBuf>,
    pub(crate) policy_key: Option<String>,
    /// Joins a cluster at first start, as `callwarden join` does.
    pub(crate) join: Option<Join>,
    pub metrics: metrics::Settings,
    pub(crate) spool_megabytes: u64,
    pub(crate) state_megabytes: u64,
    pub(crate) cache_megabytes: u64,
    /// For each caller.
    pub(crate) requests_per_second: u32,
    #[serde(with = "humantime_serde")]
    pub(crate) forget_sessions_after: Duration,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallerSpec {
    pub name: String,
    pub role: String,
    pub uid: Option<u32>,
    pub token_file: Option<PathBuf>,
    pub agent: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Join {
    pub address: String,
    pub token_file: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: None,
            socket: None,
            callers: Vec::new(),
            analyzer: None,
            policy_key: None,
            join: None,
            metrics: metrics::Settings::default(),
            spool_megabytes: 512,
            state_megabytes: 512,
            cache_megabytes: 32,
            requests_per_second: 250_000,
            forget_sessions_after: Duration::from_secs(30 * 24 * 3600),
        }
    }
}

impl Settings {
    /// Where agent hosts connect.
    pub fn socket(&self, home: &Home) -> PathBuf {
        self.socket.as_ref().map_or_else(|| home.guard_socket(), |path| home.path().join(path))
    }

    /// A socket that the operator placed is for other users too. The guard still admits only its `callers`.
    pub(crate) fn socket_mode(&self) -> u32 {
        if self.socket.is_some() && !self.callers.is_empty() { 0o666 } else { PRIVATE }
    }
}
