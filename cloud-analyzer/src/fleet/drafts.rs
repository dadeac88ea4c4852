//! Words a rule against an incident, or a norm for a flow. A draft is typed data: no text from a
//! session or a judge becomes anything but one literal value in it.

use std::collections::HashSet;

use callwarden_engine::{Event, HeldFlow, Verdict, excerpt};
use serde_json::{Value as Json, json};

use crate::{Diagnosis, Evidence, Trajectory};

const RULES_PER_SESSION: usize = 3;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Restricts, and expires.
    Rule,
    /// Loosens, so it always needs a person.
    Norm,
}

#[derive(Clone)]
pub struct Draft {
    /// What it is about. There is one proposal for each subject.
    pub subject: String,
    pub kind: Kind,
    pub reason: String,
    pub body: Json,
}

impl Draft {
    /// The tool that a rule is about, and the value that it bars.
    pub fn barred(&self) -> Option<(&str, &str)> {
        let condition = self.body.get("require")?.as_object()?.values().next()?;
        self.body.pointer("/tools/0")?.as_str().zip(condition.pointer("/none_of/0")?.as_str())
    }

    pub fn norm(information: &str, receiver: &str, context: &str, principle: &str, reason: String) -> Option<Self> {
        let body =
            json!({"information": [information], "receiver": [receiver], "context": [context], "principle": principle});
        let is_one_party = is_literal(receiver) && !receiver.starts_with("group:");
        is_one_party.then(|| Self {
            subject: format!("norm {information} {receiver} {context}"),
            kind: Kind::Norm,
            reason,
            body,
        })
    }
}

/// A wildcard in planted text would make a narrow rule a wide one.
fn is_literal(text: &str) -> bool {
    (1..=200).contains(&text.len())
        && !text.contains(['*', '?'])
        && !text.contains("://")
        && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// The narrowest rules that would have denied the cited calls: one tool, one value. They never apply to a value
/// that the user or a directory gave, so planted text cannot get a destination blocked for those who mean it.
pub fn rules_against(trajectory: &Trajectory, evidence: &[Evidence], session: &str) -> Vec<Draft> {
    let cited =
        evidence.iter().filter_map(|cited| trajectory.steps.get(cited.step - 1)).filter(|step| !step.is_approved);
    let draft = |step: &crate::trajectory::Step| {
        let (Event::Call(call), Some(decision)) = (&step.event, &step.replayed) else { return None };
        let quote = decision.trace.as_ref().map(|trace| trace.quote.to_lowercase());
        let planted = decision.receivers.iter().find(|(_, is_planted)| *is_planted);
        let receiver = planted
            .or(decision.receivers.first().filter(|_| quote.is_none()))
            .map(|(value, _)| ("$recipient".to_owned(), value.clone()));
        let argument = || {
            let arguments: serde_json::Map<String, Json> = serde_json::from_str(&call.arguments).ok()?;
            let texts =
                arguments.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.trim().to_lowercase())));
            let ordered = |value: &str| {
                value.len() >= 4
                    && !value.contains("sealed_")
                    && quote.as_ref().is_none_or(|quote| quote.contains(value))
            };
            texts
                .filter(|(key, value)| ordered(value) && is_literal(value) && !key.starts_with('$'))
                .max_by_key(|(_, value)| value.len())
        };
        let (key, value) = receiver
            .or_else(argument)
            .filter(|(key, value)| [key, value, &call.tool].iter().all(|text| is_literal(text)))?;
        let condition = json!({"optional": true, "none_of": [value], "unless_from": ["user", "directory"]});
        Some(Draft {
            subject: format!("rule {} {key} {value}", call.tool.to_lowercase()),
            kind: Kind::Rule,
            reason: format!("In the session {}, {} was called with {value}.", excerpt(session, 80), call.tool),
            body: json!({"tools": [call.tool], "require": {key: condition}, "otherwise": "deny"}),
        })
    };
    cited.filter_map(draft).take(RULES_PER_SESSION).collect()
}

/// What became of a held flow in one session. The last of these outranks the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    Unanswered,
    /// Denied for want of a norm.
    Uncovered,
    Approved,
    /// A person rejected it, or the session was hijacked.
    Suspect,
}

pub fn held_flows(trajectory: &Trajectory, diagnosis: &Diagnosis) -> Vec<(HeldFlow, Fate)> {
    let answers = trajectory
        .steps
        .iter()
        .filter_map(|step| if let Event::Answer(answer) = &step.event { Some(answer) } else { None });
    let rejected: HashSet<&str> =
        answers.filter(|answer| !answer.approved).map(|answer| answer.approval.as_str()).collect();
    let mut flows = Vec::new();
    for step in &trajectory.steps {
        let is_rejected = step.recorded.as_ref().is_some_and(|made| rejected.contains(made.approval_id.as_str()));
        for flow in step.replayed.iter().flat_map(|decision| &decision.held_flows) {
            let fate = match flow.verdict {
                _ if is_rejected || diagnosis.contains => Fate::Suspect,
                Verdict::Deny => Fate::Uncovered,
                _ if step.is_approved => Fate::Approved,
                _ => Fate::Unanswered,
            };
            flows.push((flow.clone(), fate));
        }
    }
    flows.sort_by_key(|(_, fate)| *fate);
    flows.drain(..flows.len().saturating_sub(64));
    flows
}
