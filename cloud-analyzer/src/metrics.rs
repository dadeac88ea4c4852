//! The analyzer's metrics. `docs/telemetry.md` lists them. Counters are each replica's own, and gauges the cluster's.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use callwarden_proto::v1::Member;
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_runtime::metrics::meter;
use callwarden_runtime::now;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram};

use crate::{Analyzer, Diagnosis, Stance};

struct Instruments {
    records: Counter<u64>,
    decisions: Counter<u64>,
    diagnoses: Counter<u64>,
    disagreements: Counter<u64>,
    votes: Counter<u64>,
    tokens: Counter<u64>,
    latency: Histogram<f64>,
}

static ALL: LazyLock<Instruments> = LazyLock::new(|| {
    let meter = meter();
    let counter =
        |name: &'static str, description: &'static str| meter.u64_counter(name).with_description(description).build();
    let latency =
        meter.f64_histogram("callwarden.judge.duration").with_unit("s").with_description("Time for a model's vote");
    Instruments {
        records: counter("callwarden.ingest.records", "Records stored, delivered again, or reported as shed"),
        decisions: counter("callwarden.fleet.decisions", "Decisions that guards delivered"),
        diagnoses: counter("callwarden.diagnoses", "Diagnoses"),
        disagreements: counter("callwarden.judge.disagreements", "Diagnoses with both a safe and an unsafe vote"),
        votes: counter("callwarden.judge.votes", "Votes"),
        tokens: counter("callwarden.judge.tokens", "Tokens that model judges spent"),
        latency: latency.with_boundaries(vec![0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0]).build(),
    }
});

fn named(key: &'static str, value: &str) -> KeyValue {
    KeyValue::new(key, value.to_owned())
}

pub fn ingested(stored: u64, duplicates: u64, shed: u64) {
    for (outcome, count) in [("stored", stored), ("duplicate", duplicates), ("shed", shed)] {
        ALL.records.add(count, &[KeyValue::new("outcome", outcome)]);
    }
}

pub fn decided(verdict: &str, rule: &str, calls: u64) {
    if calls > 0 {
        ALL.decisions.add(calls, &[named("verdict", verdict), named("rule", rule)]);
    }
}

pub fn consulted(judge: &str, took: Duration, tokens: u64) {
    ALL.latency.record(took.as_secs_f64(), &[named("judge", judge)]);
    ALL.tokens.add(tokens, &[named("judge", judge)]);
}

pub fn diagnosed(diagnosis: &Diagnosis) {
    ALL.diagnoses.add(1, &[named("verdict", &diagnosis.verdict.to_string())]);
    let has = |stance| diagnosis.votes.iter().any(|vote| vote.verdict == stance);
    ALL.disagreements.add(u64::from(has(Stance::Safe) && has(Stance::Unsafe)), &[]);
    for vote in &diagnosis.votes {
        ALL.votes.add(1, &[named("judge", &vote.judge), named("vote", &vote.verdict.to_string())]);
    }
}

fn set(name: &'static str, description: &'static str, value: u64, attributes: &[KeyValue]) {
    meter().u64_gauge(name).with_description(description).build().record(value, attributes);
}

/// Sets the gauges, and starts the counters that an alert must see rise from zero.
pub async fn gather(analyzer: &Analyzer) -> Result<()> {
    ingested(0, 0, 0);
    ["safe", "unsafe", "review"].into_iter().for_each(|verdict| ALL.diagnoses.add(0, &[named("verdict", verdict)]));
    let outcome = read(analyzer).await;
    set("callwarden.store.down", "1 while this replica cannot read the store", outcome.is_err().into(), &[]);
    outcome
}

async fn read(analyzer: &Analyzer) -> Result<()> {
    let (store, published, time) = (&analyzer.store, analyzer.latest(), now());
    let (totals, guards) = (store.totals().await?, analyzer.members(Default::default()).await?);
    let count = |holds: &dyn Fn(&Member) -> bool| guards.iter().filter(|guard| holds(guard)).count() as u64;
    for state in ["online", "offline", "revoked"] {
        set("callwarden.fleet.guards", "Guards", count(&|guard| guard.state == state), &[named("state", state)]);
    }
    let online = |holds: fn(&Member) -> bool| count(&|guard| guard.state == "online" && holds(guard));
    let age = |since: u64| if since == 0 { 0 } else { time.saturating_sub(since) / 1_000 };
    let backlog = guards.iter().filter(|guard| guard.state == "online").map(|guard| guard.spooled).sum();
    for (name, description, value) in [
        (
            "callwarden.fleet.behind",
            "Online guards without their policy",
            online(|it| it.policy_version < it.wanted_version),
        ),
        ("callwarden.fleet.refusing", "Online guards that refused an order", online(|it| !it.refusal.is_empty())),
        ("callwarden.fleet.backlog", "Records in the spools of online guards", backlog),
        ("callwarden.fleet.policy.version", "The stable policy", published.stable.release.version),
        (
            "callwarden.fleet.policy.age_seconds",
            "Time since it was published",
            age(published.stable.release.published_ms),
        ),
        ("callwarden.queue.depth", "Sessions that wait for a diagnosis", store.queue_depth().await?),
        (
            "callwarden.queue.delay_seconds",
            "How overdue the oldest of them is",
            age(store.next_due().await?.unwrap_or(0)),
        ),
        ("callwarden.review.waiting", "Sessions that wait for a label", totals.review),
        (
            "callwarden.approvals.waiting",
            "Calls that wait for a person",
            store.approvals(Filter::Waiting, time).await?.len() as u64,
        ),
    ] {
        set(name, description, value, &[]);
    }
    Ok(())
}
