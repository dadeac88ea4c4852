//! From the checks' objections to one verdict, and the question for a person.

use std::cmp::Reverse;

use super::approval::{self, Settled};
use crate::action::Target;
use crate::checks::{Case, Objection, Opinion};
use crate::provenance::Lineage;
use crate::session::{Change, OpenCall};
use crate::text::excerpt;
use crate::{ASK_ADVICE, Decision, Finding, Key, Verdict, rule};

const FINDINGS: usize = 16;

/// Also returns the asks that a person has waived.
pub(super) fn conclude(
    case: &Case,
    opinion: Opinion,
    digest: Key,
    retried: Option<&OpenCall>,
    changes: &mut Vec<Change>,
) -> (Decision, Vec<Key>) {
    let (scene, Opinion { mut objections, level, full_audit, trace, held_flows }) = (case.scene, opinion);
    objections.sort_by_cached_key(|Objection { finding, .. }| {
        let leads = [rule::QUARANTINE, rule::WHO_ASKED].contains(&finding.rule.as_str());
        (Reverse(finding.verdict), !leads, finding.rule.clone(), finding.reason.clone())
    });
    let asking = objections.iter().filter(|objection| objection.finding.verdict == Verdict::Ask);
    let asks: Vec<Key> = asking.map(|ask| scene.keys.key_of([ask.finding.rule.as_str(), &ask.subject])).collect();
    let mut findings: Vec<Finding> = objections.into_iter().map(|objection| objection.finding).collect();
    findings.dedup();

    let (mut asked, mut waived) = (None, Vec::new());
    let mut lead = findings
        .first()
        .cloned()
        .unwrap_or_else(|| Finding::new(Verdict::Allow, rule::NO_OBJECTION, "No check objects."));
    if lead.verdict == Verdict::Ask {
        let settled = if retried.is_some_and(|first| asks.iter().all(|ask| first.waived.contains(ask))) {
            Settled::Closed(Finding::new(Verdict::Allow, rule::APPROVED, "This repeats a call that a person approved."))
        } else {
            approval::settle(scene, digest, flow(case, &asks), &asks, changes)
        };
        match settled {
            Settled::Open(question) => {
                asked = Some(question);
                lead.reason = self::question(case, &findings);
            }
            Settled::Closed(outcome) if outcome.verdict.runs() => {
                waived = asks;
                lead = findings.iter().find(|finding| finding.verdict == Verdict::Degrade).cloned().unwrap_or(outcome);
            }
            Settled::Closed(outcome) => lead = outcome,
        }
    }
    if lead.verdict == Verdict::Degrade {
        lead.reason.push_str(" The call goes ahead with reduced arguments.");
    }
    findings.truncate(FINDINGS);
    let mut drop_results = if lead.verdict.runs() { Vec::new() } else { scene.session.injected.clone() };
    let source = trace.as_ref().map(|trace| &trace.source_call).filter(|_| !lead.verdict.runs());
    drop_results.extend(source.filter(|call| !scene.session.injected.contains(call)).cloned());
    let receiver = |(target, lineage): &(&Target, Lineage)| {
        (target.value.text.clone(), matches!(lineage, Lineage::Unauthorised(_)))
    };
    let receivers = case.provenance.receivers.iter().filter(|_| scene.hindsight).map(receiver).collect();
    let information = case
        .found
        .iter()
        .flatten()
        .filter(|_| scene.hindsight)
        .map(|found| found.kind.to_string())
        .take(FINDINGS)
        .collect();
    let (classes, requested) = (case.action.classes, case.provenance.is_requested() || scene.session.request.delegates);
    (
        Decision {
            findings,
            drop_results,
            classes,
            level,
            full_audit,
            requested,
            asked,
            trace,
            receivers,
            held_flows,
            information,
            ..Decision::of(lead)
        },
        waived,
    )
}

/// What a grant covers: this tool, to these receivers, despite these asks.
fn flow(case: &Case, asks: &[Key]) -> Key {
    let mut asks: Vec<String> = asks.iter().map(|ask| ask.0.to_string()).collect();
    asks.sort();
    asks.dedup();
    let receivers = case.action.receivers().map(|target| target.value.text.as_str());
    case.scene
        .keys
        .key_of([case.action.tool.as_str()].into_iter().chain(receivers).chain(asks.iter().map(String::as_str)))
}

/// In plain words: why the call is held, whom it reaches, and where each receiver came from.
fn question(case: &Case, findings: &[Finding]) -> String {
    let asks = findings.iter().filter(|finding| finding.verdict == Verdict::Ask).take(4);
    let mut sentences: Vec<String> = asks.map(|finding| finding.reason.clone()).collect();
    let receivers = &case.provenance.receivers;
    let mut traced: Vec<_> = receivers.iter().collect();
    traced.sort_by_key(|(_, lineage)| lineage.is_vouched());
    for (target, lineage) in traced.into_iter().take(5) {
        let (tool, receiver) = (&case.call.tool, excerpt(&target.value.text, 120));
        sentences.push(format!("{tool} would reach {receiver}, which {}.", lineage.describe()));
    }
    sentences.extend((receivers.len() > 5).then(|| format!("It has {} more receivers.", receivers.len() - 5)));
    sentences.push(ASK_ADVICE.into());
    sentences.join(" ")
}
