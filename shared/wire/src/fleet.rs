//! What guards share through the analyzer: quarantines, answers, and agents' use of their limits.

use callwarden_engine::{Quarantines, Usage};
use callwarden_proto::v1 as wire;
use callwarden_proto::v1::ApprovalState as State;
use callwarden_proto::v1::ruling::Grant;
use enumset::EnumSet;

pub const QUARANTINE_KINDS: [&str; 3] = ["session", "agent", "tool"];

pub fn quarantines_from(list: &wire::Quarantines) -> Quarantines {
    let names = |kind| list.quarantines.iter().filter(|it| it.kind == kind).map(|it| it.name.clone()).collect();
    let [sessions, agents, tools] = QUARANTINE_KINDS.map(names);
    Quarantines::new(sessions, agents, tools)
}

/// Says why an approval cannot take this answer, if it cannot.
pub fn check_ruling(approval: &wire::Approval, ruling: &wire::Ruling, now: u64) -> Result<(), String> {
    let fault = match (approval.state(), ruling.grant) {
        (State::Waiting, Some(Grant::UntilMs(until))) if ruling.approve && until <= now => {
            "would get a grant that ends in the past"
        }
        (State::Waiting, _) => return Ok(()),
        (State::Approved, _) => "was already approved",
        (State::Rejected, _) => "was already rejected",
        (State::AtHost, _) => "was answered by the agent's own user",
        _ => "has expired, and the call is denied",
    };
    Err(format!("approval {} {fault}", approval.id))
}

pub fn usage_to(subject: &str, usage: &Usage, window_ms: u64) -> wire::Usage {
    wire::Usage {
        window_ms,
        subject: subject.to_owned(),
        tool: usage.tool.clone(),
        classes: usage.classes.as_u32(),
        sums: usage.sums.iter().cloned().collect(),
        ..wire::Usage::default()
    }
}

pub fn usage_from(usage: wire::Usage) -> Usage {
    let classes = EnumSet::from_u32_truncated(usage.classes);
    Usage { at: usage.time_ms, tool: usage.tool, classes, sums: usage.sums.into_iter().collect(), is_limited: true }
}
