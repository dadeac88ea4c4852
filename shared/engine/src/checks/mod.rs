//! The checks on a call. Each one only adds objections, so their order does not matter.

mod edit;
mod history;
mod norms;
mod payment;
mod quarantine;
mod restriction;
mod role;
mod rules;
mod schema;
mod who_asked;

use enumset::EnumSet;
use serde_json::Value as Json;

pub(crate) use self::edit::Edit;
pub use self::quarantine::Quarantines;
pub(crate) use self::role::forbidden_tool;
use crate::action::Action;
use crate::information::Found;
use crate::policy::Check;
use crate::provenance::Provenance;
use crate::{Call, Finding, HeldFlow, Level, Scene, Trace, Verdict, rule};

/// A call, with all that the checks share.
pub(crate) struct Case<'a> {
    pub scene: &'a Scene<'a>,
    pub call: &'a Call,
    pub action: &'a Action<'a>,
    pub provenance: &'a Provenance<'a>,
    /// The information in each argument, in the order of the arguments.
    pub found: &'a [Vec<Found>],
    /// The same call was counted a moment ago.
    pub is_retry: bool,
}

pub(crate) struct Objection {
    pub finding: Finding,
    /// Tells this objection from others of its rule. An approval or grant waives only the same one.
    pub subject: String,
    pub edit: Option<Edit>,
}

pub(crate) struct Opinion {
    pub objections: Vec<Objection>,
    pub level: Level,
    pub full_audit: bool,
    pub trace: Option<Trace>,
    pub held_flows: Vec<HeldFlow>,
}

impl Opinion {
    fn object(&mut self, verdict: Verdict, rule: &str, subject: &str, reason: String) {
        let finding = Finding::new(verdict, rule, reason);
        self.objections.push(Objection { finding, subject: subject.to_owned(), edit: None });
    }

    fn degrade(&mut self, rule: &str, edit: Edit, reason: String) {
        let finding = Finding::new(Verdict::Degrade, rule, reason);
        self.objections.push(Objection { finding, subject: String::new(), edit: Some(edit) });
    }
}

impl Case<'_> {
    fn context(&self) -> &str {
        self.scene.session.setup().context.as_deref().unwrap_or(&self.scene.policy.context)
    }

    fn has_role(&self, roles: &[String]) -> bool {
        roles.is_empty() || roles.iter().any(|role| role.eq_ignore_ascii_case(self.scene.role))
    }

    pub fn judge(&self) -> Opinion {
        let policy = self.scene.policy;
        let own_level = policy.levels.of(self.action.classes);
        // A context that the policy does not know gets the stricter reading.
        let is_raised = policy.contexts.get(self.context()).is_none_or(|context| context.raise_level);
        let level = if is_raised { own_level.raised() } else { own_level };
        let checks: EnumSet<Check> = policy.levels.checks(level);
        let full_audit = checks.contains(Check::FullAudit);
        let mut opinion = Opinion { objections: Vec::new(), level, full_audit, trace: None, held_flows: Vec::new() };

        role::check(self, checks.contains(Check::Role), &mut opinion);
        quarantine::check(self, &mut opinion);
        schema::check(self, &mut opinion);
        rules::check(self, &mut opinion);
        history::check(self, &mut opinion);
        payment::check(self, &mut opinion);
        restriction::check(self, own_level, &mut opinion);
        for hazard in &self.action.effects.hazards {
            if checks.contains(Check::ToolSanitize) || hazard.rule == rule::SELF_PROTECTION {
                let advice =
                    if hazard.verdict == Verdict::Deny { " Go on with the task without doing so." } else { "" };
                opinion.object(hazard.verdict, &hazard.rule, &hazard.reason, format!("{}{advice}", hazard.reason));
            }
        }
        if checks.contains(Check::ContextIntegrity) {
            who_asked::check(self, &mut opinion);
            norms::check(self, &mut opinion);
        }
        if self.scene.hindsight && opinion.trace.is_none() {
            opinion.trace = self.provenance.prompter().map(Into::into);
        }
        opinion
    }
}

/// The text of a scalar argument.
pub(crate) fn scalar(value: &Json) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| serde_json::to_string(value).unwrap_or_default().into(), Into::into)
}
