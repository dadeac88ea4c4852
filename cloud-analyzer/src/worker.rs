//! Takes jobs from the queue, has the committee diagnose them, and contains what it must.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use callwarden_runtime::telemetry::{self, Span};
use callwarden_runtime::{millis, now};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Link, SpanBuilder, TraceContextExt};
use tokio_util::sync::CancellationToken;

use crate::committee::Findings;
use crate::judges::ModelJudge;
use crate::store::{Job, Outcome};
use crate::{Analyzer, Trajectory, committee, fleet, judges, metrics, restriction};

/// Beyond the judges' own deadlines.
const LEASE: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(1);
const LINKS: usize = 64;
/// A busy session rests this many times as long as its replay took, so that a long one cannot hog a worker.
const REST: u32 = 4;

/// After `stop`, it finishes the job in hand.
pub async fn run(analyzer: Arc<Analyzer>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let queued = analyzer.queued.notified();
        let pause = work(&analyzer).await.unwrap_or_else(|error| {
            tracing::error!("a diagnosis failed, and will be tried again: {error:#}");
            IDLE
        });
        if !pause.is_zero() {
            stop.run_until_cancelled(tokio::time::timeout(pause.min(IDLE), queued)).await;
        }
    }
}

/// Does one job. Returns how long there will be nothing to do.
async fn work(analyzer: &Arc<Analyzer>) -> Result<Duration> {
    let store = &analyzer.store;
    let lease = LEASE + analyzer.committee.models.iter().map(ModelJudge::timeout).max().unwrap_or_default();
    let Some(job) = store.claim(&analyzer.replica, now(), now().saturating_add(millis(lease))).await? else {
        return Ok(store.next_due().await?.map_or(IDLE, |due| Duration::from_millis(due.saturating_sub(now()).max(1))));
    };
    let (started, started_at) = (Instant::now(), SystemTime::now());
    let (track, history) =
        (analyzer.latest().track(&job.labels).clone(), store.history(&job.guard, &job.session).await?);
    let (own_track, session) = (track.clone(), job.session.clone());
    let (trajectory, findings) = tokio::task::spawn_blocking(move || {
        let trajectory = Trajectory::of_history(&own_track.policy, &session, history);
        let findings = Findings::of(&trajectory);
        (trajectory, findings)
    })
    .await?;
    let rest = started.elapsed() * REST;

    let mut span = span(&job, &trajectory, &findings, started_at);
    let votes = analyzer.model_votes(&track.policy, &job, &trajectory, &findings, &span.traceparent).await?;
    let is_model = |name: &str| analyzer.committee.models.iter().any(|model| model.name() == name);
    let diagnosis = committee::conclude(&analyzer.committee.knowledge.load(), &trajectory, findings, votes);
    for vote in diagnosis.votes.iter().filter(|vote| !is_model(&vote.judge)) {
        judges::span(&vote.judge, &span.traceparent).set("callwarden.judge.vote", vote.verdict.to_string());
    }
    span.set("callwarden.diagnosis.verdict", diagnosis.verdict.to_string());
    span.set("callwarden.diagnosis.contains", diagnosis.contains);
    diagnosis.labels.risk_source.iter().for_each(|label| span.set("callwarden.diagnosis.risk_source", label.clone()));

    let cited = if diagnosis.contains { diagnosis.evidence.as_slice() } else { &[] };
    let outcome = Outcome {
        restriction: restriction::after_diagnosis(&trajectory, &diagnosis, analyzer.settings.restrict_for),
        proposals: fleet::rules_against(&trajectory, cited, &job.session),
        flows: fleet::held_flows(&trajectory, &diagnosis),
        diagnosis: &diagnosis,
        terms: trajectory.search_terms(&job.session),
        traceparent: &span.traceparent,
    };
    store.finish(&job, &outcome, now(), millis(rest)).await?;
    if outcome.restriction.is_some() {
        analyzer.feed.ordered.notify_one();
    }
    metrics::diagnosed(&diagnosis);
    Ok(Duration::ZERO)
}

/// A child of the decision that the built-in judges cite first, or else of the session's latest. It links to the others.
fn span(job: &Job, trajectory: &Trajectory, findings: &Findings, started: SystemTime) -> Span {
    let cited =
        findings.votes.iter().flat_map(|vote| &vote.evidence).filter_map(|cited| trajectory.steps.get(cited.step - 1));
    let mut seen = HashSet::new();
    let decisions = cited.chain(trajectory.steps.iter().rev()).map(|step| step.traceparent.as_str());
    let mut decisions = decisions.filter(|parent| !parent.is_empty() && seen.insert(*parent)).take(LINKS);
    let parent = telemetry::checked(decisions.next().unwrap_or_default());
    Span::start(&parent, || {
        let link = |parent| Link::with_context(telemetry::context_of(parent, "").span().span_context().clone());
        let names = [("gen_ai.conversation.id", &job.session), ("callwarden.guard.id", &job.guard)];
        let attributes = names.map(|(key, name)| KeyValue::new(key, name.clone()));
        SpanBuilder::from_name("diagnose")
            .with_start_time(started)
            .with_links(decisions.map(link).collect())
            .with_attributes(attributes)
    })
}
