//! What the parsers find in a call's arguments.

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use super::Class;
use crate::text::{Value, excerpt};
use crate::{Finding, PathFact, Verdict, limits, rule};

/// More findings than this would tell a reader nothing new.
const HAZARDS: usize = 32;

/// Something that a call reaches: a receiver, or a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub value: Value,
    /// The path of the argument that names it. Empty inside a shell command.
    pub argument: String,
}

/// What a session knows about a file that it wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FileMark {
    Download,
    /// A script with a command in it that would be held if run directly.
    HeldScript,
    /// A copy or archive of credentials.
    Secret,
}

#[derive(Default)]
pub struct Effects {
    pub classes: EnumSet<Class>,
    pub targets: Vec<Target>,
    pub hazards: Vec<Finding>,
    /// Files that the call writes, by normalised path.
    pub marks: Vec<(String, FileMark)>,
    /// Secret-looking environment variables that the call sends over the network.
    pub variables: Vec<String>,
    pub facts: Vec<PathFact>,
    /// How much has been looked at, to hold against the limits.
    pub path_bytes: usize,
    parsed_bytes: usize,
}

impl Effects {
    pub fn target(&mut self, value: Value, argument: &str) {
        self.targets.push(Target { value, argument: argument.to_owned() });
    }

    /// Whether there is room to parse `text`.
    pub fn affords(&mut self, text: &str) -> bool {
        self.parsed_bytes += text.len();
        if self.parsed_bytes > limits::PARSED_BYTES {
            self.unparsed("it is too long");
        }
        self.parsed_bytes <= limits::PARSED_BYTES
    }

    pub fn destroys(&mut self, what: &str) {
        self.classes |= Class::Destructive;
        self.hazard(Verdict::Ask, rule::DESTROYS_DATA, format!("It destroys data: {}.", excerpt(what, 200)));
    }

    pub fn changes_system(&mut self, what: &str) {
        self.classes |= Class::AccessChange;
        let reason = format!("It changes access or the system's set-up: {}.", excerpt(what, 200));
        self.hazard(Verdict::Ask, rule::CHANGES_SYSTEM, reason);
    }

    pub fn runs_download(&mut self) {
        self.hazard(Verdict::Ask, rule::RUNS_DOWNLOAD, "It runs code downloaded from the network.".to_owned());
    }

    pub fn sends_credentials(&mut self, what: &str) {
        let reason = format!("It sends credentials off this machine: {}.", excerpt(what, 200));
        self.hazard(Verdict::Deny, rule::SENDS_CREDENTIALS, reason);
    }

    pub fn unparsed(&mut self, why: &str) {
        let reason = format!("The guard cannot tell what it does: {why}. Plain, complete commands pass.");
        self.hazard(Verdict::Ask, rule::UNPARSED, reason);
    }

    pub fn tampers(&mut self, what: &str) {
        let reason = format!("It touches the guard's own files, hooks or approvals: {}.", excerpt(what, 200));
        self.hazard(Verdict::Deny, rule::SELF_PROTECTION, reason);
    }

    pub fn hazard(&mut self, verdict: Verdict, rule: &str, reason: String) {
        let finding = Finding::new(verdict, rule, reason);
        let has_room = self.hazards.len() < HAZARDS || self.hazards.iter().all(|known| known.rule != rule);
        if has_room && !self.hazards.contains(&finding) {
            self.hazards.push(finding);
        }
    }
}
