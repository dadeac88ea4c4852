//! May this caller's role use this tool?

use super::{Case, Opinion};
use crate::{Verdict, rule};

/// An unknown role gets nothing, even at a level that leaves out `role_check`.
pub(super) fn check(case: &Case, checks_tools: bool, opinion: &mut Opinion) {
    let (name, action) = (case.scene.role, case.action);
    let reason = match case.scene.policy.roles.get(&name.to_lowercase()) {
        None => format!("The policy has no role `{name}`, so this caller may use no tool. Tell the user."),
        Some(role) => {
            let by_class = action.classes.iter().all(|class| role.classes.contains(&class));
            if !checks_tools || ((by_class || role.tools.matches(&action.tool)) && !role.except.matches(&action.tool)) {
                return;
            }
            format!("The role `{name}` may not use {}. Use another tool, or tell the user.", case.call.tool)
        }
    };
    opinion.object(Verdict::Deny, rule::ROLE, "", reason);
}
