//! The `analyzer` section of the settings. `docs/reference.md` describes each key.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) judges: Vec<JudgeSpec>,
    workers: Option<NonZeroUsize>,
    /// How long a session with nothing flagged must be quiet before it is diagnosed.
    #[serde(with = "humantime_serde")]
    pub(crate) settle: Duration,
    #[serde(with = "humantime_serde")]
    pub(crate) restrict_for: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            judges: Vec::new(),
            workers: None,
            settle: Duration::from_secs(1),
            restrict_for: Duration::from_secs(24 * 3600),
        }
    }
}

impl Settings {
    /// Built-in judges need a core each, and leave half the machine to a guard beside them. Model judges mostly wait.
    pub fn workers(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.workers.map_or(if self.judges.is_empty() { cores.div_ceil(2) } else { 8 }, NonZeroUsize::get)
    }
}

/// A model behind an OpenAI-compatible endpoint.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JudgeSpec {
    pub name: String,
    /// Up to, and not including, `/chat/completions`.
    pub url: String,
    pub model: String,
    /// The name of the variable that holds the key.
    pub api_key_env: Option<String>,
    pub weight: Option<f64>,
    /// For all attempts together.
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub max_prompt_bytes: Option<usize>,
    pub pseudonyms: Option<bool>,
    /// More fields for the request, such as `temperature`. Providers disagree on them, so none is sent by default.
    #[serde(default)]
    pub body: serde_json::Map<String, serde_json::Value>,
}
