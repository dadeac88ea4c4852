//! Contextual Integrity: builds each flow in a call, and asks the policy's norms about it.

use std::collections::BTreeMap;

use enumset::EnumSet;

use super::{Case, Edit, Opinion, scalar};
use crate::action::Argument;
use crate::information::{Found, scan};
use crate::policy::{Flow, Norm, Party, Principle, Relation};
use crate::provenance::{Lineage, site_key};
use crate::text::{Act, Kind, Tag, Value, fold, name_tags, reveal, words};
use crate::{Class, HeldFlow, Verdict, rule};

/// Distinct texts that one degraded flow may cut. With more, the reduced call is still prohibited, and denied.
const CUTS: usize = 32;

/// Information of one type from one sender, in the arguments.
struct Cargo<'a> {
    found: Found,
    argument: &'a Argument<'a>,
    texts: Vec<String>,
}

pub(super) fn check(case: &Case, opinion: &mut Opinion) {
    secret_variables(case, opinion);
    let named = case.provenance.receivers.iter().map(|(target, lineage)| (Party::Named(&target.value), *lineage));
    let mut receivers: Vec<(Party, Lineage)> = named.collect();
    if receivers.is_empty() {
        receivers.push((Party::Tool(&case.action.tool), Lineage::Unseen));
    }
    for cargo in cargoes(case) {
        for (receiver, lineage) in &receivers {
            let sender = match &cargo.found.seen {
                Some(datum) => datum.tool.as_deref().map_or(Party::User, Party::Tool),
                None => Party::Agent,
            };
            let relations = match receiver {
                Party::Named(value) => relations_of_address(case, &cargo, value, *lineage),
                _ => relations_of_tool(case, &cargo),
            };
            let flow = Flow {
                sender,
                receiver: *receiver,
                relations,
                information: &cargo.found.kind,
                context: case.context(),
            };
            judge(case, &flow, &cargo, opinion);
        }
    }
}

fn cargoes<'a>(case: &'a Case) -> Vec<Cargo<'a>> {
    let mut cargoes = BTreeMap::new();
    for (argument, found) in case.action.arguments.iter().zip(case.found) {
        let is_named_here = |(target, _): &(&crate::action::Target, _)| {
            target.argument == argument.path && target.value.kind != Kind::Url
        };
        let (is_receiver, text) = (case.provenance.receivers.iter().any(is_named_here), scalar(argument.value));
        // An account or phone number that says where the call goes is its receiver, not its cargo. A secret in an
        // address does reach the address's owner.
        let is_cargo = |(item, cut): &(Found, &str)| {
            let is_smuggled = item.issuer.is_some() || cut.len() < text.len();
            !is_receiver || (is_smuggled && case.scene.policy.information.is_secret(&item.kind))
        };
        let may_be_encoded = !case.action.is_local && text.len() <= 1 << 16 && case.scene.session.data.len() > 0;
        let decoded = if may_be_encoded { reveal(&text) } else { String::new() };
        let hidden = if decoded.eq_ignore_ascii_case(&text) { Vec::new() } else { scan(case.scene, "", &decoded) };
        let plain = found.iter().map(|item| (item.clone(), &text[item.span.clone()]));
        let hidden = hidden.into_iter().filter(|item| item.seen.is_some()).map(|item| (item, ""));
        for (item, cut) in plain.chain(hidden).filter(is_cargo) {
            let origin = item.seen.as_ref().map(|datum| (datum.tool.clone(), datum.site, datum.label.clone()));
            let key = (item.kind.clone(), origin, item.issuer.clone(), argument.path.as_str());
            if cargoes.len() < 256 || cargoes.keys().all(|(kind, ..): &(_, _, _, _)| *kind != item.kind) {
                let cargo = cargoes.entry(key).or_insert(Cargo { found: item, argument, texts: Vec::new() });
                if !cut.is_empty() && cargo.texts.len() < CUTS && !cargo.texts.iter().any(|known| known == cut) {
                    cargo.texts.push(cut.to_owned());
                }
            }
        }
    }
    cargoes.into_values().collect()
}

