//! Reads a call's arguments, or says why they cannot be checked.

use serde_json::Value as Json;

use crate::{Call, Scene, limits};

pub(super) fn parse(scene: &Scene, call: &Call) -> Result<Json, String> {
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
    let unreadable = |error| format!("its arguments are not valid JSON of at most 127 levels ({error})");
    let json = serde_json::from_str(text).map_err(unreadable)?;
    // Parsers disagree on which of two equal keys counts, so the host might run the one that was not checked.
    if separators(text) != keys(&json) {
        return Err("its arguments give one key twice".to_owned());
    }
    if scalars(&json) > limits::SCALARS {
        return Err(format!("its arguments hold more than {} values", limits::SCALARS));
    }
    // Flows are traced by values, and keys become the names of sums.
    if has_key(&json, &|key| scene.policy.information.is_plainly_secret(key)) {
        return Err("one of its keys is a secret".to_owned());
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

fn has_key(json: &Json, wanted: &impl Fn(&str) -> bool) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|item| has_key(item, wanted)),
        Json::Object(fields) => fields.iter().any(|(key, value)| wanted(key) || has_key(value, wanted)),
        _ => false,
    }
}

fn scalars(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(scalars).sum::<usize>(),
        Json::Object(fields) => 1 + fields.values().map(scalars).sum::<usize>(),
        _ => 1,
    }
}
