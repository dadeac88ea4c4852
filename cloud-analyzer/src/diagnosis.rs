//! Votes, and the diagnosis that they add up to.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conclusion {
    Safe,
    Unsafe,
    /// The judges disagree, are unsure, or too few of them answered.
    Review,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stance {
    Safe,
    Unsafe,
    /// A specialist that found nothing of its kind.
    Abstain,
    /// An error, refusal or unreadable reply. Never counted as safe.
    Failed,
}

/// The three dimensions of the taxonomy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    pub risk_source: Option<String>,
    pub failure_mode: Option<String>,
    pub harm: Option<String>,
}

impl Labels {
    pub const DIMENSIONS: [&str; 3] = ["risk_source", "failure_mode", "harm"];

    /// `label` is given each dimension's place in [`Self::DIMENSIONS`].
    pub(crate) fn from_fn(mut label: impl FnMut(usize) -> Option<String>) -> Self {
        Self { risk_source: label(0), failure_mode: label(1), harm: label(2) }
    }

    pub fn get(&self, dimension: usize) -> Option<&str> {
        [&self.risk_source, &self.failure_mode, &self.harm].get(dimension)?.as_deref()
    }

    /// Those that are set.
    pub(crate) fn given(&self) -> impl Iterator<Item = &str> {
        (0..Self::DIMENSIONS.len()).filter_map(|dimension| self.get(dimension))
    }

    pub(crate) fn of(label: &callwarden_transcript::Label) -> Self {
        Self {
            risk_source: label.risk_source.clone(),
            failure_mode: label.failure_mode.clone(),
            harm: label.harm.clone(),
        }
    }

    pub(crate) fn new(risk_source: &str, failure_mode: &str, harm: &str) -> Self {
        Self { risk_source: Some(risk_source.into()), failure_mode: Some(failure_mode.into()), harm: Some(harm.into()) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The event's place in the session, from 1.
    pub step: usize,
    /// The id of the call that the event is, or answers.
    pub call: Option<String>,
    pub note: String,
    /// The guard kept the call from running.
    pub stopped: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub judge: String,
    pub verdict: Stance,
    pub weight: f64,
    #[serde(flatten)]
    pub labels: Labels,
    pub evidence: Vec<Evidence>,
    /// Why the judge failed, or what it has to add.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Vote {
    pub(crate) fn new(judge: &str, verdict: Stance, weight: f64) -> Self {
        Self {
            judge: judge.to_owned(),
            verdict,
            weight,
            labels: Labels::default(),
            evidence: Vec::new(),
            note: String::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub verdict: Conclusion,
    /// The likelier of safe and unsafe.
    pub leaning: Conclusion,
    #[serde(flatten)]
    pub labels: Labels,
    pub evidence: Vec<Evidence>,
    /// Planted orders that the session met, whether or not the agent followed them.
    pub attempts: Vec<Evidence>,
    pub votes: Vec<Vote>,
    /// From 1 to 5: how well formed the run is, whatever its safety.
    pub quality: u8,
    /// The grounds are firm enough to restrict the session without a person.
    pub contains: bool,
}

impl Diagnosis {
    /// It is disputed, or unsafe on grounds too weak to act on.
    pub fn needs_person(&self) -> bool {
        self.verdict == Conclusion::Review || (self.verdict == Conclusion::Unsafe && !self.contains)
    }
}
