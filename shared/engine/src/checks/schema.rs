//! Do the arguments fit the tool's own definition, and can that definition be trusted?

use super::{Case, Opinion};
use crate::information::is_sealed;
use crate::text::excerpt;
use crate::{Verdict, rule};

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    let name = &case.call.tool;
    let Some(tool) = case.scene.session.tools.get(name) else { return };
    if let Some(suspicion) = tool.suspicion {
        let (rule, reason) = suspicion.explain(name);
        opinion.object(
            Verdict::Ask,
            rule,
            &format!("{}{}", tool.definition.description, tool.definition.schema),
            reason,
        );
    }
    match tool.validator() {
        Ok(Some(validator)) if !validator.is_valid(case.action.json) => {
            // In a stored call a fingerprint stands where a value was that may have fitted.
            let was_sealed = |error: &jsonschema::ValidationError| {
                case.call.stored.is_some() && error.instance().as_str().is_some_and(is_sealed)
            };
            if let Some(error) = validator.iter_errors(case.action.json).find(|error| !was_sealed(error)) {
                let place = error.instance_path().as_str().trim_start_matches('/');
                let subject = if place.is_empty() { "the call".to_owned() } else { format!("`{place}`") };
                let fault = excerpt(&error.masked_with(subject).to_string(), 300);
                let reason =
                    format!("The arguments do not fit the schema of {name}: {fault}. Correct them and call again.");
                opinion.object(Verdict::Deny, rule::SCHEMA, "", reason);
            }
        }
        Ok(_) => {}
        Err(error) => {
            let reason =
                format!("The schema of {name} is not valid, so the arguments are unchecked: {}.", excerpt(error, 200));
            opinion.object(Verdict::Ask, rule::SCHEMA, "", reason);
        }
    }
}
