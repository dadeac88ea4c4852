//! callwarden's entries among a host's hooks.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::Value as Json;

use super::document::{self, Document, property};
use super::{Launch, runs};
use crate::Host;

pub fn install(document: &Document, host: Host, launch: &Launch) -> Result<()> {
    let words = [launch.program.as_str(), "hook", host.into()];
    let command = shlex::try_join(words.into_iter().chain(launch.flags.iter().map(String::as_str)))?;
    let entry = host.dialect().entry(&command);

    if host == Host::Cursor && property(&document.object, "version")?.is_none() {
        document.object.insert(0, "version", 1.into());
    }
    property(&document.object, "hooks")?;
    let hooks = document.object.object_value_or_create("hooks").context("`hooks` is not an object")?;
    for (event, _) in host.dialect().layout().events {
        property(&hooks, event)?;
        let entries = hooks.array_value_or_create(event).with_context(|| format!("`hooks.{event}` is not a list"))?;
        let has_ours = |entry: &Json| handlers(entry).any(|handler| words_of(handler, host).is_some());
        let ours: Vec<Json> = entries.elements().iter().map(document::json).filter(has_ours).collect();
        if ours != std::slice::from_ref(&entry) {
            remove_from(&entries, host);
            entries.append(document::input(&entry));
        }
    }
    Ok(())
}

pub fn remove(document: &Document, host: Host) -> Result<()> {
    let Some(section) = property(&document.object, "hooks")? else { return Ok(()) };
    let Some(hooks) = section.object_value() else { return Ok(()) };
    let mut has_emptied = false;
    for event in hooks.properties() {
        if event.array_value().is_some_and(|entries| remove_from(&entries, host)) {
            event.remove();
            has_emptied = true;
        }
    }
    // Cursor's file is not valid without it.
    if has_emptied && hooks.properties().is_empty() && host != Host::Cursor {
        section.remove();
    }
    Ok(())
}

/// Returns whether that left the list empty.
fn remove_from(entries: &CstArray, host: Host) -> bool {
    let goes = |entry: &CstNode| match entry.as_object().and_then(|entry| entry.array_value("hooks")) {
        Some(handlers) => remove_from(&handlers, host),
        None => words_of(&document::json(entry), host).is_some(),
    };
    let removed = entries.elements().into_iter().filter(goes).map(CstNode::remove).count();
    removed > 0 && entries.elements().is_empty()
}

/// Cursor's entry is one handler. Other hosts group several under a matcher.
pub fn handlers(entry: &Json) -> impl Iterator<Item = &Json> {
    entry.get("hooks").and_then(Json::as_array).map_or(std::slice::from_ref(entry), Vec::as_slice).iter()
}

/// The handler's command line, if it runs our hook for this host.
pub fn words_of(handler: &Json, host: Host) -> Option<Vec<String>> {
    let words = match handler.get("args") {
        Some(_) => super::servers::command_line(handler)?,
        None => shlex::split(handler.get("command")?.as_str()?)?,
    };
    (runs(&words, "hook") && words.contains(&host.to_string())).then_some(words)
}
