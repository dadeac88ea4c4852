//! The engine's replies in protocol form.

use callwarden_engine::{Decision, Finding, HeldTool, Screening, Verdict};
use callwarden_proto::v1 as wire;

pub fn verdict_to(verdict: Verdict) -> wire::Verdict {
    match verdict {
        Verdict::Allow => wire::Verdict::Allow,
        Verdict::Degrade => wire::Verdict::Degrade,
        Verdict::Ask => wire::Verdict::Ask,
        Verdict::Deny => wire::Verdict::Deny,
    }
}

/// A verdict that this build does not know is a denial.
pub fn verdict_from(verdict: wire::Verdict) -> Verdict {
    match verdict {
        wire::Verdict::Allow => Verdict::Allow,
        wire::Verdict::Degrade => Verdict::Degrade,
        wire::Verdict::Ask => Verdict::Ask,
        wire::Verdict::Deny | wire::Verdict::Unspecified => Verdict::Deny,
    }
}

/// The ids and the policy's version are the guard's to fill in.
pub fn decision_to(decision: Decision) -> wire::Decision {
    let finding =
        |Finding { verdict, rule, reason }| wire::Finding { verdict: verdict_to(verdict).into(), rule, reason };
    wire::Decision {
        verdict: verdict_to(decision.verdict).into(),
        rule: decision.rule,
        reason: decision.reason,
        arguments_json: decision.arguments.unwrap_or_default(),
        drop_results: decision.drop_results,
        observed: decision.observed.map(verdict_to).unwrap_or_default().into(),
        classes: decision.classes.iter().map(|class| class.to_string()).collect(),
        level: decision.level.to_string(),
        full_audit: decision.full_audit,
        findings: decision.findings.into_iter().map(finding).collect(),
        ..wire::Decision::default()
    }
}

pub fn screening_to(Screening { replacement, planted, drop_results }: Screening) -> wire::Screening {
    wire::Screening { replacement, planted, drop_results }
}

pub fn held_tools_to(held: Vec<HeldTool>) -> wire::ToolScreening {
    let tool = |HeldTool { name, rule, reason }| wire::HeldTool { name, rule: rule.to_owned(), reason };
    wire::ToolScreening { held: held.into_iter().map(tool).collect() }
}
