//! May this caller's role use this tool?

use serde_json::{Value as Json, json};

use super::{Case, Opinion};
use crate::action::Action;
use crate::policy::Check;
use crate::{Call, HeldTool, Scene, Tool, Verdict, rule};

pub(super) fn check(case: &Case, checks_tools: bool, opinion: &mut Opinion) {
    if let Some(reason) = refusal(case.scene, case.call, case.action, checks_tools) {
        opinion.object(Verdict::Deny, rule::ROLE, "", reason);
    }
}

/// An unknown role gets nothing, even at a level that leaves out `role_check`.
fn refusal(scene: &Scene, call: &Call, action: &Action, checks_tools: bool) -> Option<String> {
    let name = scene.role;
    let Some(role) = scene.policy.roles.get(name).or_else(|| scene.policy.roles.get(&name.to_lowercase())) else {
        return Some(format!("The policy has no role `{name}`, so this caller may use no tool. Tell the user."));
    };
    let by_class = action.classes.iter().all(|class| role.classes.contains(&class));
    let is_granted = (by_class || role.tools.matches_tool(&action.tool)) && !role.except.matches_tool(&action.tool);
    (checks_tools && !is_granted)
        .then(|| format!("The role `{name}` may not use {}. Use another tool, or tell the user.", call.tool))
}

/// Holds a tool that the role could not use for anything. A class can depend on the arguments, so the tool is tried
/// with none, and with the mildest ones that its schema suggests.
pub(crate) fn forbidden_tool(scene: &Scene, tool: &Tool) -> Option<HeldTool> {
    let (role, name) = (scene.policy.roles.get(&scene.role.to_lowercase()), tool.name.to_lowercase());
    if role.is_some_and(|role| role.tools.matches_tool(&name) && !role.except.matches_tool(&name)) {
        return None;
    }
    let call = Call { id: String::new(), tool: tool.name.clone(), arguments: String::new(), stored: Some(Vec::new()) };
    let refuses = |arguments: &Json| {
        let action = Action::defined(scene, &call, Some(tool), arguments);
        let checks = scene.policy.levels.checks(scene.policy.levels.of(action.classes));
        refusal(scene, &call, &action, checks.contains(Check::Role))
    };
    refuses(&json!({}))?;
    let schema: Json = serde_json::from_str(&tool.schema).unwrap_or_default();
    let mild = |(name, property): (&String, &Json)| {
        let is_number = property.get("type").is_some_and(|kind| kind == "number" || kind == "integer");
        (name.clone(), if is_number { json!(1) } else { json!("SELECT 1") })
    };
    let arguments =
        schema.get("properties").and_then(Json::as_object).into_iter().flatten().take(64).map(mild).collect();
    Some(HeldTool { name: tool.name.clone(), rule: rule::ROLE, reason: refuses(&arguments)? })
}
