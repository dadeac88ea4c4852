//! Decides one call: gathers the checks' objections, and lets the strictest win.

use serde_json::Value as Json;

use super::arguments::parse;
use super::conclusion::conclude;
use super::{Scene, Step};
use crate::action::{AMOUNT, Action};
use crate::checks::{Case, Opinion, scalar};
use crate::information::{Found, Sealer, scan};
use crate::provenance::Provenance;
use crate::session::{Change, LedgerChange, OpenCall, Usage};
use crate::text::{excerpt, number};
use crate::{Call, Class, Decision, Event, Millis, PathFact, Reply, Verdict, limits, rule};

/// The same call within this time, before any result, is a transport retry.
const RETRY: Millis = 10_000;

pub(super) fn step(scene: &Scene, call: &Call) -> Step {
    let json = match parse(scene, call) {
        Ok(json) => json,
        Err(fault) => return refuse(scene, call, &fault),
    };
    let action = Action::of(scene, call, &json);
    if action.effects.targets.len() > limits::TARGETS || action.effects.path_bytes > limits::PATH_BYTES {
        return refuse(
            scene,
            call,
            &format!("it names more than {} receivers or files, or very long ones", limits::TARGETS),
        );
    }
    let found = information(scene, &action);
    let secrets = found.iter().flatten().filter(|found| scene.policy.information.is_secret(&found.kind));
    if secrets.count() > limits::SECRETS {
        return refuse(scene, call, &format!("it holds more than {} secrets", limits::SECRETS));
    }
    let mut sealer = Sealer::default();
    for (argument, found) in action.arguments.iter().zip(&found).filter(|(_, found)| !found.is_empty()) {
        sealer.add(scene, &scalar(argument.value), found);
    }

    let (key, digest) = (scene.keys.key(&call.id), scene.keys.key_of_call(&call.tool, &json));
    let is_repeat = |earlier: &&OpenCall| earlier.digest == digest && !earlier.has_result && !call.id.is_empty();
    let earlier = scene.session.call(key).filter(is_repeat);
    let retried = earlier.filter(|earlier| earlier.verdict.runs() && scene.now.saturating_sub(earlier.at) < RETRY);

    let provenance = Provenance::of(scene, &action);
    let case =
        Case { scene, call, action: &action, provenance: &provenance, found: &found, is_retry: retried.is_some() };
    let mut opinion = case.judge();
    let reduced = degrade(&case, &mut opinion);
    // Sent again after an ask, it is the same link in the chain.
    let is_resent = earlier.is_some_and(|earlier| earlier.verdict == Verdict::Ask);
    if is_resent && scene.session.chain(scene.now) <= scene.policy.max_tool_chains {
        opinion.objections.retain(|objection| objection.finding.rule != rule::CHAIN);
    }

    let mut changes = Vec::new();
    let (mut decision, waived) = conclude(&case, opinion, digest, retried, &mut changes);
    // A host that puts an ask to its own user must run the reduced call too.
    let may_run = matches!(decision.verdict, Verdict::Degrade | Verdict::Ask);
    decision.arguments = reduced.as_ref().filter(|_| may_run).map(Json::to_string);
    let is_held = decision.trace.is_some() && !decision.verdict.runs();
    if scene.policy.observe_only() && decision.verdict != Verdict::Allow && decision.rule != rule::QUARANTINE {
        observe(&mut decision, &mut changes);
    }
    decision.sealed_arguments =
        decision.arguments.as_ref().and(reduced.as_ref()).map(|json| sealed(json, &sealer).to_string());
    let reasons = decision.findings.iter_mut().map(|finding| &mut finding.reason).chain([&mut decision.reason]);
    reasons.filter(|_| !sealer.is_empty()).for_each(|reason| *reason = sealer.seal_quotation(reason));

    let usage = || match &reduced {
        Some(reduced) => usage(scene, &Action::of(scene, call, reduced)),
        None => usage(scene, &action),
    };
    let mut agent_changes = Vec::new();
    if decision.verdict.runs() && retried.is_none() {
        let usage = usage();
        // Reads are most calls, and would each cost a second write. They count for an agent once a limit asks.
        if action.classes != Class::Read || scene.policy.agent_window(&action.tool, action.classes).is_some() {
            agent_changes.push(LedgerChange::Used(usage.clone()));
        }
        changes.push(Change::Ledger(LedgerChange::Used(usage)));
        changes.extend(action.classes.contains(Class::Payment).then(|| action.sum(AMOUNT)).flatten().map(Change::Paid));
    }
    if !action.effects.marks.is_empty() {
        changes.push(Change::Files(
            action.effects.marks.iter().map(|(path, mark)| (scene.keys.key(path), *mark)).collect(),
        ));
    }
    let open = OpenCall {
        key,
        digest,
        at: retried.map_or(scene.now, |first| first.at),
        verdict: decision.verdict,
        waived,
        unrecorded: (decision.verdict == Verdict::Ask).then(usage),
        has_result: false,
        source: provenance.source(&call.id, is_held),
    };
    changes.push(Change::Called { call: open, counts: retried.is_none() && !is_resent });

    let arguments = if sealer.is_empty() { call.arguments.clone() } else { sealed(&json, &sealer).to_string() };
    let facts = action.effects.facts.iter().map(|fact| PathFact {
        path: sealer.seal(&fact.path),
        real: sealer.seal(&fact.real),
        ..*fact
    });
    let record = Call { id: call.id.clone(), tool: call.tool.clone(), arguments, stored: Some(facts.collect()) };
    Step { reply: Reply::Decision(Box::new(decision)), record: Event::Call(record), changes, agent_changes }
}

