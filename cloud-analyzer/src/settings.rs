//! The `analyzer` section of the settings. `docs/reference.md` lists the keys.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use callwarden_runtime::{Home, Tier, metrics};
use serde::Deserialize;

use crate::taxonomy::Taxonomy;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A PostgreSQL URL.
    pub(crate) database: Option<String>,
    cluster_key_file: Option<PathBuf>,
    /// Where guards and operators on other machines connect, always over TLS.
    pub(crate) listen: Option<SocketAddr>,
    /// The address that they should use, if it is another.
    pub(crate) address: Option<String>,
    #[serde(with = "humantime_serde")]
    pub(crate) certificate_lifetime: Duration,
    pub(crate) retention: Retention,
    pub(crate) webhook: Option<WebhookSpec>,
    pub(crate) console: ConsoleSpec,
    pub metrics: metrics::Settings,
    pub(crate) judges: Vec<JudgeSpec>,
    /// Labels besides the built-in ones.
    pub(crate) taxonomy: Taxonomy,
    pub(crate) selection: Selection,
    /// The share of sessions with nothing flagged that model judges see.
    pub(crate) sample: f64,
    pub(crate) daily_tokens: Option<u64>,
    pub(crate) rollout: Rollout,
    workers: Option<NonZeroUsize>,
    /// How long a session with nothing flagged must be quiet before it is diagnosed.
    #[serde(with = "humantime_serde")]
    pub(crate) settle: Duration,
    #[serde(with = "humantime_serde")]
    pub(crate) restrict_for: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let (judges, taxonomy, selection, rollout) = Default::default();
        let settle = Duration::from_secs(1);
        Self {
            database: None,
            cluster_key_file: None,
            listen: None,
            address: None,
            certificate_lifetime: 30 * DAY,
            retention: Retention::default(),
            webhook: None,
            console: ConsoleSpec::default(),
            metrics: metrics::Settings::default(),
            judges,
            taxonomy,
            selection,
            sample: 0.1,
            daily_tokens: None,
            rollout,
            workers: None,
            settle,
            restrict_for: DAY,
        }
    }
}

impl Settings {
    /// Serves the console on loopback, unless `console.listen` says where.
    pub fn with_console(mut self) -> Self {
        self.console.is_wanted = true;
        self
    }

    pub fn cluster_key(&self, home: &Home) -> PathBuf {
        let own = home.state(Tier::Analyzer).join("cluster.key");
        self.cluster_key_file.as_ref().map_or(own, |file| home.path().join(file))
    }

    /// Built-in judges need a core each, and leave half the machine to a guard beside them. Model judges mostly wait.
    pub fn workers(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.workers.map_or(if self.judges.is_empty() { cores.div_ceil(2) } else { 8 }, NonZeroUsize::get)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let shares = [
            ("sample", self.sample),
            ("selection.min_score", self.selection.min_score),
            ("rollout.jump", self.rollout.jump),
        ];
        for (key, share) in shares {
            ensure!((0.0..=1.0).contains(&share), "`analyzer.{key}` must be from 0 to 1, and is {share}");
        }
        ensure!(
            (1..=100).contains(&self.rollout.canary_percent),
            "`analyzer.rollout.canary_percent` must be from 1 to 100"
        );
        ensure!(self.rollout.rule_lifetime <= 3650 * DAY, "`analyzer.rollout.rule_lifetime` may be ten years at most");
        ensure!(
            (Duration::from_secs(2)..=3650 * DAY).contains(&self.certificate_lifetime),
            "`analyzer.certificate_lifetime` must be from two seconds to ten years"
        );
        let Retention { routine, flagged, megabytes } = self.retention;
        ensure!(
            !routine.is_zero() && !flagged.is_zero() && megabytes != Some(0),
            "`analyzer.retention` cannot be 0, which would keep nothing"
        );
        Ok(())
    }
}

/// How long sessions are kept after their last diagnosis.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    #[serde(with = "humantime_serde")]
    pub routine: Duration,
    /// For those that are unsafe, disputed or labelled.
    #[serde(with = "humantime_serde")]
    pub flagged: Duration,
    /// A cap on the size of all records.
    pub megabytes: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { routine: 90 * DAY, flagged: 365 * DAY, megabytes: None }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookSpec {
    pub url: String,
    pub secret_file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ConsoleSpec {
    pub listen: Option<SocketAddr>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The address that people open, if it is another.
    pub url: Option<String>,
    /// A trace's page in a tracing system, with `{trace_id}` in it.
    pub trace_url: Option<String>,
    #[serde(skip)]
    pub is_wanted: bool,
}

/// Which model judges are seated.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Selection {
    pub min_score: f64,
    #[serde(with = "humantime_serde")]
    pub max_latency: Option<Duration>,
    /// A judge's score counts once it has voted on this many labelled cases.
    pub min_cases: u32,
    /// The fewest to seat. By default, most of them.
    pub quorum: Option<NonZeroUsize>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { min_score: 0.0, max_latency: None, min_cases: 20, quorum: None }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rollout {
    pub automatic: bool,
    /// Sessions that are not unsafe, without which a replay shows too little for an automatic rollout.
    pub min_history: u32,
    pub replay_sessions: u32,
    #[serde(with = "humantime_serde")]
    pub rule_lifetime: Duration,
    pub canary_percent: u32,
    #[serde(with = "humantime_serde")]
    pub canary_for: Duration,
    pub canary_calls: u64,
    /// The rise in the share of calls denied or rejected that rolls a canary back.
    pub jump: f64,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            automatic: false,
            min_history: 200,
            replay_sessions: 5_000,
            rule_lifetime: 30 * DAY,
            canary_percent: 10,
            canary_for: Duration::from_secs(600),
            canary_calls: 20,
            jump: 0.05,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Provider {
    /// Any server with OpenAI's chat API: vLLM, Ollama, llama.cpp.
    #[default]
    Compatible,
    Openai,
    Anthropic,
    Gemini,
    Deepseek,
    Qwen,
    /// An AgentDoG model behind such a server. It answers in text of its own.
    Agentdog,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JudgeSpec {
    pub name: String,
    #[serde(default)]
    pub provider: Provider,
    pub url: Option<String>,
    pub model: String,
    /// The name of the variable that holds the key.
    pub api_key_env: Option<String>,
    pub weight: Option<f64>,
    /// For one vote, with all its parts and attempts.
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub context_tokens: Option<usize>,
    pub max_tokens: Option<u32>,
    pub requests_per_minute: Option<NonZeroU32>,
    /// Ask three times, and count only an answer that is the same each time.
    #[serde(default)]
    pub ask_thrice: bool,
    pub pseudonyms: Option<bool>,
    /// More fields for the request.
    #[serde(default)]
    pub body: serde_json::Map<String, serde_json::Value>,
}
