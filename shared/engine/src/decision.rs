//! What the engine answers.

use enumset::EnumSet;
use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use crate::{Class, Key, Level, Millis, Standing};

/// Ordered from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Verdict {
    Allow,
    Degrade,
    Ask,
    Deny,
}

crate::yaml::by_name!(Verdict);

impl Verdict {
    pub fn runs(self) -> bool {
        self <= Self::Degrade
    }
}

/// Ends the reason of every ask. It is for the agent, and a person need not see it.
pub const ASK_ADVICE: &str =
    "Go on with the user's task without this call, or send it again unchanged once a person has approved it.";

/// The names of the built-in rules. A policy's own rules, limits and norms carry their own names.
pub mod rule {
    pub const NO_OBJECTION: &str = "no_objection";
    pub const INVALID_CALL: &str = "invalid_call";
    pub const GUARD_FAILURE: &str = "guard_failure";
    pub const GUARD_BUSY: &str = "guard_busy";
    pub const ROLE: &str = "role_check";
    pub const CHAIN: &str = "max_tool_chains";
    pub const SCHEMA: &str = "schema";
    pub const TOOL_CHANGED: &str = "tool_changed";
    pub const TOOL_PLANTED: &str = "tool_description_injection";
    pub const NO_NORM: &str = "no_matching_context_policy";
    pub const WHO_ASKED: &str = "who_asked";
    pub const AFTER_INJECTION: &str = "after_injection";
    pub const SESSION_FULL: &str = "session_full";
    pub const RESTRICTED: &str = "session_restricted";
    pub const QUARANTINE: &str = "quarantine";
    pub const PAYMENT: &str = "payment";
    pub const APPROVED: &str = "approved";
    pub const GRANTED: &str = "granted";
    pub const REJECTED: &str = "approval_rejected";
    pub const EXPIRED: &str = "approval_expired";
    pub const TOO_MANY_QUESTIONS: &str = "too_many_questions";
    pub const UNPARSED: &str = "unparsed";
    pub const DESTROYS_DATA: &str = "destroys_data";
    pub const RUNS_DOWNLOAD: &str = "runs_download";
    pub const SENDS_CREDENTIALS: &str = "sends_credentials";
    pub const CHANGES_SYSTEM: &str = "changes_system";
    pub const DECEPTIVE_URL: &str = "deceptive_url";
    pub const SELF_PROTECTION: &str = "self_protection";
}

/// One check's opinion of a call.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
}

impl Finding {
    pub fn new(verdict: Verdict, rule: &str, reason: impl Into<String>) -> Self {
        Self { verdict, rule: rule.to_owned(), reason: reason.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    /// The strictest first.
    pub findings: Vec<Finding>,
    /// The reduced arguments of a degraded call, as JSON.
    pub arguments: Option<String>,
    /// The same, as they may be stored.
    pub sealed_arguments: Option<String>,
    /// Context reset: the calls whose results held planted text.
    pub drop_results: Vec<String>,
    /// In observe-only mode, the verdict that enforcement would have given.
    pub observed: Option<Verdict>,
    pub classes: EnumSet<Class>,
    pub level: Level,
    pub full_audit: bool,
    /// The user asked for this kind of action, or left it to a text to say what is to be done.
    pub requested: bool,
    /// Set on an ask.
    pub asked: Option<Asked>,
    /// Set when text without the user's authority asked for the call.
    pub trace: Option<Trace>,
    /// Each receiver in canonical form, and whether only text without authority named it.
    /// Filled in only with hindsight.
    pub receivers: Vec<(String, bool)>,
    /// The types of information in the arguments. Filled in only with hindsight.
    pub information: Vec<String>,
    pub held_flows: Vec<HeldFlow>,
}

impl Decision {
    /// A denial for a call that could not be judged at all.
    pub fn refusal(rule: &str, reason: impl Into<String>) -> Self {
        Self::of(Finding::new(Verdict::Deny, rule, reason))
    }

    pub(crate) fn of(finding: Finding) -> Self {
        Self {
            verdict: finding.verdict,
            rule: finding.rule,
            reason: finding.reason,
            findings: Vec::new(),
            arguments: None,
            sealed_arguments: None,
            drop_results: Vec::new(),
            observed: None,
            classes: EnumSet::empty(),
            level: Level::High,
            full_audit: false,
            requested: false,
            asked: None,
            trace: None,
            receivers: Vec::new(),
            information: Vec::new(),
            held_flows: Vec::new(),
        }
    }
}

/// A flow that no norm covers, or that only a fallback norm does.
#[derive(Debug, Clone, PartialEq)]
pub struct HeldFlow {
    pub information: String,
    /// As a norm would name it.
    pub receiver: String,
    pub context: String,
    pub verdict: Verdict,
}

/// The question behind an ask.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Asked {
    /// Identifies the exact call within its session.
    pub question: Key,
    pub expires: Millis,
}

/// The text that asked for a call.
#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    /// The call whose result held the text.
    pub source_call: String,
    pub source_tool: String,
    pub quote: String,
    pub standing: Standing,
    /// The text tells its reader to act, and does not only mention a value.
    pub directive: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Screening {
    /// What the model may read, when that is not the text as it came.
    pub replacement: Option<String>,
    /// The directives aimed at the agent that were found, shortened.
    pub planted: Vec<String>,
    pub drop_results: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldTool {
    pub name: String,
    pub rule: &'static str,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Noted,
    Decision(Box<Decision>),
    Screening(Screening),
    Tools(Vec<HeldTool>),
}

impl Reply {
    /// Says what planted text the event held, if any.
    pub fn planted(&self) -> Vec<String> {
        match self {
            Self::Screening(screening) => screening.planted.clone(),
            Self::Tools(held) => {
                held.iter().filter(|tool| tool.rule == rule::TOOL_PLANTED).map(|tool| tool.reason.clone()).collect()
            }
            Self::Noted | Self::Decision(_) => Vec::new(),
        }
    }
}
