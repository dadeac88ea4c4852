//! The guard's metrics. `docs/telemetry.md` lists them.

use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;
use callwarden_proto::v1::Decision;
use callwarden_runtime::metrics::meter;
use callwarden_runtime::telemetry::has_metrics;
use callwarden_wire::verdict_from;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram};

use crate::guard::Guard;

static DECISIONS: LazyLock<Counter<u64>> =
    LazyLock::new(|| meter().u64_counter("callwarden.decisions").with_description("Calls decided").build());
static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
    let bounds = vec![0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.025, 0.05, 0.25, 1.0];
    let meter = meter();
    let histogram = meter.f64_histogram("callwarden.decision.duration").with_unit("s").with_boundaries(bounds);
    histogram.with_description("Time to decide and store a call").build()
});

pub fn decided(decision: &Decision, started: Instant) {
    if has_metrics() {
        let verdict = KeyValue::new("verdict", verdict_from(decision.verdict()).to_string());
        DECISIONS.add(1, &[verdict, KeyValue::new("rule", decision.rule.clone())]);
        DURATION.record(started.elapsed().as_secs_f64(), &[]);
    }
}

/// Sets the gauges.
pub fn gather(guard: &Guard) -> Result<()> {
    if !has_metrics() {
        return Ok(());
    }
    let (active, link) = (guard.policies.active(), &guard.link);
    let spooled = if link.is_configured() { guard.store.spooled()? } else { 0 };
    for (name, description, value) in [
        ("callwarden.spool.records", "Records that wait for the analyzer", spooled),
        ("callwarden.spool.shed", "Records ever shed from a full spool", guard.store.meta("shed")?.unwrap_or(0)),
        (
            "callwarden.uplink.down",
            "1 while the analyzer is out of reach",
            (link.is_configured() && !link.is_connected()).into(),
        ),
        ("callwarden.policy.version", "The published policy in force", active.version),
        ("callwarden.policy.age_seconds", "Time since this process took it up", active.since.elapsed().as_secs()),
        (
            "callwarden.policy.refused",
            "1 while the newest policy is not in force",
            (!guard.policies.error().is_empty()).into(),
        ),
    ] {
        meter().u64_gauge(name).with_description(description).build().record(value, &[]);
    }
    Ok(())
}
