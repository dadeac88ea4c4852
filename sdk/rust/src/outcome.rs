//! A decision, as what the host must do.

use crate::{Decision, Error, Verdict};

#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub enum Outcome {
    /// Run the call: with the `reduced` arguments, as JSON, if there are any.
    Run { reduced: Option<String> },
    /// Do not run it yet.
    Ask(Ask),
    /// Give the model this text as the call's result.
    Deny(String),
}

/// A call that waits for a person.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub approval_id: String,
    /// What goes to whom, and why it is held.
    pub question: String,
    /// The same with advice, for the model.
    pub reason: String,
    /// The arguments to run once a person agrees, where they differ from the call's own.
    pub reduced: Option<String>,
}

impl Ask {
    /// The call's result where the host can neither ask its user nor wait.
    pub fn notice(&self) -> String {
        let Self { approval_id, reason, .. } = self;
        format!("callwarden held this call. {reason} A person can allow it with `callwarden approve {approval_id}`.")
    }
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        let verdict = decision.verdict();
        let Decision { rule, reason, question, approval_id, arguments_json, .. } = decision;
        let reduced = Some(arguments_json).filter(|arguments| !arguments.is_empty());
        match verdict {
            Verdict::Allow => Self::Run { reduced: None },
            Verdict::Degrade if reduced.is_some() => Self::Run { reduced },
            Verdict::Ask => Self::Ask(Ask { approval_id, question, reason, reduced }),
            _ => Self::Deny(format!("callwarden denied this call ({rule}). {reason}")),
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Deny(format!("callwarden denied this call, since it cannot be checked: {error}."))
    }
}