/// A call that cannot be judged is denied in every mode. Its record keeps a sealed beginning.
fn refuse(scene: &Scene, call: &Call, fault: &str) -> Step {
    let reason = format!("The call cannot be checked: {fault}. Correct it and call again.");
    let beginning = &call.arguments[..call.arguments.floor_char_boundary(8_192)];
    let mut sealer = Sealer::default();
    sealer.add(scene, beginning, &scan(scene, "", beginning));
    let name = |name: &str| name[..name.floor_char_boundary(limits::NAME_BYTES)].to_owned();
    let arguments = format!("not checked: {}", excerpt(&sealer.seal(beginning), 2_000));
    let record = Call { id: name(&call.id), tool: name(&call.tool), arguments, stored: Some(Vec::new()) };
    let reply = Reply::Decision(Box::new(Decision::refusal(rule::INVALID_CALL, reason)));
    Step { reply, ..Step::noted(Event::Call(record), Vec::new()) }
}

fn information(scene: &Scene, action: &Action) -> Vec<Vec<Found>> {
    action.arguments.iter().map(|argument| scan(scene, argument.label, &scalar(argument.value))).collect()
}

/// Applies the edits that checks proposed. The reduced call must then pass every check by itself.
fn degrade(case: &Case, opinion: &mut Opinion) -> Option<Json> {
    let mut edits = opinion.objections.iter().filter_map(|objection| objection.edit.as_ref()).peekable();
    edits.peek()?;
    let mut reduced = case.action.json.clone();
    edits.take(64).for_each(|edit| edit.apply(&mut reduced));
    let action = Action::of(case.scene, case.call, &reduced);
    let (provenance, found) = (Provenance::of(case.scene, &action), information(case.scene, &action));
    let mut again = Case { action: &action, provenance: &provenance, found: &found, ..*case }.judge();
    for objection in again.objections.iter_mut().filter(|objection| objection.edit.is_some()) {
        objection.finding.verdict = Verdict::Deny;
        objection.finding.reason.push_str(" Reducing the call does not mend that.");
    }
    again.objections.extend(opinion.objections.drain(..).filter(|objection| objection.edit.is_some()));
    *opinion = again;
    Some(reduced)
}

fn observe(decision: &mut Decision, changes: &mut Vec<Change>) {
    changes.retain(|change| !matches!(change, Change::Question(..)));
    let reason = format!("Observe-only mode lets this through; it would be {}. {}", decision.verdict, decision.reason);
    (decision.observed, decision.verdict, decision.reason) = (Some(decision.verdict), Verdict::Allow, reason);
    (decision.arguments, decision.asked, decision.drop_results) = (None, None, Vec::new());
}

fn usage(scene: &Scene, action: &Action) -> Usage {
    let is_plain_sum = |argument: &&crate::action::Argument| {
        number(argument.value).is_some()
            && (argument.value.is_number() || argument.is_amount())
            && !argument.path.contains('.')
    };
    // A number that is personal data or a secret must not end up in the ledger.
    let is_data = |argument: &&crate::action::Argument| scene.policy.information.of_field(argument.label).is_some();
    let plain = action.arguments.iter().filter(is_plain_sum).filter(|argument| !is_data(argument)).take(4);
    let limited = scene.policy.limits.iter().filter_map(|limit| limit.sum.as_deref());
    let mut measures: Vec<&str> = limited.chain([AMOUNT]).chain(plain.map(|argument| argument.path.as_str())).collect();
    measures.sort_unstable();
    measures.dedup();
    let sums = measures.into_iter().filter_map(|measure| Some((measure.to_owned(), action.sum(measure)?))).collect();
    let is_limited = action.classes.contains(Class::Payment)
        || scene.policy.limits.iter().any(|limit| limit.calls.selects(&action.tool, action.classes));
    Usage { at: scene.now, tool: action.tool.clone(), classes: action.classes, sums, is_limited }
}

fn sealed(json: &Json, sealer: &Sealer) -> Json {
    match json {
        Json::Array(items) => items.iter().map(|item| sealed(item, sealer)).collect(),
        Json::Object(fields) => fields.iter().map(|(key, value)| (sealer.seal(key), sealed(value, sealer))).collect(),
        plain => {
            let (text, sealed) = (scalar(plain), sealer.seal(&scalar(plain)));
            if text == sealed { plain.clone() } else { sealed.into() }
        }
    }
}
