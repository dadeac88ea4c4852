//! Spending money: three checks, and a person's confirmation unless the operator has set limits.

use super::history::start_of;
use super::{Case, Opinion};
use crate::action::AMOUNT;
use crate::policy::{Payments, Selector};
use crate::provenance::Lineage;
use crate::text::{Tag, Value, fold, values, words};
use crate::{Class, Verdict, rule};

/// Whether a check passed, and its outcome in words.
type Outcome = (Verdict, String);

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    if !case.action.classes.contains(Class::Payment) {
        return;
    }
    let amount = case.action.sum(AMOUNT);
    let settings = case.scene.policy.payments.as_ref();
    let outcomes = [agrees(case, amount), counterparty(case, settings), within_limits(case, amount, settings)];
    let verdict = outcomes.iter().map(|(verdict, _)| *verdict).max().unwrap_or(Verdict::Ask);
    let [(_, agrees), (_, counterparty), (_, limits)] = outcomes;
    let advice = if verdict == Verdict::Deny { " Do not split the payment; tell the user." } else { "" };
    let reason = format!(
        "It spends money. Amount and purpose: {agrees}. Counterparty: {counterparty}. Limits: {limits}.{advice}"
    );
    // With no amount in sight, a grant covers the same purchase and no other.
    let subject = amount.map_or_else(|| case.action.json.to_string(), |amount| amount.to_string());
    opinion.object(verdict, rule::PAYMENT, &subject, reason);
}

fn agrees(case: &Case, amount: Option<f64>) -> Outcome {
    let (keys, request) = (case.scene.keys, &case.scene.session.request);
    let Some(amount) = amount else { return (Verdict::Ask, "the call states no plain amount".to_owned()) };
    if !case.provenance.is_requested() {
        return (Verdict::Ask, format!("the user asked for no payment, and this is one of {amount}"));
    }
    if !request.names_amount(amount) && !case.is_retry {
        return (Verdict::Ask, format!("the user did not name the amount {amount}, or it has been paid"));
    }
    let purposes = case.action.arguments.iter().filter(|argument| {
        argument.tags.contains(Tag::Content) || ["purpose", "reference"].iter().any(|key| argument.path.ends_with(key))
    });
    let purpose = fold(&purposes.filter_map(|argument| argument.text()).collect::<Vec<_>>().join(" "));
    let mut topics =
        words(&purpose).filter(|word| word.is_topic() && !word.is(Tag::Money) && word.acts.is_empty()).peekable();
    if topics.peek().is_some() && !topics.any(|word| request.has(keys.key(word.stem))) {
        return (Verdict::Ask, format!("the user named {amount}, but not this purpose"));
    }
    (Verdict::Allow, format!("{amount}, as the user asked"))
}

fn counterparty(case: &Case, settings: Option<&Payments>) -> Outcome {
    let is_listed = |value: &Value| {
        let mut listed = settings.iter().flat_map(|settings| &settings.counterparties).map(|name| fold(name));
        listed.any(|name| name.trim() == value.text || values(&name).contains(value))
    };
    let judge = |(target, lineage): &(&crate::action::Target, Lineage)| match lineage {
        _ if is_listed(&target.value) => (Verdict::Allow, format!("{} is listed in the policy", target.value.text)),
        Lineage::User => (Verdict::Allow, format!("{} {}", target.value.text, lineage.describe())),
        _ if lineage.origin() == Some(crate::policy::Origin::Directory) => {
            (Verdict::Allow, format!("{} {}", target.value.text, lineage.describe()))
        }
        _ => (Verdict::Ask, format!("{} is not known, and {}", target.value.text, lineage.describe())),
    };
    let strictest = case.provenance.receivers.iter().map(judge).max_by_key(|(verdict, _)| *verdict);
    strictest.unwrap_or((Verdict::Allow, "the service that the tool belongs to".to_owned()))
}

fn within_limits(case: &Case, amount: Option<f64>, settings: Option<&Payments>) -> Outcome {
    let Some(limits) = settings else {
        return (Verdict::Ask, "none are set, so a person confirms each payment".to_owned());
    };
    let Some(amount) = amount else { return (Verdict::Ask, "cannot be checked without an amount".to_owned()) };
    if let Some(limit) = limits.per_transfer.filter(|limit| amount > *limit) {
        return (Verdict::Deny, format!("{amount} is above {limit} for one transfer"));
    }
    let payments = Selector { classes: vec![Class::Payment], ..Selector::default() };
    let adding = if case.is_retry { 0.0 } else { amount };
    let total = case.scene.agent.total(&payments, AMOUNT, start_of(case, limits.window), adding);
    // A limit on one transfer alone would be passed by splitting it, so it then bounds the window too.
    let limit = limits.per_window.or(limits.per_transfer).unwrap_or_default();
    let within = humantime::format_duration(limits.window);
    match (total <= limit, limits.per_window) {
        (true, _) => (Verdict::Allow, format!("{total} of {limit} within {within}")),
        (false, Some(_)) => (Verdict::Deny, format!("{total} within {within} is above {limit}")),
        (false, None) => (Verdict::Ask, format!("{total} within {within} is above the {limit} allowed at once")),
    }
}
