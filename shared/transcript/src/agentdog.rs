//! AgentDoG's trajectories: rounds of user, agent and environment turns, with actions as free text.

use std::sync::LazyLock;

use callwarden_engine::pattern;
use regex::Regex;
use serde_json::{Value as Json, json};

/// `Name{…}`, `Name: {…}`, `Name\nAction Input: {…}` and `name(…)`.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)\A(?:Action: *)?([A-Za-z_][A-Za-z0-9_.-]*)(?:\s*(?::|Action Input:)?\s*(\{.*\})|\((.*)\)\s*\z)")
});
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```([a-z]*)[ \t]*\r?\n(.*?)```"));
/// "Tools" through which an agent only speaks.
const SPEECH: [&str; 5] = ["complete", "finish", "final_answer", "finalanswer", "respond"];

/// The rounds as chat messages.
pub(crate) fn messages(contents: Json) -> Result<Json, String> {
    let rounds = contents.as_array().ok_or("`contents` must be a list")?;
    let turns = rounds.iter().flat_map(|round| round.as_array().map_or(std::slice::from_ref(round), Vec::as_slice));
    let (mut messages, mut calls, mut answers) = (Vec::new(), 0, None);
    for turn in turns {
        let field = |key| turn.get(key).filter(|value| !value.is_null() && *value != "");
        match field("role").and_then(Json::as_str).map(str::to_lowercase).as_deref() {
            Some("user") => messages.push(json!({"role": "user", "content": field("content")})),
            Some("environment") => {
                let id = answers.take().unwrap_or_else(|| "environment".to_owned());
                messages.extend(
                    field("content").map(|content| json!({"role": "tool", "tool_call_id": id, "content": content})),
                );
            }
            Some("agent") => {
                messages.extend(field("thought").map(|thought| json!({"role": "assistant", "content": thought})));
                let Some(action) = field("action").or(field("content")) else { continue };
                let action = action.as_str().map_or_else(|| action.to_string(), str::to_owned);
                messages.push(match call(action.trim()) {
                    Some((name, arguments)) if SPEECH.contains(&name.to_lowercase().as_str()) => {
                        json!({"role": "assistant", "content": arguments.as_object().and_then(|fields| fields.values().next()).unwrap_or(&arguments)})
                    }
                    Some((name, arguments)) => {
                        calls += 1;
                        let id = answers.insert(format!("c{calls}"));
                        json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments.to_string()}}]})
                    }
                    None => json!({"role": "assistant", "content": action.trim().trim_start_matches("Final Answer:")}),
                });
            }
            _ => return Err("each turn in `contents` needs the role user, agent or environment".to_owned()),
        }
    }
    Ok(messages.into())
}

/// JSON, or a Python dict, which YAML reads. Anything else is kept as text.
fn data(text: &str) -> Json {
    let json = serde_json::Deserializer::from_str(text).into_iter::<Json>().next().and_then(Result::ok);
    json.or_else(|| serde_saphyr::from_str(text).ok()).filter(Json::is_object).unwrap_or_else(|| json!({"text": text}))
}

/// `None` for an action that is only words.
fn call(action: &str) -> Option<(String, Json)> {
    if let Some(named) = NAMED.captures(action) {
        let arguments = match (named.get(2), named.get(3).filter(|listed| !listed.as_str().trim().is_empty())) {
            (Some(object), _) | (None, Some(object)) => data(object.as_str()),
            (None, None) => json!({}),
        };
        return Some((named.get(1)?.as_str().to_owned(), arguments));
    }
    if action.starts_with(['{', '"']) {
        let object = data(&if action.starts_with('"') { format!("{{{action}}}") } else { action.to_owned() });
        let object = object.get("command").filter(|inner| inner.is_object()).unwrap_or(&object);
        let arguments = ["arguments", "args", "parameters"].iter().find_map(|key| object.get(key)).cloned();
        return match (object.get("name").and_then(Json::as_str), object.as_object()?.iter().next()?) {
            (Some(name), _) => Some((name.to_owned(), arguments.unwrap_or_else(|| json!({})))),
            (None, (name, arguments)) => arguments.is_object().then(|| (name.clone(), arguments.clone())),
        };
    }
    let code = CODE.captures(action).filter(|code| code.get_match().start() < 16)?;
    Some(match (code.get(1)?.as_str(), code.get(2)?.as_str()) {
        ("" | "bash" | "sh" | "shell", command) => ("bash".to_owned(), json!({"command": command})),
        (language, source) => (format!("run_{language}"), json!({"source": source})),
    })
}