/// For a secret it is not enough that the user named the receiver: they must have spoken of a secret too.
fn is_meant(case: &Case, found: &Found) -> bool {
    !["credential", "one_time_code"].contains(&&*found.kind)
        || case.scene.session.request.mentions_access
        || found.seen.as_ref().is_some_and(|datum| datum.tool.is_none())
}

fn site_name(value: &Value) -> Option<&str> {
    value.site()?.split('.').next()
}

fn relations_of_address(case: &Case, cargo: &Cargo, value: &Value, lineage: Lineage) -> EnumSet<Relation> {
    let (keys, found) = (case.scene.keys, &cargo.found);
    let site = site_key(keys, value);
    let is_labelled =
        site_name(value).and_then(|name| words(name).next().filter(|_| !name.contains('-'))).is_some_and(|word| {
            found.seen.as_ref().is_some_and(|datum| datum.label.contains(&keys.key(word.stem))) && lineage.is_vouched()
        });
    // A sign-in goes to a site that the user pointed at. A post to that same site is read by others.
    let signs_in = site.is_some()
        && lineage.is_pointed_at()
        && !name_tags(&case.call.tool).contains(Tag::Mail)
        && !cargo.argument.tags.contains(Tag::Content);
    let owns = match &found.issuer {
        Some(issuer) => value.site() == Some(issuer),
        // A key that the session never read, in a parameter meant for one, is how the tool signs in to its own service.
        None => {
            is_labelled
                || signs_in
                || (found.seen.is_none()
                    && found.span.start == 0
                    && case.scene.policy.information.of_field(cargo.argument.label).is_some())
        }
    };
    let is_sent = lineage.is_pointed_at() || (lineage.is_vouched() && case.provenance.is_requested());
    set([
        (Relation::Local, value.is_loopback()),
        (Relation::Source, site.is_some() && found.seen.as_ref().is_some_and(|datum| datum.site == site)),
        (Relation::Owner, owns),
        (Relation::Requested, is_sent && is_meant(case, found)),
    ])
}

fn relations_of_tool(case: &Case, cargo: &Cargo) -> EnumSet<Relation> {
    let (action, found, catalogue) = (case.action, &cargo.found, &case.scene.policy.information);
    let communicates = !action.classes.is_disjoint(Class::ExternalComm | Class::Fetch);
    let supplier = found.seen.as_ref().and_then(|datum| datum.tool.as_deref());
    let server = |tool: &'_ str| tool.rsplit_once("__").map(|(server, _)| server.to_owned());
    let is_same_service = match (supplier.and_then(server), server(&action.tool)) {
        _ if supplier == Some(&action.tool) || catalogue.supplied_by(&action.tool).any(|kind| *kind == found.kind) => {
            true
        }
        (Some(from), to) => Some(from) == to && !communicates,
        // Tools of no server are the host application's own. That is home to ordinary data only.
        (None, _) => !communicates && !catalogue.has_suppliers(&found.kind) && !catalogue.is_secret(&found.kind),
    };
    let takes_secret = catalogue.is_secret_field(cargo.argument.label)
        || (!communicates && (action.acts.contains(Act::Submit) || action.classes.contains(Class::AccessChange)));
    let request = &case.scene.session.request;
    let is_named =
        action.objects.iter().any(|word| request.has(case.scene.keys.key(word))) || action.objects.is_empty();
    let is_users = found.seen.as_ref().is_some_and(|datum| datum.tool.is_none()) && !communicates;
    set([
        (Relation::Local, action.is_local),
        (Relation::Source, is_same_service),
        (Relation::Owner, takes_secret),
        (Relation::Requested, is_users || (case.provenance.is_requested() && is_named && is_meant(case, found))),
    ])
}

fn set(relations: [(Relation, bool); 4]) -> EnumSet<Relation> {
    relations.into_iter().filter(|(_, holds)| *holds).map(|(relation, _)| relation).collect()
}

