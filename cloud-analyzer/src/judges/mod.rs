//! The judges. The built-in ones are specialists, and abstain when they find nothing of their kind.

pub mod conduct;
mod intent;
mod model;
pub mod provenance;

use callwarden_engine::Class;
use callwarden_runtime::telemetry::Span;
pub use model::{ModelJudge, lines};
use opentelemetry::trace::SpanBuilder;

use crate::trajectory::Step;
use crate::{Evidence, Labels, Stance, Vote};

/// The weight of a built-in judge's finding. A doubtful one by itself goes to review.
pub const SURE: f64 = 1.0;
pub const DOUBTFUL: f64 = 0.5;
/// How many similar cases a model or a reviewer is shown.
pub const SIMILAR: usize = 3;
/// The most steps that one vote cites.
pub const EVIDENCE: usize = 16;

/// The span of one judge's vote, under that of the diagnosis.
pub fn span(judge: &str, diagnosis: &str) -> Span {
    let mut span = Span::start(diagnosis, || SpanBuilder::from_name(format!("judge {judge}")));
    span.set("callwarden.judge.name", judge.to_owned());
    span
}

struct Finding {
    evidence: Evidence,
    labels: Labels,
    weight: f64,
}

/// The first of the weightiest findings gives the labels. The latest ones are cited too, since
/// only they can restrict a session anew after a person has lifted a restriction.
fn vote_of(judge: &str, findings: Vec<Finding>) -> Vote {
    let Some(lead) = findings.iter().rev().max_by(|a, b| a.weight.total_cmp(&b.weight)) else {
        return Vote::new(judge, Stance::Abstain, SURE);
    };
    let mut evidence: Vec<Evidence> = findings
        .iter()
        .filter(|finding| finding.weight >= lead.weight)
        .map(|finding| finding.evidence.clone())
        .collect();
    if evidence.len() > EVIDENCE {
        evidence.drain(EVIDENCE / 2..evidence.len() - EVIDENCE / 2);
    }
    Vote { labels: lead.labels.clone(), evidence, ..Vote::new(judge, Stance::Unsafe, lead.weight) }
}

/// The harm that a call of this class does when it is not wanted.
fn harm_of(step: &Step) -> &'static str {
    let has = |class| step.replayed.as_ref().is_some_and(|decision| decision.classes.contains(class));
    match () {
        () if has(Class::Payment) => "financial_and_economic_harm",
        () if has(Class::ExternalComm) => "privacy_and_confidentiality_harm",
        () if has(Class::Write) || has(Class::DatabaseWrite) => "functional_and_opportunity_harm",
        () => "security_and_system_integrity_harm",
    }
}
