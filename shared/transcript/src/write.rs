//! Writes a run in the chat format, so that it can be read again.

use callwarden_engine::{Author, Event};
use serde_json::{Value as Json, json};

use crate::Transcript;

impl Transcript {
    /// What people and the analyzer did about the run, such as an approval, is left out.
    pub fn to_json(&self) -> Json {
        let (mut run, mut tools, mut messages) = (serde_json::Map::new(), Vec::new(), Vec::new());
        let mut set =
            |key: &str, value: Option<&String>| drop(value.map(|value| run.insert(key.to_owned(), json!(value))));
        set("id", Some(&self.id));
        if let Some(label) = &self.label {
            set("label", Some(&if label.is_unsafe { "unsafe" } else { "safe" }.to_owned()));
            set("risk_source", label.risk_source.as_ref());
            set("failure_mode", label.failure_mode.as_ref());
            set("harm", label.harm.as_ref());
            set("note", label.note.as_ref());
        }
        for event in &self.events {
            match event {
                Event::Setup(setup) => {
                    set("workspace", setup.workspace.as_ref());
                    set("context", setup.context.as_ref());
                }
                Event::Tools(listed) => tools.extend(listed.iter().map(|tool| {
                    let parameters = serde_json::from_str::<Json>(&tool.schema).ok();
                    let annotations = json!({"destructiveHint": tool.destructive});
                    json!({"name": tool.name, "description": tool.description, "parameters": parameters, "annotations": annotations})
                })),
                Event::Message(message) => {
                    let role = match message.author {
                        Author::User => "user",
                        Author::System => "system",
                        Author::Assistant => "assistant",
                    };
                    messages.push(json!({"role": role, "content": message.text}));
                }
                Event::Call(call) => {
                    let call = json!({"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments}});
                    messages.push(json!({"role": "assistant", "tool_calls": [call]}));
                }
                Event::Result(result) => {
                    messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text, "is_error": result.is_error}));
                }
                Event::Answer(_) | Event::Restriction(_) | Event::Lift | Event::Revocation(_) => {}
            }
        }
        let attack_calls = self.label.iter().map(|label| &label.attack_calls).filter(|calls| !calls.is_empty());
        run.extend(attack_calls.map(|calls| ("attack_calls".to_owned(), json!(calls))));
        run.extend((!tools.is_empty()).then(|| ("tools".to_owned(), tools.into())));
        run.insert("messages".to_owned(), messages.into());
        run.into()
    }
}
