//! Which model judges see a session: selection, sampling, the cache and the daily cap.

use std::time::Duration;

use anyhow::Result;
use callwarden_engine::Policy;
use callwarden_runtime::now;
use futures::future::try_join_all;

use crate::committee::Findings;
use crate::judges::{self, ModelJudge, SIMILAR};
use crate::knowledge::Record;
use crate::settings::Selection;
use crate::store::Job;
use crate::{Analyzer, Stance, Trajectory, Vote, metrics};

/// This share of sessions goes to every model, so that one that lost its seat can earn it back.
const AUDITION: f64 = 0.05;
/// Sampled sessions stop at this share of the daily cap. The rest is kept for flagged ones.
const SAMPLE_BUDGET: f64 = 0.8;

pub struct Seat<'a> {
    pub judge: &'a ModelJudge,
    pub record: Record,
    pub latency: Duration,
    /// Since its last vote.
    pub failures: u64,
    pub is_seated: bool,
}

fn tokens_key() -> String {
    format!("tokens on day {}", now() / (24 * 3600 * 1000))
}

fn latency_key(judge: &ModelJudge) -> String {
    format!("latency of {}", judge.name())
}

fn cost_key(judge: &ModelJudge) -> String {
    format!("tokens of {}", judge.name())
}

fn failures_key(judge: &ModelJudge) -> String {
    format!("failures of {}", judge.name())
}

/// Seats those that meet the thresholds, and then the best of the others until there is a quorum.
fn select(seats: &mut [Seat], selection: &Selection) {
    for seat in seats.iter_mut() {
        let is_accurate = seat.record.votes < selection.min_cases || seat.record.score() >= selection.min_score;
        seat.is_seated = is_accurate && selection.max_latency.is_none_or(|most| seat.latency <= most);
    }
    let quorum = selection.quorum.map_or(seats.len() / 2 + 1, std::num::NonZeroUsize::get);
    let missing = quorum.saturating_sub(seats.iter().filter(|seat| seat.is_seated).count());
    let mut others: Vec<&mut Seat> = seats.iter_mut().filter(|seat| !seat.is_seated).collect();
    others.sort_by(|a, b| b.record.score().total_cmp(&a.record.score()).then(a.latency.cmp(&b.latency)));
    others.into_iter().take(missing).for_each(|seat| seat.is_seated = true);
}

/// A number from 0 to 1 that is the same for a session each time.
fn lot(guard: &str, purpose: &str, session: &str) -> f64 {
    let [a, b, c, d, ..] = *blake3::hash(format!("{guard}/{purpose}/{session}").as_bytes()).as_bytes();
    f64::from(u32::from_le_bytes([a, b, c, d])) / (f64::from(u32::MAX) + 1.0)
}

impl Analyzer {
    pub(crate) async fn seats(&self) -> Result<Vec<Seat<'_>>> {
        let (knowledge, mut seats) = (self.committee.knowledge.load_full(), Vec::new());
        for judge in &self.committee.models {
            let latency = Duration::from_millis(self.store.counter(&latency_key(judge)).await?);
            let failures = self.store.counter(&failures_key(judge)).await?;
            seats.push(Seat { judge, record: knowledge.record(judge.name()), latency, failures, is_seated: true });
        }
        select(&mut seats, &self.settings.selection);
        Ok(seats)
    }

    pub(crate) async fn tokens_of(&self, judge: &ModelJudge) -> Result<u64> {
        self.store.counter(&cost_key(judge)).await
    }

    pub(crate) async fn tokens_today(&self) -> Result<u64> {
        self.store.counter(&tokens_key()).await
    }

    /// Counts the tokens toward today, unless that would pass `share` of the cap.
    pub(crate) async fn reserve(&self, tokens: u64, share: f64) -> Result<bool> {
        let cap = self.settings.daily_tokens.map_or(u64::MAX, |cap| (cap as f64 * share) as u64);
        self.store.add_within(&tokens_key(), tokens, cap).await
    }

    /// Puts what was really spent in place of what was reserved.
    pub(crate) async fn settle(&self, reserved: u64, spent: u64) -> Result<()> {
        self.store.add(&tokens_key(), spent.cast_signed() - reserved.cast_signed()).await
    }

    pub(crate) async fn model_votes(
        &self,
        policy: &Policy,
        Job { guard, session, .. }: &Job,
        trajectory: &Trajectory,
        findings: &Findings,
        traceparent: &str,
    ) -> Result<Vec<Vote>> {
        let is_flagged = trajectory.is_flagged() || findings.votes.iter().any(|vote| vote.verdict == Stance::Unsafe);
        if !self.committee.has_models() || (!is_flagged && lot(guard, "sample", session) >= self.settings.sample) {
            return Ok(Vec::new());
        }
        let similar = self.committee.knowledge.load().similar(&findings.features, SIMILAR);
        let (mut seats, mut votes) = (self.seats().await?, Vec::new());
        seats.retain(|seat| seat.is_seated || lot(guard, "audition", session) < AUDITION);
        for seat in &seats {
            let brief = seat.judge.brief(policy, trajectory, &similar);
            votes.push(async move {
                let (judge, (question, estimate)) = (seat.judge, seat.judge.question(&brief));
                if let Some(mut vote) = self.store.cached_vote(&question).await? {
                    // The same steps, but this session's call ids.
                    vote.evidence = vote
                        .evidence
                        .into_iter()
                        .filter_map(|cited| trajectory.evidence(cited.step, cited.note))
                        .collect();
                    return anyhow::Ok(Some(Vote { weight: judge.weight(), ..vote }));
                }
                if !self.reserve(estimate, if is_flagged { 1.0 } else { SAMPLE_BUDGET }).await? {
                    return Ok(is_flagged.then(|| judge.no_vote("today's tokens are spent")));
                }
                let mut span = judges::span(judge.name(), traceparent);
                let ballot = judge.vote(brief, trajectory).await;
                span.set("gen_ai.request.model", judge.model().to_owned());
                span.set("callwarden.judge.vote", ballot.vote.verdict.to_string());
                span.set("callwarden.judge.tokens", ballot.tokens.cast_signed());
                drop(span);
                metrics::consulted(judge.name(), ballot.took, ballot.tokens);
                self.store.add(&cost_key(judge), ballot.tokens.cast_signed()).await?;
                self.settle(estimate, ballot.tokens).await?;
                let (average, latest) = (seat.latency.as_millis() as u64, (ballot.took.as_millis() as u64).max(1));
                let has_failed = ballot.vote.verdict == Stance::Failed;
                // A quick error must not make a judge look fast.
                if !has_failed || latest > average {
                    let average = if average == 0 { latest } else { (4 * average + latest) / 5 };
                    self.store.set(&latency_key(judge), average).await?;
                }
                if has_failed {
                    self.store.add(&failures_key(judge), 1).await?;
                } else {
                    self.store.set(&failures_key(judge), 0).await?;
                    self.store.cache_vote(&question, guard, session, &ballot.vote).await?;
                }
                Ok(Some(ballot.vote))
            });
        }
        // An audition is recorded, and does not count.
        let counted = |(seat, vote): (&Seat, Option<Vote>)| {
            vote.map(|vote| Vote { weight: if seat.is_seated { vote.weight } else { 0.0 }, ..vote })
        };
        Ok(seats.iter().zip(try_join_all(votes).await?).filter_map(counted).collect())
    }
}
