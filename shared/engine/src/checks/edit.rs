//! The ways in which a degraded call's arguments are reduced.

use serde_json::Value as Json;

const REMOVED: &str = "[removed]";

pub enum Edit {
    /// Cut this text out of every argument.
    Cut(String),
    /// Wherever `old` stands at or below `path`, put `new`, or take it away.
    Replace { path: String, old: Json, new: Option<Json> },
}

impl Edit {
    pub fn apply(&self, arguments: &mut Json) {
        self.keeps(arguments, "");
    }

    fn keeps(&self, value: &mut Json, at: &str) -> bool {
        match (self, &mut *value) {
            (_, Json::Array(items)) => items.retain_mut(|item| self.keeps(item, at)),
            (_, Json::Object(fields)) => fields.retain(|key, field| {
                let path = if at.is_empty() { key.to_lowercase() } else { format!("{at}.{}", key.to_lowercase()) };
                self.keeps(field, &path)
            }),
            (Self::Cut(cut), Json::String(text)) => *text = text.replace(cut, REMOVED),
            (Self::Cut(cut), Json::Number(number)) => return number.to_string() != *cut,
            (Self::Replace { path, old, new }, scalar) if path == at && old == scalar => match new {
                Some(new) => *value = new.clone(),
                None => return false,
            },
            _ => {}
        }
        true
    }
}
