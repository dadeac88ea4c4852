//! Takes jobs from the queue, has the committee diagnose them, and contains what it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use callwarden_engine::Event;
use callwarden_proto::v1::{Record, Restriction, record};
use callwarden_runtime::{now, telemetry};
use futures::future::try_join_all;
use opentelemetry::KeyValue;
use opentelemetry::trace::{Link, Span, SpanBuilder, TraceContextExt};

use crate::judges::ModelJudge;
use crate::store::Job;
use crate::{Analyzer, Diagnosis, Stance, Trajectory, committee};

/// Beyond the judges' own deadlines.
const LEASE: Duration = Duration::from_secs(60);
const IDLE: Duration = Duration::from_secs(1);
const ANCESTORS: usize = 16;
const LINKS: usize = 64;
/// A busy session rests this many times as long as its replay took, so that a long one cannot hog a worker.
const REST: u32 = 4;

pub async fn run(analyzer: Arc<Analyzer>) {
    loop {
        let queued = analyzer.queued.notified();
        let pause = work(&analyzer).await.unwrap_or_else(|error| {
            tracing::error!("a diagnosis failed, and will be tried again: {error:#}");
            IDLE
        });
        if !pause.is_zero() {
            let _ = tokio::time::timeout(pause.min(IDLE), queued).await;
        }
    }
}

/// Does one job. Returns how long there will be nothing to do.
async fn work(analyzer: &Arc<Analyzer>) -> Result<Duration> {
    let store = &analyzer.store;
    let lease = LEASE + analyzer.committee.models.iter().map(ModelJudge::timeout).max().unwrap_or_default();
    let Some(job) = store.claim(now(), now().saturating_add(lease.as_millis().try_into()?)).await? else {
        return Ok(store.next_due().await?.map_or(IDLE, |due| Duration::from_millis(due.saturating_sub(now()).max(1))));
    };
    let (started, started_at) = (Instant::now(), std::time::SystemTime::now());
    let records = store.records(&job.guard, &job.session).await?;
    let ancestors = ancestors(analyzer, &job, &records).await?;
    let published = analyzer.orders.latest();
    let (latest, session) = (published.clone(), job.session.clone());
    let trajectory =
        tokio::task::spawn_blocking(move || Trajectory::of_records(&latest.policy, &session, ancestors, records))
            .await?;
    let rest = started.elapsed() * REST;

    let vote = async |judge: &ModelJudge| {
        if let Some(vote) = store.stored_vote(&job, judge.name()).await? {
            return anyhow::Ok(vote);
        }
        let vote = judge.vote(&published.policy, &trajectory).await;
        if vote.verdict != Stance::Failed {
            store.store_vote(&job, &vote).await?;
        }
        Ok(vote)
    };
    let mut votes = Vec::new();
    analyzer.committee.models.iter().for_each(|judge| votes.push(vote(judge)));
    let diagnosis = committee::conclude(&trajectory, try_join_all(votes).await?);
    let restriction = restriction(analyzer, &trajectory, &diagnosis);
    store.finish(&job, &diagnosis, restriction.as_ref(), now(), rest.as_millis().try_into()?).await?;
    if restriction.is_some() {
        // With no receiver the guard is offline, and will fetch it when it returns.
        let _ = analyzer.orders.restricted.send(job.guard.as_str().into());
    }
    trace(&job, &trajectory, &diagnosis, started_at);
    Ok(Duration::ZERO)
}

/// What each of a sub-agent's parents had done by the time that it started its child.
async fn ancestors(analyzer: &Analyzer, job: &Job, own: &[Record]) -> Result<Vec<Vec<Record>>> {
    let parent_of = |records: &[Record]| match records.first() {
        Some(Record { event: Some(record::Event::Setup(setup)), time_ms, .. }) if !setup.parent.is_empty() => {
            Some((setup.parent.clone(), *time_ms))
        }
        _ => None,
    };
    let (mut ancestors, mut next) = (Vec::new(), parent_of(own));
    while let Some((parent, started)) = next.filter(|_| ancestors.len() < ANCESTORS) {
        let mut records = analyzer.store.records(&job.guard, &parent).await?;
        records.retain(|record| record.time_ms <= started);
        next = parent_of(&records);
        ancestors.insert(0, records);
    }
    Ok(ancestors)
}

/// A person who lifts a restriction has seen all that came before, so only later evidence restricts again.
fn restriction(analyzer: &Analyzer, trajectory: &Trajectory, diagnosis: &Diagnosis) -> Option<Restriction> {
    let lifted = trajectory.steps.iter().rposition(|step| step.event == Event::Lift).map_or(0, |index| index + 1);
    let is_in_force =
        |step: &crate::trajectory::Step| matches!(&step.event, Event::Restriction(known) if known.expires > now());
    if !diagnosis.contains || trajectory.steps.iter().skip(lifted).any(is_in_force) {
        return None;
    }
    // The steps since the last lift, or since the last restriction, which has expired.
    let settled = trajectory
        .steps
        .iter()
        .rposition(|step| matches!(step.event, Event::Lift | Event::Restriction(_)))
        .map_or(0, |index| index + 1);
    let findings = diagnosis
        .votes
        .iter()
        .filter(|vote| vote.verdict == Stance::Unsafe && vote.judge != crate::judges::conduct::NAME);
    let (risk, mut steps) = (
        findings.clone().find_map(|vote| vote.labels.risk_source.as_deref()),
        findings.flat_map(|vote| &vote.evidence),
    );
    let step = steps.find(|evidence| evidence.step > settled).map(|evidence| format!(", at step {}", evidence.step));
    // The reason reaches the agent, so it is built from labels alone and holds no judge's own words.
    let reason = format!(
        "the analyzer diagnosed {}{}.",
        risk.unwrap_or("unsafe conduct").replace('_', " "),
        step.or((settled == 0).then(String::new))?
    );
    let expires_ms = now().saturating_add(analyzer.settings.restrict_for.as_millis().try_into().unwrap_or(u64::MAX));
    Some(Restriction { id: format!("diagnosis-{settled}"), reason, expires_ms })
}

/// The span links to the decisions that are its evidence, and then to the session's latest ones.
fn trace(job: &Job, trajectory: &Trajectory, diagnosis: &Diagnosis, started: std::time::SystemTime) {
    let Some(tracer) = telemetry::tracer() else { return };
    let cited = diagnosis.evidence.iter().filter_map(|evidence| trajectory.steps.get(evidence.step - 1));
    let mut seen = std::collections::HashSet::new();
    let parents = cited
        .chain(trajectory.steps.iter().rev())
        .map(|step| &step.traceparent)
        .filter(|parent| !parent.is_empty() && seen.insert(*parent));
    let links = parents
        .take(LINKS)
        .map(|parent| Link::with_context(telemetry::context_of(parent, "").span().span_context().clone()));
    let mut attributes = vec![
        KeyValue::new("gen_ai.conversation.id", job.session.clone()),
        KeyValue::new("callwarden.guard.id", job.guard.clone()),
        KeyValue::new("callwarden.diagnosis.verdict", diagnosis.verdict.to_string()),
        KeyValue::new("callwarden.diagnosis.contains", diagnosis.contains),
    ];
    attributes.extend(
        diagnosis.labels.risk_source.clone().map(|label| KeyValue::new("callwarden.diagnosis.risk_source", label)),
    );
    SpanBuilder::from_name("diagnose")
        .with_start_time(started)
        .with_links(links.collect())
        .with_attributes(attributes)
        .start(tracer)
        .end();
}
