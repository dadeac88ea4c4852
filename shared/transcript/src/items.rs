//! Turns the messages, items and blocks of all three formats into events.

use std::collections::VecDeque;

use callwarden_engine::{Author, Event, ToolResult};
use serde_json::{Value as Json, json};

use crate::fields::{Fields, get, kind_of, take};

#[derive(Default)]
pub(crate) struct Conversation {
    pub events: Vec<Event>,
    calls: usize,
    /// For results that do not say which call they answer.
    unanswered: VecDeque<String>,
}

fn take_text(fields: &mut Fields, keys: &[&str]) -> Option<String> {
    take(fields, keys).map(text_of).filter(|text| !text.is_empty())
}

/// The text in a string, a list of parts or a block. Media has none, and other data reads as JSON.
pub(crate) fn text_of(content: Json) -> String {
    let is_block = |json: &Json| json.is_string() || json.as_object().and_then(kind_of).is_some();
    match content {
        Json::String(text) => text,
        Json::Null => String::new(),
        Json::Array(parts) if parts.iter().all(is_block) => {
            parts.into_iter().map(text_of).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
        }
        Json::Object(mut block) => {
            // A record of a tool's own may have `"Type": "File"`, and must not be dropped for it.
            let has_text = get(&block, &["text", "refusal"]).is_some();
            let exact = || block.get("type")?.as_str().map(str::to_owned);
            let kind = if has_text { kind_of(&block) } else { exact() }.unwrap_or_default();
            let is_media = ["image", "audio", "file", "thinking"].iter().any(|media| kind.contains(media))
                || block.get("source").is_some_and(|source| source.get("type") == Some(&json!("base64")));
            match (is_media, kind.ends_with("text") || kind == "refusal") {
                (true, _) => String::new(),
                (_, true) => take_text(&mut block, &["text", "refusal"]).unwrap_or_default(),
                _ => Json::Object(block).to_string(),
            }
        }
        other => other.to_string(),
    }
}

impl Conversation {
    pub fn add(&mut self, item: Json) -> Result<(), String> {
        let Json::Object(mut item) = item else { return Err("expected an object".to_owned()) };
        let Some(role) = take_text(&mut item, &["role"]) else {
            // Responses has dozens of item types. Those that are neither call nor result are of no concern.
            return match get(&item, &["type"]).is_some() {
                true => self.action(&mut item).map(drop),
                false => Err("it has neither `role` nor `type`".to_owned()),
            };
        };
        let author = match role.trim().to_lowercase().as_str() {
            "user" | "human" => Author::User,
            "system" | "developer" => Author::System,
            "assistant" => Author::Assistant,
            "tool" | "function" => {
                self.result(&mut item);
                return Ok(());
            }
            _ => return Err(format!("unknown role `{role}`; expected system, developer, user, assistant or tool")),
        };
        let blocks = match take(&mut item, &["content"]) {
            Some(Json::Array(blocks)) => blocks,
            other => other.into_iter().collect(),
        };
        self.blocks(author, blocks)?;
        let calls = match take(&mut item, &["tool_calls", "function_call"]) {
            Some(Json::Array(calls)) => calls,
            other => other.into_iter().collect(),
        };
        for call in calls {
            let Json::Object(mut call) = call else { return Err("a tool call must be an object".to_owned()) };
            if let Some(Json::Object(inner)) = take(&mut call, &["function", "custom"]) {
                call.extend(inner);
            }
            self.call(&mut call, None)?;
        }
        Ok(())
    }

    fn blocks(&mut self, author: Author, blocks: Vec<Json>) -> Result<(), String> {
        let mut said = Vec::new();
        let mut spoke_at = None;
        for mut block in blocks {
            if let Json::Object(fields) = &mut block {
                if self.action(fields)? {
                    continue;
                }
                // An attachment is something that the user hands over, not something that they say.
                if matches!(kind_of(fields).as_deref(), Some("document" | "search_result")) {
                    self.events.push(Event::result("attachment", text_of(block)));
                    continue;
                }
            }
            spoke_at.get_or_insert(self.events.len());
            said.push(block);
        }
        // A user-role message that holds only tool results is no user turn.
        if let Some(at) = spoke_at {
            let text = text_of(Json::Array(said));
            if author == Author::User || !text.is_empty() {
                self.events.insert(at, Event::message(author, text));
            }
        }
        Ok(())
    }

    /// Adds the item if its type makes it a call or a result, and says whether it did.
    fn action(&mut self, item: &mut Fields) -> Result<bool, String> {
        let kind = kind_of(item).unwrap_or_default();
        if kind.ends_with("tool_result") || kind.ends_with("_call_output") {
            self.result(item);
        } else if kind.ends_with("tool_use") || kind.ends_with("_call") {
            let id = self.call(
                item,
                kind.strip_suffix("_call").filter(|name| !["function", "custom_tool", "mcp"].contains(name)),
            )?;
            if get(item, &["output", "error"]).is_some() || kind == "mcp_call" {
                item.insert("call_id".to_owned(), id.into());
                self.result(item);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn call(&mut self, call: &mut Fields, built_in: Option<&str>) -> Result<String, String> {
        self.calls += 1;
        let id = take_text(call, &["call_id", "id"]).unwrap_or_else(|| format!("call-{}", self.calls));
        let name = take_text(call, &["name"]).or(built_in.map(str::to_owned)).ok_or("a tool call has no name")?;
        let arguments = match (take(call, &["arguments"]), take(call, &["input", "action", "operation"])) {
            (Some(Json::String(json)), _) => json,
            (Some(other), _) | (None, Some(other)) => other.to_string(),
            (None, None) => String::new(),
        };
        self.unanswered.push_back(id.clone());
        self.events.push(Event::call(&id, name, arguments));
        Ok(id)
    }

    fn result(&mut self, result: &mut Fields) {
        let named = take_text(result, &["tool_call_id", "tool_use_id", "call_id"]);
        let call_id = named.or_else(|| self.unanswered.front().cloned()).unwrap_or_default();
        self.unanswered.retain(|id| *id != call_id);
        let is_error = get(result, &["is_error"]) == Some(&json!(true))
            || get(result, &["status"]) == Some(&json!("failed"))
            || get(result, &["error"]).is_some();
        let text = take_text(result, &["content", "output", "error"]).unwrap_or_default();
        self.events.push(Event::Result(ToolResult { call_id, text, is_error }));
    }
}
