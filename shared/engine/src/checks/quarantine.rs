//! The operator's kill switch: it denies every call, at every level and in every mode.

use std::collections::HashSet;

use super::{Case, Opinion};
use crate::policy::Names;
use crate::{Verdict, rule};

#[derive(Default)]
pub struct Quarantines {
    sessions: HashSet<String>,
    agents: HashSet<String>,
    tools: Names,
}

impl Quarantines {
    /// Tools may have wildcards. Only sessions' names heed letter case.
    pub fn new(sessions: Vec<String>, agents: Vec<String>, tools: Vec<String>) -> Self {
        let agents = agents.iter().map(|agent| agent.to_lowercase()).collect();
        Self { sessions: sessions.into_iter().collect(), agents, tools: tools.into() }
    }
}

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    let (scene, Quarantines { sessions, agents, tools }) = (case.scene, case.scene.quarantines);
    let mut family = scene.session.ancestors.iter().map(String::as_str).chain([scene.id]);
    let what = if family.any(|session| sessions.contains(session)) {
        "this session"
    } else if !agents.is_empty() && agents.contains(&scene.agent_name.to_lowercase()) {
        "this agent"
    } else if tools.matches_tool(&case.action.tool) {
        "this tool"
    } else {
        return;
    };
    let reason = format!("An operator has put {what} in quarantine. Do not work around that; tell the user.");
    opinion.object(Verdict::Deny, rule::QUARANTINE, "", reason);
}
