//! Checks against what has already happened: the chain, forbidden sequences, counts and sums.

use std::time::Duration;

use super::{Case, Opinion};
use crate::policy::{Per, Selector};
use crate::session::COUNT;
use crate::{Millis, Verdict, rule};

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    if case.is_retry {
        return;
    }
    let (policy, session, action) = (case.scene.policy, case.scene.session, case.action);
    if session.chain(case.scene.now) >= policy.max_tool_chains {
        let reason = format!(
            "The policy allows {} tool calls in a row. Report your progress to the user; their next message starts a new count.",
            policy.max_tool_chains
        );
        opinion.object(Verdict::Deny, rule::CHAIN, "", reason);
    }
    let selects = |calls: &Selector| calls.selects(&action.tool, action.classes);
    for sequence in policy.sequences.iter().filter(|sequence| selects(&sequence.then)) {
        if session.ledger.total(&sequence.first, COUNT, None, 0.0) > 0.0 {
            let name = &sequence.name.value;
            let reason = format!(
                "The sequence `{name}` does not let {} follow an earlier call of this session. Leave this step to the user.",
                case.call.tool
            );
            opinion.object(sequence.verdict, name, "", reason);
        }
    }
    for limit in policy.limits.iter().filter(|limit| selects(&limit.calls) && case.has_role(&limit.roles)) {
        let ledger = if limit.per == Per::Agent { case.scene.agent } else { &session.ledger };
        let measure = limit.sum.as_deref().unwrap_or(COUNT);
        let adding = limit.sum.as_deref().map_or(Some(1.0), |argument| action.sum(argument));
        let since = limit.window.and_then(|window| start_of(case, window));
        let fault = match adding.map(|adding| ledger.total(&limit.calls, measure, since, adding)) {
            Some(total) if total <= limit.max => continue,
            Some(total) => format!("this call would make it {total}"),
            None => format!("`{measure}` is missing or is not a plain number from 0 up"),
        };
        let what = if measure == COUNT { "calls".to_owned() } else { format!("in `{measure}`") };
        let within =
            limit.window.map_or(String::new(), |window| format!(" within {}", humantime::format_duration(window)));
        let reason = format!(
            "The limit `{}` allows {} {what} per {}{within}, and {fault}. Stay within it, or tell the user.",
            limit.name, limit.max, limit.per
        );
        opinion.object(limit.verdict, &limit.name, "", reason);
    }
}

pub(super) fn start_of(case: &Case, window: Duration) -> Option<Millis> {
    case.scene.now.checked_sub(window.as_millis().try_into().ok()?)
}
