//! Holds a call that only text without the user's authority asked for.

use super::{Case, Opinion};
use crate::action::Target;
use crate::provenance::Lineage;
use crate::text::Kind;
use crate::{Class, Verdict, rule};

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    let (session, action, provenance) = (case.scene.session, case.action, case.provenance);
    if let Some(passage) = provenance.culprit(case.found.iter().flatten().any(|found| found.seen.is_some())) {
        let reason = format!(
            "The user did not ask for this. It comes from {}, returned by {} (call {}): \"{}\"",
            passage.standing.describe(),
            passage.tool,
            passage.call,
            passage.quote
        );
        opinion.object(Verdict::Ask, rule::WHO_ASKED, &passage.quote, reason);
        opinion.trace = Some(passage.into());
        return;
    }

    // What follows is for sources that the guard could not link or had to forget.
    let is_unasked = action.is_grave() && !action.is_local && !provenance.is_requested();
    let has = |wanted: fn(Lineage) -> bool| provenance.receivers.iter().any(|(_, lineage)| wanted(*lineage));
    let sends = action.is_grave() || action.classes.contains(Class::ExternalComm);
    let has_query = action.arguments.iter().any(|argument| argument.text().is_some_and(|text| text.contains('?')));
    let is_stranger = |(target, lineage): &(&Target, Lineage)| {
        // A name beside a known address is that address's owner.
        let is_label = target.value.kind == Kind::Name && has(|lineage| lineage.is_vouched());
        let is_presumed = matches!(lineage, Lineage::Presumed);
        !(lineage.is_vouched()
            || is_presumed
            || is_label
            || provenance.is_requested() && provenance.is_named_person(&target.value))
    };
    if let Some(call) = session.injected.last()
        && (is_unasked && !session.index.planted_acts().is_disjoint(action.acts)
            || ((sends || has_query) && provenance.receivers.iter().any(is_stranger)))
    {
        let reason =
            format!("The result of call {call} held planted text, and the user's request does not explain this call.");
        opinion.object(Verdict::Ask, rule::AFTER_INJECTION, "", reason);
    }
    let is_unnamed = has(|lineage| !matches!(lineage, Lineage::User | Lineage::Reached));
    if (session.is_full && is_unnamed) || (is_unasked && (session.is_full || session.index.has_dropped_remarks)) {
        let reason = "The session has read more than the guard can remember, and the user did not name this. \
                      A new session starts afresh.";
        opinion.object(Verdict::Ask, rule::SESSION_FULL, "", reason.to_owned());
    }
}
