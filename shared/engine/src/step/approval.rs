//! Turns an ask into a question for a person, and their answer into a verdict.

use super::{Scene, Step};
use crate::session::{Change, Granted, LedgerChange, Question, Status};
use crate::{Answer, Asked, Event, Finding, Key, Verdict, limits, rule};

/// What becomes of a call that checks want to ask about.
pub(super) enum Settled {
    /// A person has dealt with it, or failed to in time.
    Closed(Finding),
    Open(Asked),
}

/// `digest` identifies the exact call, `flow` what a grant covers, and `findings` the asks.
pub(super) fn settle(scene: &Scene, digest: Key, flow: Key, findings: &[Key], changes: &mut Vec<Change>) -> Settled {
    let closed = |verdict, rule, reason: &str| Settled::Closed(Finding::new(verdict, rule, reason));
    let (session, now) = (scene.session, scene.now);
    let question = session.questions.get(&digest);
    let covers = |question: &Question| findings.iter().all(|finding| question.findings.contains(finding));
    match question.map(|question| (question.status, question.expires > now, question)) {
        Some((Status::Rejected, true, _)) => {
            return closed(
                Verdict::Deny,
                rule::REJECTED,
                "A person rejected this call. Go on without it, and tell the user.",
            );
        }
        Some((Status::Approved, true, question)) if covers(question) => {
            changes.push(Change::Question(digest, None));
            return closed(Verdict::Allow, rule::APPROVED, "A person approved this call, for one use.");
        }
        _ => {}
    }
    if let Some(grant) = session.ledger.grant(flow, now).or_else(|| scene.agent.grant(flow, now)) {
        return closed(
            Verdict::Allow,
            rule::GRANTED,
            &format!("A person granted this flow, with approval {}.", grant.approval),
        );
    }
    match question.filter(|question| question.status == Status::Waiting) {
        Some(question) if question.expires <= now => {
            changes.push(Change::Question(digest, None));
            return closed(
                Verdict::Deny,
                rule::EXPIRED,
                "Nobody approved this call in time. Go on without it, and tell the user.",
            );
        }
        Some(question) if covers(question) => {
            return Settled::Open(Asked { question: digest, expires: question.expires });
        }
        _ => {}
    }
    if session.questions.len() >= limits::QUESTIONS {
        let stale: Vec<_> = session.questions.iter().filter(|(_, question)| question.expires <= now).collect();
        if stale.is_empty() {
            return closed(
                Verdict::Deny,
                rule::TOO_MANY_QUESTIONS,
                "Too many calls of this session wait for a person. Stop, and tell the user.",
            );
        }
        changes.extend(stale.into_iter().map(|(key, _)| Change::Question(*key, None)));
    }
    let lifetime = scene.policy.approval_lifetime.as_millis().try_into().unwrap_or(u64::MAX);
    // Later than the question that it replaces, so that the two can be told apart.
    let expires = now.saturating_add(lifetime).max(question.map_or(0, |earlier| earlier.expires.saturating_add(1)));
    let question = Question { status: Status::Waiting, expires, findings: findings.to_vec(), flow };
    changes.push(Change::Question(digest, Some(question)));
    Settled::Open(Asked { question: digest, expires })
}

pub(super) fn answer(scene: &Scene, answer: &Answer) -> Step {
    let mut step = Step::noted(Event::Answer(answer.clone()), Vec::new());
    let is_open = |question: &&Question| question.status == Status::Waiting && question.expires > scene.now;
    let Some(question) = scene.session.questions.get(&answer.question).filter(is_open) else { return step };
    let grant = answer.grant.filter(|_| answer.approved);
    let status = if answer.approved { Status::Approved } else { Status::Rejected };
    // A grant covers this call too, and revoking it must leave no approval behind.
    let answered = grant.is_none().then(|| Question { status, ..question.clone() });
    step.changes.push(Change::Question(answer.question, answered));
    if let Some(grant) = grant {
        let change =
            LedgerChange::Grant(Granted { flow: question.flow, until: grant.until, approval: answer.approval.clone() });
        if grant.agent { step.agent_changes.push(change) } else { step.changes.push(Change::Ledger(change)) }
    }
    step
}
