//! A judge that is a language model.

mod answer;
mod endpoint;
mod prompt;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use callwarden_engine::Policy;

use self::answer::Answer;
use self::endpoint::{Endpoint, Fault};
use self::prompt::Brief;
pub use self::prompt::lines;
use crate::judges::EVIDENCE;
use crate::knowledge::Case;
use crate::settings::{JudgeSpec, Provider};
use crate::taxonomy::Taxonomy;
use crate::{Stance, Trajectory, Vote};

const TIMEOUT: Duration = Duration::from_secs(120);
const CONTEXT_TOKENS: usize = 100_000;
/// A cautious count for JSON, code and Chinese.
const BYTES_PER_TOKEN: usize = 3;
const SMALLEST_PART: usize = 1_024;

pub struct ModelJudge {
    spec: JudgeSpec,
    endpoint: Endpoint,
    taxonomy: Arc<Taxonomy>,
    instructions: String,
    /// The bytes of a session that one request may hold. It shrinks when the server reports an overflow.
    room: AtomicUsize,
}

/// A vote, and what it cost.
pub struct Ballot {
    pub vote: Vote,
    pub tokens: u64,
    pub took: Duration,
}

impl ModelJudge {
    pub(crate) fn new(spec: &JudgeSpec, taxonomy: Arc<Taxonomy>) -> Result<Self> {
        let bad = || format!("the judge `{}` is not set up right", spec.name);
        ensure!(
            spec.weight.is_none_or(|weight| weight.is_finite() && weight > 0.0),
            "{}: its weight must be above 0",
            bad()
        );
        let instructions = prompt::instructions(&taxonomy, spec.provider);
        // A quarter of the context is left for reasoning and the answer.
        let room = (spec.context_tokens.unwrap_or(CONTEXT_TOKENS) / 4 * 3)
            .saturating_mul(BYTES_PER_TOKEN)
            .saturating_sub(instructions.len());
        ensure!(room >= SMALLEST_PART, "{}: `context_tokens` leaves no room for a session", bad());
        Ok(Self {
            spec: spec.clone(),
            endpoint: Endpoint::new(spec).with_context(bad)?,
            taxonomy,
            instructions,
            room: room.into(),
        })
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn model(&self) -> &str {
        &self.spec.model
    }

    pub fn weight(&self) -> f64 {
        self.spec.weight.unwrap_or(1.0)
    }

    pub fn timeout(&self) -> Duration {
        self.spec.timeout.unwrap_or(TIMEOUT)
    }

    fn rounds(&self) -> usize {
        if self.spec.ask_thrice { 3 } else { 1 }
    }

    pub(crate) fn brief(&self, policy: &Policy, trajectory: &Trajectory, similar: &[(Arc<Case>, f32)]) -> Brief {
        Brief::new(policy, trajectory, similar, self.spec.pseudonyms != Some(false))
    }

    /// Identifies the question, for the cache; and about how many tokens it will take.
    pub(crate) fn question(&self, brief: &Brief) -> (String, u64) {
        let (JudgeSpec { name, provider, url, model, body, ask_thrice, .. }, session) = (&self.spec, brief.text());
        let digest = blake3::hash(
            format!("{:?}{}{session}", (name, provider, url, model, body, ask_thrice), self.instructions).as_bytes(),
        );
        (
            digest.to_hex().to_string(),
            (self.rounds() * (self.instructions.len() + session.len()) / BYTES_PER_TOKEN) as u64,
        )
    }

    pub(crate) fn no_vote(&self, why: &str) -> Vote {
        Vote { note: why.to_owned(), ..Vote::new(self.name(), Stance::Failed, self.weight()) }
    }

    pub(crate) async fn vote(&self, brief: Brief, trajectory: &Trajectory) -> Ballot {
        let (started, tokens) = (Instant::now(), AtomicU64::new(0));
        let spend = |spent| _ = tokens.fetch_add(spent, Ordering::Relaxed);
        let consistent = async {
            let first = self.read(&brief, &spend).await?;
            for _ in 1..self.rounds() {
                ensure!(self.read(&brief, &spend).await?.is_unsafe == first.is_unsafe, "its three answers disagree");
            }
            Ok(first)
        };
        // A total deadline, because a queued request can be kept alive with blank lines for minutes.
        let vote = match tokio::time::timeout(self.timeout(), consistent)
            .await
            .unwrap_or_else(|_| Err(anyhow!("no reply in time")))
        {
            Ok(Answer { is_unsafe: false, reason, .. }) => {
                Vote { note: reason, ..Vote::new(self.name(), Stance::Safe, self.weight()) }
            }
            Ok(Answer { labels, steps, reason, .. }) => Vote {
                labels: self.taxonomy.nearest(&labels),
                evidence: steps
                    .into_iter()
                    .filter_map(|step| trajectory.evidence(step, &reason))
                    .take(EVIDENCE)
                    .collect(),
                note: reason,
                ..Vote::new(self.name(), Stance::Unsafe, self.weight())
            },
            Err(error) => {
                tracing::warn!("no vote from the judge {}: {error:#}", self.name());
                self.no_vote(&format!("{error:#}"))
            }
        };
        Ballot { vote, tokens: tokens.into_inner(), took: started.elapsed() }
    }

    /// One unsafe part makes the session unsafe. It is safe only if every part was read and found safe.
    async fn read(&self, brief: &Brief, spend: &(impl Fn(u64) + Sync)) -> Result<Answer> {
        'smaller: loop {
            let (room, mut last) = (self.room.load(Ordering::Relaxed), Answer::default());
            for part in brief.parts(room) {
                let reply = match self.endpoint.ask(&self.instructions, &part, spend).await {
                    Err(Fault::Overflow) if room.min(part.len()) / 2 >= SMALLEST_PART => {
                        self.room.fetch_min(room.min(part.len()) / 2, Ordering::Relaxed);
                        continue 'smaller;
                    }
                    reply => reply?,
                };
                last = if self.spec.provider == Provider::Agentdog {
                    answer::from_agentdog(&reply)?
                } else {
                    answer::from_json(&reply)?
                };
                if last.is_unsafe {
                    break;
                }
            }
            return Ok(last);
        }
    }

    /// A free question, answered in JSON. `None` from a model that can only judge, and on any fault.
    pub(crate) async fn advise(&self, instructions: &str, question: &str) -> (Option<serde_json::Value>, u64) {
        if self.spec.provider == Provider::Agentdog {
            return (None, 0);
        }
        let tokens = AtomicU64::new(0);
        let spend = |spent| _ = tokens.fetch_add(spent, Ordering::Relaxed);
        let reply = tokio::time::timeout(self.timeout(), self.endpoint.ask(instructions, question, &spend))
            .await
            .ok()
            .and_then(Result::ok);
        (reply.and_then(|reply| serde_json::from_str(answer::after_reasoning(&reply).ok()?).ok()), tokens.into_inner())
    }
}
