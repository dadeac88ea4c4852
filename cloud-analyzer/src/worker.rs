//! Takes jobs from the queue, has the committee diagnose them, and contains what it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use callwarden_runtime::{now, telemetry};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Link, Span, SpanBuilder, TraceContextExt};

use crate::committee::Findings;
use crate::judges::ModelJudge;
use crate::store::{Job, Outcome};
use crate::{Analyzer, Diagnosis, Trajectory, committee, fleet, restriction};

/// Beyond the judges' own deadlines.
const LEASE: Duration = Duration::from_secs(60);
const IDLE: Duration = Duration::from_secs(1);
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
    let (published, history) = (analyzer.orders.latest(), store.history(&job.guard, &job.session).await?);
    let (latest, session) = (published.clone(), job.session.clone());
    let (trajectory, findings) = tokio::task::spawn_blocking(move || {
        let trajectory = Trajectory::of_history(&latest.policy, &session, history);
        let findings = Findings::of(&trajectory);
        (trajectory, findings)
    })
    .await?;
    let rest = started.elapsed() * REST;

    let votes = analyzer.model_votes(&published.policy, &job.guard, &job.session, &trajectory, &findings).await?;
    let diagnosis = committee::conclude(&analyzer.committee.knowledge.load(), &trajectory, findings, votes);
    let outcome = Outcome {
        restriction: restriction::after_diagnosis(&trajectory, &diagnosis, analyzer.settings.restrict_for),
        proposals: if diagnosis.contains {
            fleet::rules_against(&trajectory, &diagnosis.evidence, &job.session)
        } else {
            Vec::new()
        },
        flows: fleet::held_flows(&trajectory, &diagnosis),
        diagnosis: &diagnosis,
    };
    store.finish(&job, &outcome, now(), rest.as_millis().try_into()?).await?;
    if outcome.restriction.is_some() {
        analyzer.orders.announce_restriction(&job.guard);
    }
    trace(&job, &trajectory, &diagnosis, started_at);
    Ok(Duration::ZERO)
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
