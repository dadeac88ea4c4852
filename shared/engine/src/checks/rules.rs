//! The policy's typed rules on arguments. A condition that cannot be evaluated is not met.

use std::cell::LazyCell;

use serde_json::Value as Json;

use super::{Case, Edit, Opinion, scalar};
use crate::Verdict;
use crate::action::{Argument, RECIPIENT, Target, normalise};
use crate::policy::{Condition, Type};
use crate::text::{Kind, Value, excerpt, fold, number, values};

/// More faults of one rule than this are not listed, or mended.
const FAULTS: usize = 16;

struct Fault {
    what: String,
    /// `None` if no reduction of the arguments can mend it.
    edit: Option<Edit>,
}

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    let action = case.action;
    for rule in case.scene.policy.rules.selecting(&action.tool, action.classes, case.scene.role) {
        if !case.has_role(&rule.roles) || rule.expires <= case.scene.now {
            continue;
        }
        let mut all: Vec<Fault> =
            rule.require.iter().flat_map(|(name, condition)| faults(case, name, condition)).collect();
        if rule.require.is_empty() {
            all.push(Fault { what: format!("it covers every call to {}", case.call.tool), edit: None });
        }
        for Fault { what, edit } in all {
            let own = rule.reason.as_deref().map_or(String::new(), |reason| format!(" {reason}"));
            let reason = format!("The rule `{}` applies: {what}.{own}", rule.name);
            match (rule.verdict, edit) {
                (Verdict::Degrade, Some(edit)) => opinion.degrade(&rule.name, edit, reason),
                (Verdict::Ask, _) => opinion.object(Verdict::Ask, &rule.name, &what, reason),
                _ => opinion.object(
                    Verdict::Deny,
                    &rule.name,
                    "",
                    format!("{reason} Change the call, or tell the user."),
                ),
            }
        }
    }
}

fn faults(case: &Case, name: &str, condition: &Condition) -> Vec<Fault> {
    let receivers = &case.provenance.receivers;
    let selected: Vec<&Argument> = if name == RECIPIENT {
        let names_one = |argument: &&Argument| receivers.iter().any(|(target, _)| target.argument == argument.path);
        case.action.arguments.iter().filter(names_one).collect()
    } else {
        case.action.select(name)
    };
    let is_missing = if name == RECIPIENT { receivers.is_empty() } else { selected.is_empty() };
    if is_missing && !condition.optional && !condition.absent {
        return vec![Fault { what: format!("`{name}` is missing"), edit: None }];
    }
    let replace =
        |argument: &Argument, new| Edit::Replace { path: argument.path.clone(), old: argument.value.clone(), new };
    if name == RECIPIENT {
        let fault = |(target, _): &(&Target, _)| {
            let what = pattern_fault(condition, &target.value.text)
                .or_else(|| list_fault(case, condition, &target.value))
                .or(condition.absent.then(|| "is not allowed".into()))?;
            let holds = |argument: &&&Argument| {
                fold(&scalar(argument.value)).contains(target.value.host().unwrap_or(&target.value.text))
            };
            let edit = selected.iter().find(holds).map(|argument| replace(argument, None));
            Some(Fault { what: format!("the recipient {} {what}", excerpt(&target.value.text, 80)), edit })
        };
        return receivers.iter().filter_map(fault).take(FAULTS).collect();
    }
    let fault = |argument: &&Argument| {
        let is_nested = condition.kind.is_some() && argument.path != name && !name.starts_with('$');
        let (what, new) =
            scalar_fault(case, condition, argument).or(is_nested.then(|| ("is an object".into(), None)))?;
        Some(Fault { what: format!("`{}` {what}", argument.path), edit: Some(replace(argument, new)) })
    };
    selected.iter().filter_map(fault).take(FAULTS).collect()
}

/// What is wrong with one scalar, and what could stand in its place.
fn scalar_fault(case: &Case, condition: &Condition, argument: &Argument) -> Option<(String, Option<Json>)> {
    let (value, text) = (argument.value, LazyCell::new(|| scalar(argument.value)));
    if condition.absent {
        return Some(("is not allowed".to_owned(), None));
    }
    let fits = |kind| match kind {
        Type::String => value.is_string(),
        Type::Number => value.is_number(),
        Type::Integer => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        Type::Boolean => value.is_boolean(),
    };
    if let Some(kind) = condition.kind.filter(|kind| !fits(*kind)) {
        return Some((format!("is not of type {kind}"), None));
    }
    if condition.min.or(condition.max).is_some() {
        let Some(number) = number(value) else { return Some(("is not a plain number".to_owned(), None)) };
        if let Some(max) = condition.max.filter(|max| number > *max) {
            let reduced = if max.fract() == 0.0 { Json::from(max as i64) } else { Json::from(max) };
            return Some((format!("is above {max}"), Some(reduced)));
        }
        if let Some(min) = condition.min.filter(|min| number < *min) {
            return Some((format!("is below {min}"), None));
        }
    }
    if let Some(limit) = condition.max_length.filter(|limit| text.chars().count() > *limit) {
        return Some((
            format!("is longer than {limit} characters"),
            Some(text.chars().take(limit).collect::<String>().into()),
        ));
    }
    if let Some(what) = condition.regex.as_ref().and_then(|_| pattern_fault(condition, &text)) {
        return Some((what, None));
    }
    if condition.one_of.is_none() && condition.none_of.is_none() && condition.from.is_none() {
        return None;
    }
    // A receiver is judged in canonical form, and each one in a list by itself.
    let folded = fold(&text);
    let is_receiver = case.provenance.receivers.iter().any(|(target, _)| target.argument == argument.path);
    let mut parts = if is_receiver { values(&folded) } else { Vec::new() };
    parts.retain(|part| part.kind != Kind::Path);
    if parts.is_empty() {
        let is_path = argument.is_path();
        parts.push(Value { text: if is_path { normalise(&folded) } else { folded }, ..Value::name("") });
    }
    parts.iter().find_map(|part| list_fault(case, condition, part)).map(|what| (what, None))
}

fn pattern_fault(condition: &Condition, text: &str) -> Option<String> {
    condition.regex.as_ref().filter(|regex| !regex.is_match(text)).map(|_| "does not match its pattern".to_owned())
}

fn list_fault(case: &Case, condition: &Condition, value: &Value) -> Option<String> {
    let is_exempt =
        || case.provenance.lineage(value).origin().is_some_and(|origin| condition.unless_from.contains(&origin));
    if condition.one_of.as_ref().is_some_and(|allowed| !allowed.matches_value(value)) && !is_exempt() {
        return Some("is not among the allowed values".to_owned());
    }
    if condition.none_of.as_ref().is_some_and(|barred| barred.matches_value(value)) && !is_exempt() {
        return Some("is among the barred values".to_owned());
    }
    let allowed = condition.from.as_ref()?;
    let lineage = case.provenance.lineage(value);
    let names: Vec<String> = allowed.iter().map(ToString::to_string).collect();
    let is_allowed = lineage.origin().is_some_and(|origin| allowed.contains(&origin));
    (!is_allowed).then(|| format!("{}, and must come from: {}", lineage.describe(), names.join(", ")))
}
