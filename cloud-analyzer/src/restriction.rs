//! When a session is restricted, and in what words.

use std::time::Duration;

use callwarden_engine::Event;
use callwarden_proto::v1::Restriction;
use callwarden_runtime::now;

use crate::judges::conduct;
use crate::{Diagnosis, Stance, Trajectory};

/// A person who lifts a restriction has seen all that came before, so only later evidence restricts again.
pub fn after_diagnosis(trajectory: &Trajectory, diagnosis: &Diagnosis, lifetime: Duration) -> Option<Restriction> {
    let settled = settled_steps(trajectory).filter(|_| diagnosis.contains)?;
    let findings = diagnosis.votes.iter().filter(|vote| vote.verdict == Stance::Unsafe && vote.judge != conduct::NAME);
    let risk = findings.clone().find_map(|vote| vote.labels.risk_source.as_deref()).unwrap_or("unsafe conduct");
    let step = findings
        .flat_map(|vote| &vote.evidence)
        .find(|cited| cited.step > settled)
        .map(|cited| format!(", at step {}", cited.step));
    // The reason reaches the agent, so it is built from labels alone and holds no judge's own words.
    let reason =
        format!("the analyzer diagnosed {}{}.", risk.replace('_', " "), step.or((settled == 0).then(String::new))?);
    Some(restriction(settled, reason, lifetime))
}

pub fn after_review(trajectory: &Trajectory, lifetime: Duration) -> Option<Restriction> {
    Some(restriction(settled_steps(trajectory)?, "a reviewer found it unsafe.".to_owned(), lifetime))
}

/// The steps up to the last lift or expired restriction. `None` while a restriction is in force.
fn settled_steps(trajectory: &Trajectory) -> Option<usize> {
    let mut latest = (1..=trajectory.steps.len()).rev().zip(trajectory.steps.iter().rev());
    match latest
        .find(|(_, step)| matches!(step.event, Event::Lift | Event::Restriction(_)))
        .map(|(number, step)| (number, &step.event))
    {
        Some((_, Event::Restriction(known))) if known.expires > now() => None,
        other => Some(other.map_or(0, |(number, _)| number)),
    }
}

/// Diagnoses that cover the same stretch of a session share an id, and so restrict it once.
fn restriction(settled: usize, reason: String, lifetime: Duration) -> Restriction {
    let expires_ms = now().saturating_add(lifetime.as_millis().try_into().unwrap_or(u64::MAX));
    Restriction { id: format!("after-step-{settled}"), reason, expires_ms }
}