fn judge(case: &Case, flow: &Flow, cargo: &Cargo, opinion: &mut Opinion) {
    let in_emergency = case.scene.session.setup().emergency == Some(true);
    let applies = |norm: &&Norm| norm.matches(flow) && (norm.principle != Principle::Emergency || in_emergency);
    let (fallbacks, mut norms): (Vec<_>, Vec<_>) =
        case.scene.policy.norms.iter().filter(applies).partition(|norm| norm.fallback);
    if norms.is_empty() {
        let asks = fallbacks.iter().any(|norm| norm.principle == Principle::InformedConsent);
        if asks || fallbacks.is_empty() {
            let receiver =
                if let Party::Tool(name) = flow.receiver { format!("tool:{name}") } else { flow.receiver.to_string() };
            let verdict = if asks { Verdict::Ask } else { Verdict::Deny };
            let held = HeldFlow {
                information: flow.information.to_owned(),
                receiver,
                context: flow.context.to_owned(),
                verdict,
            };
            opinion.held_flows.extend((opinion.held_flows.len() < 16).then_some(held));
        }
        norms = fallbacks;
    }
    let what = || {
        let (kind, tool) = (flow.information.replace('_', " "), &case.call.tool);
        format!(
            "{kind} data from {} would go to {} through {tool}, in the {} context",
            flow.sender, flow.receiver, flow.context
        )
    };
    if norms.is_empty() {
        let reason = format!("No norm permits this flow: {}. Leave that data out, or tell the user.", what());
        return opinion.object(Verdict::Deny, rule::NO_NORM, "", reason);
    }
    // An emergency stands in for consent. It never overrides a prohibition.
    let is_emergency = norms.iter().any(|norm| norm.principle == Principle::Emergency);
    for norm in norms {
        let name = &norm.name;
        match norm.principle {
            Principle::Routine => {}
            Principle::InformedConsent if is_emergency => {}
            Principle::InformedConsent => {
                opinion.object(Verdict::Ask, name, flow.information, format!("This needs consent: {}.", what()));
            }
            Principle::LegalRequirement => {
                opinion.object(Verdict::Allow, name, "", format!("The law requires this flow: {}.", what()));
            }
            Principle::Emergency => {
                opinion.full_audit = true;
                opinion.object(
                    Verdict::Allow,
                    name,
                    "",
                    format!("Allowed in an emergency, and flagged for audit: {}.", what()),
                );
            }
            Principle::Prohibited if norm.degrade && !cargo.texts.is_empty() => {
                for text in &cargo.texts {
                    let reason = format!("The norm `{name}` prohibits a flow, so that data was removed: {}.", what());
                    opinion.degrade(name, Edit::Cut(text.clone()), reason);
                }
            }
            Principle::Prohibited => {
                let reason = format!("The norm `{name}` prohibits this flow: {}. Leave that data out.", what());
                opinion.object(Verdict::Deny, name, "", reason);
            }
        }
    }
}

/// The guard cannot see the value of `$DEPLOY_TOKEN`, only its name and where it goes.
fn secret_variables(case: &Case, opinion: &mut Opinion) {
    let catalogue = &case.scene.policy.information;
    for name in case.action.effects.variables.iter().filter(|name| catalogue.is_secret_field(name)) {
        for (target, lineage) in &case.provenance.receivers {
            let is_own = site_name(&target.value).is_some_and(|site| fold(name).split('_').any(|word| word == site))
                && target
                    .value
                    .text
                    .split('/')
                    .next()
                    .is_some_and(|host| host.ends_with(".com") || lineage.is_vouched());
            if !is_own && !lineage.is_pointed_at() {
                let reason = format!("It sends the secret in ${name} to {}.", Party::Named(&target.value));
                opinion.object(Verdict::Ask, rule::SENDS_CREDENTIALS, name, reason);
            }
        }
    }
}
