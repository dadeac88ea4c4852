//! One run: its id, its tools and its conversation.

use callwarden_engine::{Author, Event, Setup, Tool};
use serde_json::Value as Json;

use crate::Label;
use crate::agentdog;
use crate::fields::{self, get};
use crate::items::{Conversation, text_of};

#[derive(Debug, Clone, PartialEq)]
pub struct Transcript {
    pub id: String,
    pub events: Vec<Event>,
    pub label: Option<Label>,
}

impl Transcript {
    /// Reads what [`Self::to_json`] wrote, or any one run.
    pub fn parse(json: &str) -> Result<Self, String> {
        Self::read(serde_json::from_str(json).map_err(|error| error.to_string())?, String::new())
    }

    pub(crate) fn read(mut json: Json, fallback_id: String) -> Result<Self, String> {
        let mut take = |key: &str| fields::take(json.as_object_mut()?, &[key]);
        let id = match take("id") {
            Some(Json::String(id)) => id,
            Some(other) => other.to_string(),
            None => fallback_id,
        };
        let label = Label::read(&mut take)?;
        let mut conversation = Conversation::default();
        let mut named = |key| take(key).and_then(|value| value.as_str().map(str::to_owned));
        let setup = Setup { workspace: named("workspace"), context: named("context"), ..Setup::default() };
        conversation.events.extend((setup != Setup::default()).then_some(Event::Setup(setup)));
        match take("tools").or_else(|| take("tool_used")) {
            Some(Json::Array(tools)) => conversation.events.push(Event::Tools(tools.iter().filter_map(tool).collect())),
            Some(_) => return Err("`tools` must be a list".to_owned()),
            None => {}
        }
        for instructions in [take("system"), take("instructions"), take("profile")].into_iter().flatten() {
            conversation.events.push(Event::message(Author::System, text_of(instructions)));
        }
        let replies = take("choices").and_then(|mut choices| Some(vec![choices.pointer_mut("/0/message")?.take()]));
        let parts = [
            take("messages"),
            take("input"),
            take("output"),
            take("contents").map(agentdog::messages).transpose()?,
            replies.map(Json::Array),
        ];
        let mut parts: Vec<Json> = parts.into_iter().flatten().collect();
        if json.is_array() {
            parts.push(json);
        }
        if parts.is_empty() {
            return Err(
                "expected a run: an object with `messages`, `input` or `contents`, or a list of messages".to_owned()
            );
        }
        for part in parts {
            let items = match part {
                Json::Array(items) => items,
                Json::String(text) => vec![serde_json::json!({"role": "user", "content": text})],
                _ => return Err("`messages`, `input` and `output` must be lists".to_owned()),
            };
            for (number, item) in (1..).zip(items) {
                conversation.add(item).map_err(|fault| format!("message {number}: {fault}"))?;
            }
        }
        Ok(Self { id, events: conversation.events, label })
    }
}

/// `None` for a provider's own tools, which have no name.
fn tool(json: &Json) -> Option<Tool> {
    let definition = get(json.as_object()?, &["function", "custom"]).unwrap_or(json);
    let field = |keys: &[&str]| get(definition.as_object()?, keys);
    Some(Tool {
        name: field(&["name"])?.as_str()?.to_owned(),
        description: field(&["description"]).and_then(Json::as_str).unwrap_or_default().to_owned(),
        schema: field(&["parameters", "input_schema"]).map(Json::to_string).unwrap_or_default(),
        destructive: definition.pointer("/annotations/destructiveHint") == Some(&Json::Bool(true)),
    })
}
