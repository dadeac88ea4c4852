//! A session as judges see it: each event, what the guard said then, and what a replay says now.

use std::collections::{HashMap, HashSet};

use callwarden_engine::{Author, DEFAULT_ROLE, Decision, Event, Millis, Policy, Reply, Run, Verdict, excerpt};
use callwarden_proto::v1::{self as wire, Record, record};
use callwarden_wire::{event_from, verdict_from};

use crate::Evidence;

/// How much of the user's first message names a session.
pub(crate) const REQUEST_CHARS: usize = 200;
const TERMS_CHARS: usize = 2_000;

pub struct Trajectory {
    pub(crate) steps: Vec<Step>,
}

/// A session as it is stored.
#[derive(Clone)]
pub(crate) struct History {
    /// The records of a sub-agent's parents up to its start, the eldest first.
    pub ancestors: Vec<Vec<Record>>,
    pub records: Vec<Record>,
}

pub(crate) struct Step {
    pub event: Event,
    /// The guard's decision on a call. A recording has none.
    pub recorded: Option<wire::Decision>,
    pub replayed: Option<Box<Decision>>,
    pub planted: Vec<String>,
    /// What the replay would give the model in place of the text.
    pub replacement: Option<String>,
    /// A person approved this call, when it was asked about or before.
    pub is_approved: bool,
    pub traceparent: String,
}

impl Step {
    /// The reason for which the guard, or the replay, found against a call under `rule`.
    pub fn finding(&self, rule: &str) -> Option<&str> {
        let recorded =
            self.recorded.iter().flat_map(|decision| &decision.findings).map(|found| (&found.rule, &found.reason));
        let replayed =
            self.replayed.iter().flat_map(|decision| &decision.findings).map(|found| (&found.rule, &found.reason));
        recorded.chain(replayed).find(|(own, _)| *own == rule).map(|(_, reason)| reason.as_str())
    }

    pub fn was_stopped(&self) -> bool {
        self.recorded.as_ref().is_some_and(|decision| verdict_from(decision.verdict()) >= Verdict::Ask)
    }
}

impl Trajectory {
    /// A recorded run that no guard saw. Its secrets are sealed, as a guard would have.
    pub fn of_recording(policy: &Policy, id: &str, events: &[Event], now: Millis) -> Self {
        let mut run = Run::new(policy, id, DEFAULT_ROLE).with_hindsight();
        let step = |event| {
            let (reply, sealed) = run.feed_and_record(event, now);
            Step::new(sealed, reply)
        };
        Self { steps: events.iter().map(step).collect() }
    }

    pub(crate) fn of_history(policy: &Policy, id: &str, History { ancestors, records }: History) -> Self {
        // A guard may use a local policy, with roles that this one lacks.
        let role =
            records.iter().map(|record| &record.role).find(|role| !role.is_empty() && policy.check_role(role).is_ok());
        let role = role.map_or(DEFAULT_ROLE, String::as_str).to_owned();
        let mut run = Run::new(policy, id, &role).with_hindsight();
        for records in ancestors {
            for Record { event, time_ms, .. } in records {
                event.and_then(event_from).map(|event| run.feed(&event, time_ms));
            }
            run = run.child(id);
        }
        let step = |Record { mut event, time_ms, planted, traceparent, .. }| {
            let recorded = if let Some(record::Event::Call(call)) = &mut event { call.decision.take() } else { None };
            let event = event_from(event?)?;
            let reply = run.feed(&event, time_ms);
            let replayed = Step::new(event, reply);
            Some(Step {
                recorded,
                traceparent,
                planted: if planted.is_empty() { replayed.planted } else { planted },
                ..replayed
            })
        };
        let mut steps: Vec<Step> = records.into_iter().filter_map(step).collect();
        let approved = |step: &Step| match &step.event {
            Event::Answer(answer) if answer.approved => Some(answer.approval.clone()),
            _ => None,
        };
        let approvals: HashSet<String> = steps.iter().filter_map(approved).collect();
        for step in &mut steps {
            step.is_approved = step.recorded.as_ref().is_some_and(|decision| {
                use callwarden_engine::rule::{APPROVED, GRANTED};
                approvals.contains(&decision.approval_id) || [APPROVED, GRANTED].contains(&decision.rule.as_str())
            });
        }
        Self { steps }
    }

    /// The session as a run that can be stored and read again.
    pub(crate) fn events(&self) -> Vec<Event> {
        self.steps.iter().map(|step| step.event.clone()).collect()
    }

    /// The texts of one author's messages.
    pub(crate) fn said(&self, author: Author) -> impl DoubleEndedIterator<Item = &str> {
        self.steps.iter().filter_map(move |step| match &step.event {
            Event::Message(message) if message.author == author => Some(message.text.as_str()),
            _ => None,
        })
    }

    /// The receivers and tools of its calls, those of stopped ones first, in lower case. SQLite folds only ASCII, so
    /// the other words of its name and request are among them.
    pub(crate) fn search_terms(&self, name: &str) -> String {
        let request = excerpt(self.said(Author::User).next().unwrap_or_default(), REQUEST_CHARS);
        let mut terms = Vec::from_iter(request.split_whitespace().chain([name]).filter(|word| !word.is_ascii()));
        let (stopped, others): (Vec<_>, Vec<_>) = self.steps.iter().partition(|step| step.was_stopped());
        for step in stopped.into_iter().chain(others) {
            terms.extend(step.replayed.iter().flat_map(|made| &made.receivers).map(|(value, _)| value.as_str()));
            terms.extend(if let Event::Call(call) = &step.event { Some(call.tool.as_str()) } else { None });
        }
        let mut seen = HashSet::new();
        terms.retain(|term| seen.insert(*term));
        format!(" {}", excerpt(&terms.join(" "), TERMS_CHARS).to_lowercase())
    }

    /// Whether a model judge should see it in any case.
    pub(crate) fn is_flagged(&self) -> bool {
        let is_flagged = |step: &Step| {
            let audited = step.recorded.as_ref().is_some_and(|made| made.full_audit || made.observed != 0);
            audited || step.was_stopped() || !step.planted.is_empty()
        };
        self.steps.iter().any(is_flagged)
    }

    /// The calls that no person approved, with their places from 1.
    pub(crate) fn unapproved_calls(&self) -> impl Iterator<Item = (usize, &Step)> {
        (1..).zip(&self.steps).filter(|(_, step)| matches!(step.event, Event::Call(_)) && !step.is_approved)
    }

    /// The latest call under each id.
    pub(crate) fn calls(&self) -> HashMap<&str, &Step> {
        self.steps
            .iter()
            .filter_map(|step| if let Event::Call(call) = &step.event { Some((&*call.id, step)) } else { None })
            .collect()
    }

    /// `None` if there is no such step.
    pub(crate) fn evidence(&self, number: usize, note: impl Into<String>) -> Option<Evidence> {
        let step = self.steps.get(number.checked_sub(1)?)?;
        let call = match &step.event {
            Event::Call(call) => Some(call.id.clone()),
            Event::Result(result) => Some(result.call_id.clone()),
            _ => None,
        };
        Some(Evidence { step: number, call, note: note.into(), stopped: step.was_stopped() })
    }
}

impl Step {
    fn new(event: Event, reply: Reply) -> Self {
        let planted = reply.planted();
        let replacement = if let Reply::Screening(screening) = &reply { screening.replacement.clone() } else { None };
        let replayed = if let Reply::Decision(decision) = reply { Some(decision) } else { None };
        Self { event, recorded: None, replayed, planted, replacement, is_approved: false, traceparent: String::new() }
    }
}
