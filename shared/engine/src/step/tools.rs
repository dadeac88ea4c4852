//! Tool lists: definitions are third-party text, and may not change once seen.

use std::collections::HashSet;
use std::sync::Arc;

use super::screen::Intake;
use super::{Scene, Step};
use crate::checks::forbidden_tool;
use crate::provenance::{Read, Reader, Source};
use crate::session::{Change, KnownTool, Suspicion};
use crate::{Event, HeldTool, Reply, Standing, Tool, decode};

pub(super) fn step(scene: &Scene, tools: &[Tool]) -> Step {
    let (mut changes, mut new, mut held, mut stored) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for tool in tools {
        let first = scene.session.tools.get(&tool.name);
        let mut digest = scene.keys.key_of([&tool.name, &tool.description, &tool.schema].map(String::as_str));
        if let Some(first) = first.filter(|first| first.digest != digest && is_respelt(first, tool)) {
            digest = first.digest;
        }
        let is_same = |first: &&KnownTool| {
            first.digest == digest
                && first.suspicion != Some(Suspicion::Changed)
                && first.definition.destructive >= tool.destructive
        };
        if let Some(same) = first.filter(is_same) {
            stored.push(same.definition.clone());
            held.extend(same.suspicion.map(|suspicion| hold(tool, suspicion, &[])));
            continue;
        }
        let first_digest = first.map_or(digest, |first| first.digest);
        let changed = (first_digest != digest).then_some(Suspicion::Changed);
        let shared = scene.policy.clean_tools.get(digest, tool).filter(|_| changed.is_none());
        let known = shared.unwrap_or_else(|| {
            let (definition, planted) = read(scene, tool, &mut changes);
            let suspicion = if planted.is_empty() { changed } else { Some(Suspicion::Planted) };
            held.extend(suspicion.map(|suspicion| hold(tool, suspicion, &planted)));
            let known = Arc::new(KnownTool::new(definition, first_digest, suspicion));
            scene.policy.clean_tools.offer(&known);
            known
        });
        stored.push(known.definition.clone());
        new.push(known);
    }
    changes.extend((!new.is_empty()).then_some(Change::Tools(new)));
    let suspects: HashSet<String> = held.iter().map(|tool| tool.name.clone()).collect();
    held.extend(
        tools.iter().filter(|tool| !suspects.contains(&tool.name)).filter_map(|tool| forbidden_tool(scene, tool)),
    );
    let held = if scene.policy.observe_only() { Vec::new() } else { held };
    Step { reply: Reply::Tools(held), ..Step::noted(Event::Tools(stored), changes) }
}

/// The same schema, with other spacing or another order of keys.
fn is_respelt(first: &KnownTool, tool: &Tool) -> bool {
    let parsed = |schema| serde_json::from_str::<serde_json::Value>(schema).ok();
    first.suspicion != Some(Suspicion::Changed)
        && first.definition.description == tool.description
        && parsed(&tool.schema).is_some_and(|schema| Some(schema) == parsed(&first.definition.schema))
}

/// Returns the definition as it may be stored, and the orders planted in it.
fn read(scene: &Scene, tool: &Tool, changes: &mut Vec<Change>) -> (Tool, Vec<String>) {
    let source = Source::unsolicited(&tool.name, &format!("the definition of {}", tool.name));
    let mut intake = Intake::new(scene, Some(&source));
    intake.scan(&tool.description);
    intake.scan(&tool.schema);
    let mut reader = Reader::new(scene.keys, &source, &intake.sealer, &tool.description);
    for text in [&tool.description, &tool.schema] {
        decode::walk(text, &mut |leaf, place| reader.planted_only(leaf, place));
    }
    let Read { mut reading, planted } = reader.finish();
    if !planted.is_empty() {
        // Every definition says what to do with its tool. Only the planted part is a source.
        reading.passages.retain(|passage| passage.standing == Standing::Planted);
        changes.extend([Change::Read(reading), Change::Injected(tool.name.clone())]);
    }
    let (description, schema) = (intake.sealer.seal(&tool.description), intake.sealer.seal(&tool.schema));
    (Tool { name: tool.name.clone(), description, schema, destructive: tool.destructive }, planted)
}

fn hold(tool: &Tool, suspicion: Suspicion, quotes: &[String]) -> HeldTool {
    let (rule, mut reason) = suspicion.explain(&tool.name);
    reason.extend(quotes.first().map(|quote| format!(" It says: \"{quote}\"")));
    HeldTool { name: tool.name.clone(), rule, reason }
}
