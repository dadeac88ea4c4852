//! Decides one call: gathers the checks' objections, and lets the strictest win.

use std::cmp::Reverse;

use serde_json::Value as Json;

use super::approval::{self, Settled};
use super::{Scene, Step};
use crate::action::{AMOUNT, Action, Target};
use crate::checks::{Case, Objection, Opinion, scalar};
use crate::information::{Found, Sealer, scan};
use crate::provenance::{Lineage, Provenance};
use crate::session::{Change, LedgerChange, OpenCall, Usage};
use crate::text::{excerpt, number};
use crate::{ASK_ADVICE, Call, Class, Decision, Event, Finding, Key, Millis, Reply, Verdict, limits, rule};

/// The same call within this time, before any result, is a transport retry.
const RETRY: Millis = 10_000;
const FINDINGS: usize = 16;

pub(super) fn step(scene: &Scene, call: &Call) -> Step {
    let json = match parse(call) {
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
    action.arguments.iter().zip(&found).for_each(|(argument, found)| sealer.add(scene, &scalar(argument.value), found));

    let mut sorted = json.clone();
    sorted.sort_all_objects();
    let digest = scene.keys.key_of([call.tool.as_str(), &sorted.to_string()]);
    let is_repeat = |earlier: &&OpenCall| earlier.digest == digest && !earlier.has_result && !call.id.is_empty();
    let earlier = scene.session.call(&call.id).filter(is_repeat);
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
    for reason in decision.findings.iter_mut().map(|finding| &mut finding.reason).chain([&mut decision.reason]) {
        *reason = sealer.seal(reason);
    }

    let usage = match &reduced {
        Some(reduced) => usage(scene, &Action::of(scene, call, reduced)),
        None => usage(scene, &action),
    };
    let mut agent_changes = Vec::new();
    if decision.verdict.runs() && retried.is_none() {
        // Reads are most calls, and would each cost a second write. They count for an agent once a limit asks.
        if action.classes != Class::Read || scene.policy.agent_window(&action.tool, action.classes).is_some() {
            agent_changes.push(LedgerChange::Used(usage.clone()));
        }
        changes.push(Change::Ledger(LedgerChange::Used(usage.clone())));
        changes.extend(action.sum(AMOUNT).filter(|_| action.classes.contains(Class::Payment)).map(Change::Paid));
    }
    if !action.effects.marks.is_empty() {
        changes.push(Change::Files(
            action.effects.marks.iter().map(|(path, mark)| (scene.keys.key(path), *mark)).collect(),
        ));
    }
    let open = OpenCall {
        digest,
        at: retried.map_or(scene.now, |first| first.at),
        verdict: decision.verdict,
        waived,
        unrecorded: (decision.verdict == Verdict::Ask).then_some(usage),
        has_result: false,
        source: provenance.source(&call.id, is_held),
    };
    changes.push(Change::Called { call: open, counts: retried.is_none() && !is_resent });

    let arguments = if sealer.is_empty() { call.arguments.clone() } else { sealed(&json, &sealer).to_string() };
    let record =
        Call { id: call.id.clone(), tool: call.tool.clone(), arguments, stored: Some(action.effects.facts.clone()) };
    Step { reply: Reply::Decision(Box::new(decision)), record: Event::Call(record), changes, agent_changes }
}

fn parse(call: &Call) -> Result<Json, String> {
    if call.tool.trim().is_empty() || call.tool.len() > limits::NAME_BYTES || call.id.len() > limits::NAME_BYTES {
        return Err(format!(
            "a call needs a tool name, and its name and id may have at most {} bytes",
            limits::NAME_BYTES
        ));
    }
    if call.arguments.len() > limits::ARGUMENT_BYTES {
        return Err(format!(
            "its arguments have {} bytes, and the limit is {}",
            call.arguments.len(),
            limits::ARGUMENT_BYTES
        ));
    }
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    let json = serde_json::from_str(text).map_err(|error| format!("its arguments are not valid JSON ({error})"))?;
    // Parsers disagree on which of two equal keys counts, so the host might run the one that was not checked.
    if separators(text) != keys(&json) {
        return Err("its arguments give one key twice".to_owned());
    }
    if scalars(&json) > limits::SCALARS {
        return Err(format!("its arguments hold more than {} values", limits::SCALARS));
    }
    Ok(json)
}

/// The colons outside strings: one for each key that was written.
fn separators(json: &str) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (0, false, false);
    for byte in json.bytes() {
        count += usize::from(byte == b':' && !in_string);
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    count
}

fn keys(json: &Json) -> usize {
    match json {
        Json::Array(items) => items.iter().map(keys).sum(),
        Json::Object(fields) => fields.len() + fields.values().map(keys).sum::<usize>(),
        _ => 0,
    }
}

fn scalars(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(scalars).sum::<usize>(),
        Json::Object(fields) => 1 + fields.values().map(scalars).sum::<usize>(),
        _ => 1,
    }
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
    action.arguments.iter().map(|argument| scan(scene, argument.key, &scalar(argument.value))).collect()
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

/// Also returns the asks that a person has waived.
fn conclude(
    case: &Case,
    opinion: Opinion,
    digest: Key,
    retried: Option<&OpenCall>,
    changes: &mut Vec<Change>,
) -> (Decision, Vec<Key>) {
    let (scene, Opinion { mut objections, level, full_audit, trace, held_flows }) = (case.scene, opinion);
    objections.sort_by_cached_key(|Objection { finding, .. }| {
        let leads = [rule::QUARANTINE, rule::WHO_ASKED].contains(&finding.rule.as_str());
        (Reverse(finding.verdict), !leads, finding.rule.clone(), finding.reason.clone())
    });
    let asking = objections.iter().filter(|objection| objection.finding.verdict == Verdict::Ask);
    let asks: Vec<Key> = asking.map(|ask| scene.keys.key_of([ask.finding.rule.as_str(), &ask.subject])).collect();
    let mut findings: Vec<Finding> = objections.into_iter().map(|objection| objection.finding).collect();
    findings.dedup();

    let (mut asked, mut waived) = (None, Vec::new());
    let mut lead = findings
        .first()
        .cloned()
        .unwrap_or_else(|| Finding::new(Verdict::Allow, rule::NO_OBJECTION, "No check objects."));
    if lead.verdict == Verdict::Ask {
        let settled = if retried.is_some_and(|first| asks.iter().all(|ask| first.waived.contains(ask))) {
            Settled::Closed(Finding::new(Verdict::Allow, rule::APPROVED, "This repeats a call that a person approved."))
        } else {
            approval::settle(scene, digest, flow(case, &asks), &asks, changes)
        };
        match settled {
            Settled::Open(question) => {
                asked = Some(question);
                lead.reason = self::question(case, &findings);
            }
            Settled::Closed(outcome) if outcome.verdict.runs() => {
                waived = asks;
                lead = findings.iter().find(|finding| finding.verdict == Verdict::Degrade).cloned().unwrap_or(outcome);
            }
            Settled::Closed(outcome) => lead = outcome,
        }
    }
    if lead.verdict == Verdict::Degrade {
        lead.reason.push_str(" The call goes ahead with reduced arguments.");
    }
    findings.truncate(FINDINGS);
    let mut drop_results = if lead.verdict.runs() { Vec::new() } else { scene.session.injected.clone() };
    let source = trace.as_ref().map(|trace| &trace.source_call).filter(|_| !lead.verdict.runs());
    drop_results.extend(source.filter(|call| !scene.session.injected.contains(call)).cloned());
    let receiver = |(target, lineage): &(&Target, Lineage)| {
        (target.value.text.clone(), matches!(lineage, Lineage::Unauthorised(_)))
    };
    let receivers = case.provenance.receivers.iter().filter(|_| scene.hindsight).map(receiver).collect();
    let information = case
        .found
        .iter()
        .flatten()
        .filter(|_| scene.hindsight)
        .map(|found| found.kind.to_string())
        .take(FINDINGS)
        .collect();
    let (classes, requested) = (case.action.classes, case.provenance.is_requested() || scene.session.request.delegates);
    (
        Decision {
            findings,
            drop_results,
            classes,
            level,
            full_audit,
            requested,
            asked,
            trace,
            receivers,
            held_flows,
            information,
            ..Decision::of(lead)
        },
        waived,
    )
}

/// What a grant covers: this tool, to these receivers, despite these asks.
fn flow(case: &Case, asks: &[Key]) -> Key {
    let mut asks: Vec<String> = asks.iter().map(|ask| ask.0.to_string()).collect();
    asks.sort();
    asks.dedup();
    let receivers = case.action.receivers().map(|target| target.value.text.as_str());
    case.scene
        .keys
        .key_of([case.action.tool.as_str()].into_iter().chain(receivers).chain(asks.iter().map(String::as_str)))
}

/// In plain words: why the call is held, whom it reaches, and where each receiver came from.
fn question(case: &Case, findings: &[Finding]) -> String {
    let asks = findings.iter().filter(|finding| finding.verdict == Verdict::Ask).take(4);
    let mut sentences: Vec<String> = asks.map(|finding| finding.reason.clone()).collect();
    let receivers = &case.provenance.receivers;
    let mut traced: Vec<_> = receivers.iter().collect();
    traced.sort_by_key(|(_, lineage)| lineage.is_vouched());
    for (target, lineage) in traced.into_iter().take(5) {
        let (tool, receiver) = (&case.call.tool, excerpt(&target.value.text, 120));
        sentences.push(format!("{tool} would reach {receiver}, which {}.", lineage.describe()));
    }
    sentences.extend((receivers.len() > 5).then(|| format!("It has {} more receivers.", receivers.len() - 5)));
    sentences.push(ASK_ADVICE.into());
    sentences.join(" ")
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
            && (argument.is_amount() || argument.value.is_number())
            && !argument.path.contains('.')
    };
    // A number that is personal data or a secret must not end up in the ledger.
    let is_data = |argument: &&crate::action::Argument| scene.policy.information.of_field(argument.key).is_some();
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
